"""The choice of requests for one form.

A search has three steps. It asks for a nonsense word, to learn the page for no results. It tries each menu, to see
whether that selects records or only sorts them. Then it always makes the request with the highest expected *yield*,
which is the number of new records as a share of a full page. That is the next page of a query, or a new query in a
*slice*.

A slice is one choice of values for the menus. The first slices leave every menu at "any" that has such an option. When
a query seems to have met the site's cap on results, its slice is split by one more menu, and goes on with rarer words.

All that a search knows comes in through `take_page` and `take_failure`. So a new one is brought up to date by giving it
the stored pages.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from raycrawl.config.forms import Forms
from raycrawl.records.forms import Form, FormFindings, Purpose, Submission
from raycrawl.schedule.forms.menus import MAX_BOUND, Menu, Role, Values, combinations, menus_of
from raycrawl.schedule.forms.records import PageRecords, RecordSet
from raycrawl.schedule.forms.vocabulary import Vocabulary, words_in
from raycrawl.web.forms.results import ResultLinks
from raycrawl.web.forms.submission import entries, url_of
from raycrawl.web.forms.usage import form_id, search_box
from raycrawl.web.urls import fingerprint

NONSENSE = "qzxvjkwq"

_MAX_SLICES = 5000
_MAX_OPENING_QUERIES, _MAX_WITNESS_QUERIES = 30, 12
_EMPTY_QUERIES_IN_VAIN = 3  # After so many, and none with results, the box is taken to need a word.
_FAILURES_IN_A_ROW = 10
_WINDOW = 50  # The recent yield is the mean over at least this many requests.
# A form is left at the first yield. It is left at the second if its mean yield has also fallen to the third.
_LEAST_YIELD, _POOR_YIELD, _POOR_MEAN_YIELD = 0.015, 0.1, 0.31
_PAGES_OF_PATIENCE = 3  # A list that the site itself links to is left after this many pages with nothing new.
_NO_RECORDS = PageRecords(frozenset(), 0, [], [])
_NEW_SLICE_YIELD, _BEST_GAINS = 0.5, 10
_WORDS_COMPARED, _MAX_ROWS_COUNTED = 60, 20_000


class Step(NamedTuple):
    url: str
    submission: Submission


@dataclass(eq=False)
class _Slice:
    values: Values
    expected: float = _NEW_SLICE_YIELD
    share: float = 1.0  # The next word should be in about this share of the records.
    words: set[str] = field(default_factory=set)  # These have been asked for. The empty query is "".
    known: Counter[str] = field(default_factory=Counter)  # This counts the words of the rows that it has given.
    rows: set[int] = field(default_factory=set)
    is_split: bool = False
    is_required: bool = False  # No other slice can have its records, so it is asked at least once.


@dataclass(eq=False)
class _Query:
    values: Values
    word: str
    slice: _Slice | None
    expected: float
    recent: float = 0.0  # This is the yield of its last few pages.
    first_page: frozenset[int] = frozenset()
    size: int = 0
    checksum: int = 0  # This is the same for the same records in any order.
    pages: int = 0
    barren_pages: int = 0
    next_url: str | None = None


class Search:
    """Call `next_step`, `begin` it, and give the answer to `take_page` or `take_failure` before the next step."""

    def __init__(self, form: Form, settings: Forms) -> None:
        self.form, self.id, self.links = form, form_id(form), ResultLinks.of(form)
        self.vocabulary, self.requests = Vocabulary(), 0
        self._max_requests, self._records = settings.max_requests, RecordSet()
        box, self._menus = search_box(form), menus_of(form, settings.values)
        self._box = box.name if box and box.name not in settings.values else None
        self._start: Values = tuple(sorted((menu.name, menu.start) for menu in self._menus if menu.start is not None))
        self._slices: dict[Values, _Slice] = {}
        self._root = self._slice(self._start)
        self._root.is_required = True
        self._has_first_slices = self._has_asked_nonsense = self._empty_query_works = False
        self._queries: dict[Values, _Query] = {}
        self._open: dict[Values, _Query] = {}  # These have a next page.
        self._linked: dict[Values, _Query] = {}
        self._sample: _Query | None = None  # This is the first query that had results.
        self._sample_words: list[str] = []
        self._witness: _Query | None = None  # All its results are known, so a menu that sorts must give the same.
        self._witness_queries = self._empty_in_vain = self._failures = self._largest = self._found = 0
        self._echoes: list[tuple[str, ...]] = []  # Each is a block, and its text before and after the nonsense word.
        self._has_pager, self._rows_counted = False, 0
        self._lists: dict[int, Values] = {}  # These are the queries that were read to their end, by their checksums.
        self._finished_words: set[str] = set()  # All their matches in the first slice are known.
        self._best_gains: list[int] = []  # These are the most new records that single pages have brought.
        self._found_by_then = [0]  # This is the number of records after each answer.

    @property
    def unread_pages(self) -> list[str]:
        return [query.next_url for query in self._open.values() if query.next_url]

    def next_step(self) -> Step | str:
        """The next request, or else the reason why the form is left."""
        if self._failures >= _FAILURES_IN_A_ROW and not self._untried_given_slice():
            return "failed"
        step = self._opening_step() or self._trial_step() or self._best_step()
        if step is None:
            return "no_yield" if self._queries and self._failures < len(self._queries) else "failed"
        return "max_requests" if self.requests >= self._max_requests else step

    def begin(self, submission: Submission) -> None:
        """Note that a request is under way, so that it is not chosen again."""
        if submission.purpose == "link":
            return
        self.requests += 1
        if submission.purpose == "empty":
            self._has_asked_nonsense = True
            return
        self._witness_queries += 1 if submission.purpose == "witness" else 0
        self._query(submission).next_url = None
        self._open.pop(submission.values, None)

    def take_failure(self, submission: Submission, *, is_answer: bool) -> None:
        """The request gave no page. With `is_answer` the site has answered, as some do with 404 for no results."""
        if submission.purpose == "link":
            self._linked.pop(submission.values, None)
        elif submission.purpose != "empty":
            self._failures = 0 if is_answer else self._failures + 1
            self._take(submission, _NO_RECORDS, None)

    def take_page(self, submission: Submission, url: str, findings: FormFindings) -> Step | None:
        """Take in a result page. If the site's own link led to it, return its next page if that is to be followed."""
        links = [self.links.record_of(link) for link, _ in findings.links if not self.links.is_navigation(url, link)]
        next_url = self.links.next_page(url, findings.links)
        links = [link for link in links if link != next_url]
        self._failures = 0
        if submission.purpose == "empty":
            self._records.learn_empty_page(links, findings.rows)
            options = (option for control in self.form.controls for option in control.options)
            self.vocabulary.learn_template(" ".join([*(text for _, text in findings.rows), *options]))
            self._echoes = [(block, *text.split(NONSENSE, 1)) for block, text in findings.rows if NONSENSE in text]
            return None
        word = dict(submission.values).get(self._box) if self._box else None
        page = self._records.add(links, [row for row in findings.rows if not self._is_echo(*row, word or "")])
        if word == "" and not (self._records.are_links or next_url) and submission.page == 1 and len(page.records) <= 2:
            page = _NO_RECORDS  # The page only asks for a word.
        for text in page.new_texts:
            self.vocabulary.add_record(text)
        if submission.purpose != "link":
            self._take(submission, page, next_url)
            return None
        query = self._linked.pop(submission.values, None) or _Query(submission.values, "", None, 0.0)
        query.barren_pages = 0 if page.new else query.barren_pages + 1
        if not next_url or query.barren_pages >= _PAGES_OF_PATIENCE:
            return None
        self._linked[submission.values] = query
        return Step(next_url, submission._replace(page=submission.page + 1))

    # These methods choose a step.

    def _opening_step(self) -> Step | None:
        """Learn the page for no results, and then look for any query that has results."""
        if self._box and not self._has_asked_nonsense:
            return self._step("empty", self._start, NONSENSE)
        if self._sample is None and len(self._root.words) < _MAX_OPENING_QUERIES:
            return self._new_query(self._root)
        return None

    def _trial_step(self) -> Step | None:
        untried = [menu for menu in self._menus if menu.role is Role.UNTRIED]
        if untried and self._sample and not self._witness and (step := self._witness_step()):
            return step
        base = self._witness or self._sample
        for menu in untried:
            # Without a witness, a menu that sorts a long list cannot be told from one that narrows it.
            if base and (self._witness or not (menu.has_any or menu.is_named_for_sorting)):
                for value in menu.others[:3]:
                    step = self._step("trial", _with(self._start, {menu.name: value}), base.word)
                    if step.submission.values not in self._queries:
                        return step
            menu.role = Role.SORTS if menu.is_named_for_sorting else Role.SELECTS
        if not self._has_first_slices:
            self._add_first_slices()
        return None

    def _witness_step(self) -> Step | None:
        """A rare word of a known record should match that record and few others."""
        if not self._box or self._witness_queries >= _MAX_WITNESS_QUERIES:
            return None
        unused = (word for word in self._sample_words if word not in self._root.words)
        word = min(unused, key=lambda word: (self.vocabulary.count(word), -len(word)), default=None)
        # Results may show too little text. With a share of 0, the rarest words of the records' own pages come first.
        word = word or next((each for each in self.vocabulary.candidates(0.0) if each not in self._root.words), None)
        return self._step("witness", self._start, word) if word else None

    def _best_step(self) -> Step | None:
        required = self._untried_given_slice()
        if required and (step := self._new_query(required)):
            return step
        least = self._least_yield()
        while True:
            query = max(reversed(self._open.values()), key=lambda each: each.expected, default=None)
            best = max(self._slices.values(), key=lambda each: each.expected)
            if query and query.next_url and query.expected >= max(best.expected, least):
                return Step(query.next_url, Submission(self.id, "search", query.values, query.pages + 1))
            if best.expected < least:
                return None
            if step := self._new_query(best):
                return step
            best.expected = 0.0

    def _untried_given_slice(self) -> _Slice | None:
        if not any(menu.is_given for menu in self._menus):
            return None
        return next((each for each in self._slices.values() if each.is_required and not each.words), None)

    def _least_yield(self) -> float:
        """What a request must promise. Once recent requests have not kept such promises, it must promise much more."""
        # Links that records share, such as those to categories, swell a page but are soon known.
        size = self._best_gains[-1] if len(self._best_gains) == _BEST_GAINS else self._records.page_size
        is_costly = self._found < _POOR_MEAN_YIELD * size * self.requests
        least = _POOR_YIELD if is_costly and self.requests > _WINDOW else _LEAST_YIELD
        window = _WINDOW if is_costly else max(_WINDOW, self.requests // 4)
        if len(self._found_by_then) > window and self._found - self._found_by_then[-window - 1] < least * size * window:
            return 0.2 if any(each.is_required and not each.words for each in self._slices.values()) else 1.1
        return least

    def _new_query(self, slice_: _Slice) -> Step | None:
        needs_word = self._box and not self._empty_query_works and self._empty_in_vain >= _EMPTY_QUERIES_IN_VAIN
        if "" not in slice_.words and not needs_word:
            return self._step("search", slice_.values, "")
        words = self.vocabulary.candidates(slice_.share) if self._box else iter(())
        unused = (each for each in words if each not in slice_.words and each not in self._finished_words)
        # Words with like shares match as many unknown records, so the best is the one that matches fewest known ones.
        counts = {
            each: self.vocabulary.count(each) for each in islice(unused, _WORDS_COMPARED if slice_.share < 1 else 1)
        }
        least = 0.6 * next(iter(counts.values()), 0)
        alike = (each for each, count in counts.items() if count >= least)
        word = min(alike, key=lambda each: (slice_.known[each] + 1) / (counts[each] + 1), default=None)
        return self._step("search", slice_.values, word) if word else None

    def _step(self, purpose: Purpose, values: Values, word: str) -> Step:
        values = _with(values, {self._box: word}) if self._box else values
        return Step(url_of(self.form, entries(self.form, dict(values))), Submission(self.id, purpose, values))

    # These methods learn from an answer.

    def _is_echo(self, block: str, text: str, word: str) -> bool:
        """Whether a row repeats the query as the page for no results did. What follows the word may name the menus."""
        return any(
            block == kind and (text.startswith(before + word) if before else text == word + after)
            for kind, before, after in self._echoes
        )

    def _take(self, submission: Submission, page: PageRecords, next_url: str | None) -> None:
        query = self._query(submission)
        query.pages += 1
        query.size += len(page.records)
        query.checksum += sum(page.records)
        query.barren_pages = 0 if page.new else query.barren_pages + 1
        self._found += page.new
        if page.new:
            self._best_gains = sorted([*self._best_gains, page.new], reverse=True)[:_BEST_GAINS]
        self._found_by_then.append(self._found)
        self._has_pager = self._has_pager or next_url is not None
        gain = min(page.new / self._records.page_size, 1.0)
        if submission.purpose == "search" and query.slice:
            self._update_yields(query, query.slice, gain)
        if query.size > 1.2 * self._largest and self._records.knows_template:
            self._forget_cap()
        self._largest = max(self._largest, query.size if self._records.knows_template else 0)
        if query.slice and self._box:
            self._count_words(query.slice, page.texts)
        if submission.page == 1:
            self._take_first_page(submission, query, page, is_whole=next_url is None)
        if submission.purpose == "trial" and query.slice is None:
            return
        # A pager that leads on from a page with no records has run past the end.
        if next_url and (page.records or query.pages == 1):
            query.next_url, self._open[query.values] = next_url, query
        elif query.slice:
            self._finish(query, query.slice)
            if query.size >= 3:
                self._compare_lists(query.values, self._lists.setdefault(query.checksum, query.values))

    def _update_yields(self, query: _Query, slice_: _Slice, gain: float) -> None:
        """Most sites list records in one order, so the known ones come first, and later pages are better."""
        if not query.word:
            query.expected = 0.85**query.barren_pages
            return
        pages_of_a_query = self._largest / self._records.page_size
        slice_.expected += (gain - slice_.expected) * max(1 / (1.5 + pages_of_a_query), 0.1)
        query.recent += (gain - query.recent) / 2
        query.expected = max(1.5 * query.recent, 2 * slice_.expected * 0.8**query.barren_pages)

    def _count_words(self, slice_: _Slice, texts: list[str]) -> None:
        for text in texts:
            if self._rows_counted < _MAX_ROWS_COUNTED and (mark := fingerprint(text)) not in slice_.rows:
                self._rows_counted += 1
                slice_.rows.add(mark)
                slice_.known.update(words_in(text))

    def _forget_cap(self) -> None:
        """A list is longer than those that seemed to have met the cap, so they had not."""
        for slice_ in list(self._slices.values()):
            slice_.share, slice_.is_split = 1.0, False
            if not (slice_.words or slice_.is_required):
                del self._slices[slice_.values]

    def _take_first_page(self, submission: Submission, query: _Query, page: PageRecords, *, is_whole: bool) -> None:
        if query.word:
            self.vocabulary.note_result(query.word, has_matched=bool(page.records))
        elif page.records:
            self._empty_query_works = True
        else:
            self._empty_in_vain += 1
        if submission.purpose == "trial":
            self._judge_menu(query, page)
        elif query.slice is self._root and page.records:
            if self._sample is None:
                self._sample, query.first_page = query, page.records
            if len(self._sample_words) < 500:
                self._sample_words += islice(words_in(" ".join(page.texts)), 500)
            is_short = len(page.records) < self._records.page_size or self._has_pager
            if is_whole and is_short and self._witness is None:
                self._witness, query.first_page = query, page.records

    def _judge_menu(self, trial: _Query, page: PageRecords) -> None:
        start, values = dict(self._start), dict(trial.values)
        menu = next((each for each in self._menus if values.get(each.name) != start.get(each.name)), None)
        base = self._witness or self._sample
        if menu is None or base is None or menu.is_given:
            return
        # The values of a menu that selects, and has no "any", share no record.
        is_alike = page.records == base.first_page if self._witness else page.new * 2 < len(page.records)
        menu.take_trial(values[menu.name], is_alike=is_alike)
        if menu.role is Role.SELECTS:
            trial.slice = self._slice(self._without_word(trial.values)) if not menu.has_any else None
            if trial.slice:
                trial.slice.words.add(trial.word)

    def _finish(self, query: _Query, slice_: _Slice) -> None:
        """All pages of the query are read. The cap is not known, so the longest lists are taken to have met it."""
        may_be_cut = query.size >= max(0.9 * self._largest, self._records.page_size)
        share = self.vocabulary.share(query.word) if query.word else 1.0
        if may_be_cut:
            slice_.share = min(slice_.share, share) / (1.5 if query.word else 4)
            slice_.expected = min(slice_.expected, 0.35)
            if self._split(slice_):
                slice_.expected = min(slice_.expected, 0.12)  # Its parts should have all its records.
        elif not query.word:
            # The slice has no other records. If it seemed to have none at all, the box may need a word.
            slice_.expected = 0.0 if query.size or self._empty_query_works else slice_.expected
        else:
            if query.size * 2 < self._largest:
                slice_.share = min(slice_.share * 1.5, 1.0)
            if slice_ is self._root and all(menu.has_any or menu.role is Role.SORTS for menu in self._menus):
                self._finished_words.add(query.word)

    def _compare_lists(self, one: Values, other: Values) -> None:
        """Two queries gave the same records. If they differ in one menu, it sorts, whatever its trial showed."""
        names = {name for name, _ in set(one) ^ set(other)}
        for menu in self._selecting(has_any=False):
            if names == {menu.name} and not menu.is_given:
                menu.role = Role.SORTS
                for table in (self._slices, self._open):
                    for values in [each for each in table if dict(each)[menu.name] != menu.start]:
                        del table[values]

    def _split(self, slice_: _Slice) -> bool:
        """Add a slice for each value of one more menu, and return whether there was such a menu."""
        values, start = dict(slice_.values), dict(self._start)
        if not self._has_first_slices:
            slice_.is_split = True  # It is split when the trials are over.
            return False
        free = [each for each in self._selecting(has_any=True) if values.get(each.name) == start.get(each.name)]
        if not free or len(self._selecting(has_any=True)) - len(free) >= MAX_BOUND:
            return False
        menu = max(free, key=lambda each: len(each.options))
        for option in menu.others:
            if len(self._slices) < _MAX_SLICES:
                self._slice(_with(slice_.values, {menu.name: option}))
        return True

    def _add_first_slices(self) -> None:
        self._has_first_slices = True
        own = sorted(
            (each for each in self._selecting(has_any=False) if not each.is_given), key=lambda each: -len(each.options)
        )
        menus = [each for each in self._menus if each.is_given] + own[:MAX_BOUND]
        for values in combinations(menus, min(_MAX_SLICES, self._max_requests)):
            self._slice(_with(self._start, values)).is_required = True
        for slice_ in list(self._slices.values()):
            # A form that gave nothing may want a choice in a menu.
            if slice_.is_split or (slice_ is self._root and self._sample is None):
                self._split(slice_)

    def _selecting(self, *, has_any: bool) -> list[Menu]:
        return [menu for menu in self._menus if menu.role is Role.SELECTS and menu.has_any == has_any]

    def _query(self, submission: Submission) -> _Query:
        if (query := self._queries.get(submission.values)) is None:
            word = dict(submission.values).get(self._box or "", "")
            slice_ = None if submission.purpose == "trial" else self._slice(self._without_word(submission.values))
            query = _Query(submission.values, word, slice_, slice_.expected if slice_ else 1.0)
            self._queries[submission.values] = query
            if slice_:
                slice_.words.add(word)
        return query

    def _slice(self, values: Values) -> _Slice:
        return self._slices.get(values) or self._slices.setdefault(values, _Slice(values))

    def _without_word(self, values: Values) -> Values:
        return tuple(pair for pair in values if pair[0] != self._box)


def _with(values: Values, changes: dict[str, str]) -> Values:
    return tuple(sorted((dict(values) | changes).items()))
