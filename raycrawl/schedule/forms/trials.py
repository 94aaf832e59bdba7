"""The queries with which a search learns how its form works, before it asks for the sake of the records.

1. The *opening* looks for any query that has results. That query is the *sample*.
2. It then looks for a *witness*, a query so narrow that all its results are known.
3. Each menu gets a *trial*, which repeats the witness with other values of that menu. If those give the same records,
   the menu only sorts.
"""

from collections.abc import Container, Iterator
from itertools import islice
from typing import NamedTuple

from raycrawl.records.forms import Purpose
from raycrawl.schedule.forms.menus import MAX_BOUND, Menu, Role, Values, with_values, without_field
from raycrawl.schedule.forms.records import PageRecords
from raycrawl.schedule.forms.slices import Query, Slices
from raycrawl.schedule.forms.vocabulary import Vocabulary, words_in

_OPENING_QUERIES, _QUERIES_BEFORE_CHOICES, _WORDS_FOR_A_CHOICE = 30, 12, 3
_WITNESS_QUERIES, _WITNESS_PAGES, _SAMPLE_WORDS = 12, 10, 500
_VALUES_ON_TRIAL = 3
_FEWEST_ROWS_OF_A_LIST = 3  # A page with fewer rows and no link may be only a message.


class Choice(NamedTuple):
    """A query that is yet to be made."""

    purpose: Purpose
    values: Values  # These are the menus' values.
    word: str

    def with_word_in(self, box: str | None) -> Values:
        """All the values to submit."""
        return with_values(self.values, {box: self.word} if box else {})


