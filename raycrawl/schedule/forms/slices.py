"""The slices of a search, and its queries.

A *slice* is one choice of values for the menus, and a *query* is a word in a slice. The first slices leave every menu
at "any" that has such an option. When a query seems to have met the site's cap on results, its slice is split by one
more menu, and goes on with rarer words.

A *yield* is a number of new records, as a share of a full page.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from raycrawl.schedule.forms.menus import MAX_BOUND, Menu, Role, Values, combinations, with_values
from raycrawl.schedule.forms.records import PageRecords

_NEW_SLICE_YIELD = 0.5
_MAX_SLICES = 5000


@dataclass(eq=False)
class Slice:
    """One choice of values for the menus, with what its queries have given so far."""

    values: Values
    parent: "Slice | None" = None  # This is the slice that was split to make it.
    expected: float = _NEW_SLICE_YIELD  # This is the expected yield of a new query.
    share: float = 1.0  # The next word should be in about this share of the records.
    words: set[str] = field(default_factory=set)  # These have been asked for. The empty query is "".
    finished: dict[str, "Query"] = field(default_factory=dict)  # These have been read to their end, by their words.
    rows: set[int] = field(default_factory=set)  # These are the fingerprints of the rows that it has given.
    known: Counter[str] = field(default_factory=Counter)  # This counts the words of those rows.
    cut_lists: int = 0  # So many of its queries have met the cap.
    awaits_split: bool = False  # It met the cap while the menus were still on trial.
    is_required: bool = False  # No other slice can have its records, so it is asked at least once.


@dataclass(eq=False)
class Query:
    """One submission of a form, with what has been read of its pages of results."""

    values: Values  # These include the word.
    word: str
    slice: Slice | None  # A trial belongs to no slice.
    expected: float  # This is the expected yield of its next page.
    recent: float = 0.0  # This is the yield of its last few pages.
    first_page: frozenset[int] = frozenset()
    last_page: frozenset[int] = frozenset()
    size: int = 0  # This counts the records of the pages that have been read.
    checksum: int = 0  # This is the same for the same records in any order.
    pages: int = 0
    pages_with_records: int = 0
    barren_pages: int = 0  # So many of its latest pages had nothing new.
    next_url: str | None = None

    def add_page(self, page: PageRecords) -> None:
        self.pages += 1
        self.size += len(page.records)
        self.checksum += sum(page.records)
        self.barren_pages = 0 if page.new else self.barren_pages + 1
        if page.records:
            self.pages_with_records += 1
            self.first_page, self.last_page = self.first_page or page.records, page.records


class Slices:
    """All the slices of one form. `root` is the one with each menu at its `start`."""

    def __init__(self, menus: list[Menu], max_requests: int) -> None:
        self._menus, self._max_requests = menus, max_requests
        self._slices: dict[Values, Slice] = {}
        self.has_first_slices = False
        self.begin_again()

    def begin_again(self) -> None:
        """Make a new root, because a menu has another `start`."""
        start = tuple(sorted((menu.name, menu.start) for menu in self._menus if menu.start is not None))
        self.root = self[start]
        self.root.is_required = True
        self._slices = {start: self.root}

    def __getitem__(self, values: Values) -> Slice:
        """The slice with these values. It is made if there is none."""
        return self._slices.get(values) or self._slices.setdefault(values, Slice(values))

    def __iter__(self) -> Iterator[Slice]:
        return iter(self._slices.values())

    def untried_required(self) -> Slice | None:
        return next((each for each in self if each.is_required and not each.words), None)

    def selecting_menus(self, *, has_any: bool) -> list[Menu]:
        return [menu for menu in self._menus if menu.role is Role.SELECTS and menu.has_any == has_any]

    def add_first_slices(self) -> None:
        """When the trials are over, add the combinations of the given values and of the menus that have no "any"."""
        self.has_first_slices = True
        given = [menu for menu in self._menus if menu.is_given]
        own = [menu for menu in self.selecting_menus(has_any=False) if not menu.is_given]
        own.sort(key=lambda menu: -len(menu.options))
        for values in combinations(given + own[:MAX_BOUND], min(_MAX_SLICES, self._max_requests)):
            self[with_values(self.root.values, values)].is_required = True
        for slice_ in [each for each in self if each.awaits_split]:
            self.split(slice_)

    def split(self, slice_: Slice) -> bool:
        """Add a slice for each value of one more menu, and return whether there was such a menu."""
        if not self.has_first_slices:
            slice_.awaits_split = True
            return False
        values, menus = dict(slice_.values), self.selecting_menus(has_any=True)
        free = [menu for menu in menus if values.get(menu.name) == menu.start]
        if not free or len(menus) - len(free) >= MAX_BOUND:
            return False
        menu = max(free, key=lambda each: len(each.options))
        for option in menu.others[: max(_MAX_SLICES - len(self._slices), 0)]:
            self[with_values(slice_.values, {menu.name: option})].parent = slice_
        return True

    def forget_cap(self) -> None:
        """A list is longer than those that seemed to have met the cap, so they had not. Unused splits are undone."""
        in_use = {each.parent for each in self if each.words}
        for slice_ in list(self):
            if slice_.parent and slice_.parent not in in_use and not slice_.is_required:
                slice_.parent.expected = _NEW_SLICE_YIELD
                del self._slices[slice_.values]
            slice_.share, slice_.awaits_split = 1.0, False

    def forget_empty_queries(self) -> None:
        """The slices that seemed to have no more records than their empty query gave are wanted again."""
        for slice_ in self:
            if "" in slice_.finished:
                slice_.expected = _NEW_SLICE_YIELD

    def drop_other_values(self, menu: Menu) -> None:
        self._slices = {each.values: each for each in self if dict(each.values).get(menu.name) == menu.start}
