"""Which records a result page has, and which of them are new."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from raycrawl.web.urls import fingerprint

NONSENSE = "qzxvjkwq"  # A search for this word gives the page for no results.

_LINKS = ""  # This stands for the links, among the kinds of block.
_MAX_HELD = 2_000_000
_MOST_ROWS_OF_A_MESSAGE = 2

Items = dict[str, set[int]]  # These are the fingerprints of a page's links and rows, by their kind.


class PageRecords(NamedTuple):
    records: frozenset[int]
    new: int
    texts: list[str]  # These are the rows beyond the template.
    new_texts: list[str]
    are_links: bool


NO_RECORDS = PageRecords(frozenset(), 0, [], [], are_links=False)


class RecordSet:
    """The records that one form has given.

    A record is what a result page has beyond its template. The *template* is what the page for no results has, and what
    all result pages share. Records are links, unless some kind of block, such as a table's row, is far more numerous.
    """

    def __init__(self) -> None:
        self._held: set[int] = set()
        self._empty_page: set[int] = set()
        self._shared: set[int] | None = None
        self._first_page: Items = {}
        self._varies = False  # Two result pages have differed, so what they share can be told from their records.
        self._most: Counter[str] = Counter()  # One page had this many items of each kind.
        self._distinct: Counter[str] = Counter()
        self._kind = _LINKS
        self._echoes: list[tuple[str, ...]] = []  # Each is a block, and its text before and after the nonsense word.
        self._short_pages: set[int] = set()

    @property
    def page_size(self) -> int:
        """The most records that one page has had."""
        return max(self._most[self._kind], 1)

    @property
    def knows_template(self) -> bool:
        return bool(self._empty_page) or self._varies

    def learn_empty_page(self, links: Iterable[str], rows: Sequence[tuple[str, str]]) -> None:
        self._empty_page = set().union(*_items(links, rows).values())
        self._echoes = [(block, *text.split(NONSENSE, 1)) for block, text in rows if NONSENSE in text]

    def add(self, links: Iterable[str], rows: Sequence[tuple[str, str]], word: str) -> PageRecords:
        """Take in the page that a search for `word` gave."""
        rows = [row for row in rows if not self._is_echo(*row, word)]
        texts = {fingerprint(text): text for _, text in rows}
        items = _items(links, rows)
        self._learn_template(items)
        items = self._beyond_template(items)
        new = {kind: each - self._held for kind, each in items.items()}
        for kind, each in new.items():
            self._distinct[kind] += len(each)
            if len(self._held) < _MAX_HELD:
                self._held |= each
        if self.knows_template:
            self._count(items)
        found = new.get(self._kind, ())
        beyond, unseen = set().union(*items.values()), set().union(*new.values())
        return PageRecords(
            frozenset(items.get(self._kind, ())),
            len(found),
            [text for mark, text in texts.items() if mark in beyond],
            [text for mark, text in texts.items() if found and mark in unseen],
            are_links=self._kind == _LINKS,
        )

    def is_message(self, page: PageRecords, word: str) -> bool:
        """Whether the page only says something like "Enter a longer word", which it says for other words too."""
        if page.are_links or len(page.records) > _MOST_ROWS_OF_A_MESSAGE:
            return False
        wording = _wording(page.texts, word or NONSENSE)
        # Where records are known to be rows, a short page that comes again is a short list.
        is_repeated = wording in self._short_pages and self.page_size <= _MOST_ROWS_OF_A_MESSAGE
        self._short_pages.add(wording)
        return is_repeated or not word

    def _is_echo(self, block: str, text: str, word: str) -> bool:
        """Whether a row repeats the query as the page for no results did. What follows the word may name the menus."""
        return any(
            block == kind and (text.startswith(before + word) if before else text == word + after)
            for kind, before, after in self._echoes
        )

    def _learn_template(self, items: Items) -> None:
        marks: set[int] = set().union(*items.values())
        if self._empty_page:
            return
        if self._shared is None:
            self._shared, self._first_page = marks, items
            return
        # A count or a heading may be all that differs between two pages with the same records.
        has_varied = self._varies or len(self._shared - marks) > 2 or not self._shared & marks
        self._shared &= marks
        if has_varied and not self._varies:
            self._varies = True
            self._count(self._beyond_template(self._first_page))

    def _beyond_template(self, items: Items) -> Items:
        template = self._empty_page or (self._varies and self._shared) or set()
        return {kind: each - template for kind, each in items.items()}

    def _count(self, items: Items) -> None:
        for kind, each in items.items():
            self._most[kind] = max(self._most[kind], len(each))
        most = max((count for kind, count in self._most.items() if kind != _LINKS), default=0)
        # A record may have several blocks, and a page has a few of its own, such as the number of results.
        if self._most[_LINKS] * 4 >= most and self._distinct[_LINKS] * 10 >= max(self._distinct.values(), default=0):
            self._kind = _LINKS
        else:
            frequent = [kind for kind, count in self._most.items() if count * 2 > most]
            self._kind = max(frequent, key=self._distinct.__getitem__, default=_LINKS)


def _wording(texts: list[str], word: str) -> int:
    """A fingerprint of the texts that ignores their numbers, and the word if it is quoted."""
    return fingerprint(re.sub(rf"\d+|(?<=[^\w ]){re.escape(word)}\b", "", " ".join(texts)))


def _items(links: Iterable[str], rows: Iterable[tuple[str, str]]) -> Items:
    items: Items = defaultdict(set, {_LINKS: {fingerprint(f"link {url}") for url in links}})
    for block, text in rows:
        items[block].add(fingerprint(text))
    return items
