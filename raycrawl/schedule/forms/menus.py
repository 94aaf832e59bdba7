"""The menus of a form, and what their trials have shown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain, islice, product

from raycrawl.records.forms import Form

MAX_BOUND = 3  # A query changes at most this many menus.

_MEANS_ANY = re.compile(r"|\*|-1|-+|_*(?:any|all|alle|tous|todos)(?:[ _-].*)?", re.I).fullmatch
_NAMES_SORT = re.compile(r"sort|order|^dir(?:ection)?$|per_?page|page_?size|^limit$", re.I).search
_TRIALS = 2

Values = tuple[tuple[str, str], ...]


class Role(Enum):
    UNTRIED = auto()
    SELECTS = auto()  # Its values give different records.
    SORTS = auto()  # Its values give the same records, in whatever order or layout.


@dataclass
class Menu:
    """A menu of the form, or a field whose values the job gives.

    `start` is the value with which the search begins. That is the option for "any" if there is one.
    """

    name: str
    options: Sequence[str]
    start: str | None
    has_any: bool
    role: Role = Role.UNTRIED
    is_given: bool = False
    alike: set[str] = field(default_factory=set)  # In a trial, these values gave the same records as `start`.

    @property
    def others(self) -> list[str]:
        return [option for option in self.options if option != self.start]

    @property
    def is_named_for_sorting(self) -> bool:
        return bool(_NAMES_SORT(self.name))

    def require_choice(self, option: str) -> None:
        """The site refuses the option that seemed to mean "any", and has given results for this one."""
        self.options, self.start, self.has_any, self.role = self.others, option, False, Role.SELECTS

    def take_trial(self, value: str, *, is_alike: bool) -> None:
        """One value may select all the records of a short list, but two different values cannot."""
        if not is_alike:
            self.role = Role.SELECTS
            return
        self.alike.add(value)
        if len(self.alike) >= min(_TRIALS, len(self.others)):
            self.role = Role.SORTS


def with_values(values: Values, changes: Mapping[str, str]) -> Values:
    return tuple(sorted({**dict(values), **changes}.items()))


def without_field(values: Values, name: str | None) -> Values:
    return tuple(pair for pair in values if pair[0] != name)


def menus_of(form: Form, given: Mapping[str, Sequence[str]]) -> list[Menu]:
    menus = {}
    for control in form.controls:
        name, options = control.name, control.options
        if name in given:
            menus[name] = Menu(name, list(dict.fromkeys(given[name])), given[name][0], False, Role.SELECTS, True)
        elif control.kind == "menu" and len(options) > 1:
            default = next(iter(control.defaults), None)
            start = default if default is None else next(filter(_MEANS_ANY, (default, *options)), default)
            menus[name] = Menu(name, options, start, has_any=start is None or bool(_MEANS_ANY(start)))
    return list(menus.values())


def combinations(menus: Sequence[Menu], most: int) -> Iterator[dict[str, str]]:
    """The combinations of the menus' values. Every value occurs among the first ones, in case not all are reached."""
    longest = max((len(menu.options) for menu in menus), default=0)
    each_once = ([menu.options[place % len(menu.options)] for menu in menus] for place in range(longest))
    for values in islice(chain(each_once, product(*(menu.options for menu in menus))), max(most, longest)):
        yield dict(zip((menu.name for menu in menus), values, strict=True))