class Trials:
    """Sets the `role` of each menu. `asked` holds the values of the queries made so far, each with its word."""

    def __init__(
        self, box: str | None, menus: list[Menu], slices: Slices, vocabulary: Vocabulary, asked: Container[Values]
    ) -> None:
        self._box, self._menus, self._slices, self._vocabulary, self._asked = box, menus, slices, vocabulary, asked
        self.sample: Query | None = None
        self._witness: Query | None = None
        self._narrowed: Query | None = None  # Without a box, this query takes the place of a witness.
        self._sample_words: list[str] = []
        self._witness_rows: set[str] = set()  # These show the witness's word.
        self._witness_queries = 0

    @property
    def is_opening(self) -> bool:
        return self.sample is None and len(self._slices.root.words) < _OPENING_QUERIES

    def opening_choice(self) -> Choice | None:
        """If the root gives nothing, an "any" may be only a prompt, as in "Choose a town". So try a real option."""
        if len(self._slices.root.words) < (_QUERIES_BEFORE_CHOICES if self._box else 1):
            return None
        menus = self._narrowing_menus()
        changes = [{menu.name: menu.others[0]} for menu in menus] + [{menu.name: menu.others[0] for menu in menus}]
        words = ["", *self._vocabulary.likeliest(_WORDS_FOR_A_CHOICE - 1)] if self._box else [""]
        start = self._slices.root.values
        return self._first_unasked(
            Choice("search", with_values(start, change), word) for word in words for change in changes if change
        )

    def next_choice(self) -> Choice | Query | None:
        """A new query, or a query whose next page is wanted, or None when every menu has its role."""
        untried = [menu for menu in self._menus if menu.role is Role.UNTRIED]
        if untried and self.sample and not self._witness and (wanted := self._search_for_witness(untried)):
            return wanted
        for menu in untried:
            if (base := self._base()) and self._can_judge(menu):
                start = without_field(base.values, self._box)
                values = (with_values(start, {menu.name: each}) for each in menu.others)
                trials = (Choice("trial", each, base.word) for each in islice(values, _VALUES_ON_TRIAL))
                if choice := self._first_unasked(trials):
                    return choice
            menu.role = Role.SORTS if menu.is_named_for_sorting else Role.SELECTS
        return None

    def take_first_page(self, purpose: Purpose, query: Query, page: PageRecords, *, is_whole: bool) -> None:
        """`is_whole` says that the page has all the query's results."""
        if purpose == "trial":
            self._judge_menu(query, page)
            return
        if purpose == "witness":
            self._witness_queries += 1
            self._narrowed = query if page.records and not self._box else None
        if len(page.records) < (1 if page.are_links or self.sample or not self._box else _FEWEST_ROWS_OF_A_LIST):
            return
        if self.sample is None and not self._slices.has_first_slices:
            self.sample = query
            self._require_choices_of(query)
        if query.slice is self._slices.root:
            self._sample_words += islice(words_in(" ".join(page.texts)), _SAMPLE_WORDS - len(self._sample_words))
            if is_whole and self._witness is None:
                self._witness = query
                self._witness_rows = _rows_with(query.word, page) if query.word in self._sample_words else set()

    def _require_choices_of(self, sample: Query) -> None:
        chosen = dict(sample.values)
        prompts = [menu for menu in self._menus if chosen.get(menu.name) != menu.start and not menu.is_given]
        for menu in prompts:
            menu.require_choice(chosen[menu.name])
        if prompts:
            self._slices.begin_again()
            self._vocabulary.forget_misses()

    def _search_for_witness(self, untried: list[Menu]) -> Choice | Query | None:
        root = self._slices.root
        if self._witness_queries >= _WITNESS_QUERIES:
            return None
        if not self._box:
            return self._narrow_by_menus() if any(map(self._can_judge, untried)) else None
        # A rare word of a known record should match that record and few others.
        unused = (word for word in self._sample_words if word not in root.words)
        word = min(unused, key=lambda word: (self._vocabulary.count(word), -len(word)), default=None)
        # Results may show too little text. With a share of 0, the rarest words of the records' own pages come first.
        word = word or next((each for each in self._vocabulary.candidates(0.0) if each not in root.words), None)
        return Choice("witness", root.values, word) if word else None

    def _narrow_by_menus(self) -> Choice | Query | None:
        """Choose a value in the menus that have an "any", and read that list, which is hoped to be short."""
        menus = self._narrowing_menus()
        if (query := self._narrowed if menus else self.sample) is not None:
            return query if query.next_url and query.pages < _WITNESS_PAGES else None
        values = (with_values(self._slices.root.values, each) for each in _diagonal(menus))
        return self._first_unasked(Choice("witness", each, "") for each in values)

    def _base(self) -> Query | None:
        """The query that the trials repeat."""
        return self._witness or self._narrowed or self.sample

    def _can_judge(self, menu: Menu) -> bool:
        """Without a witness, a menu that sorts a long list cannot be told from one that narrows it."""
        return self._witness is not None or not (menu.has_any or menu.is_named_for_sorting)

    def _judge_menu(self, trial: Query, page: PageRecords) -> None:
        if (base := self._base()) is None:
            return
        before, values = dict(base.values), dict(trial.values)
        menu = next((each for each in self._menus if values.get(each.name) != before.get(each.name)), None)
        if menu is None or menu.is_given:
            return
        if self._witness is None:
            is_alike = page.new * 2 < len(page.records)  # If it selects and has no "any", its values share no record.
        else:
            # Suggestions may change from page to page, but they do not show the word.
            has_same_rows = bool(self._witness_rows) and self._witness_rows == _rows_with(base.word, page)
            is_alike = page.records == base.first_page or has_same_rows
        menu.take_trial(values[menu.name], is_alike=is_alike)
        if menu.role is Role.SELECTS and not menu.has_any:
            trial.slice = self._slices[without_field(trial.values, self._box)]
            trial.slice.words.add(trial.word)

    def _first_unasked(self, choices: Iterator[Choice]) -> Choice | None:
        return next((each for each in choices if each.with_word_in(self._box) not in self._asked), None)

    def _narrowing_menus(self) -> list[Menu]:
        return [menu for menu in self._menus if menu.has_any and not menu.is_named_for_sorting][:MAX_BOUND]


def _rows_with(word: str, page: PageRecords) -> set[str]:
    return {text for text in page.texts if word in words_in(text)}


def _diagonal(menus: list[Menu]) -> Iterator[dict[str, str]]:
    """The first option of every menu, then the second of every menu, and so on."""
    for place in range(max(len(menu.others) for menu in menus)):
        yield {menu.name: menu.others[place % len(menu.others)] for menu in menus}
