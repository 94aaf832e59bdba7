"""The choice of requests for one form.

A search asks for a nonsense word, to learn the page for no results. It learns what the menus do (trials.py). Then it
always makes the request with the highest expected *yield*, which is the number of new records as a share of a full
page. That request is the next page of a query, or a new query in a slice (slices.py). stop_rule.py says when it ends.

All that a search knows comes in through `take_page` and `take_failure`. So a new one is brought up to date by giving it
the stored pages.
"""

from itertools import islice
from typing import NamedTuple

from raycrawl.config.forms import Forms
from raycrawl.records.forms import Form, FormFindings, Submission
from raycrawl.schedule.forms.cap import Cap
from raycrawl.schedule.forms.empty_query import EmptyQuery
from raycrawl.schedule.forms.menus import Role, Values, menus_of, without_field
from raycrawl.schedule.forms.records import NO_RECORDS, NONSENSE, PageRecords, RecordSet
from raycrawl.schedule.forms.slices import Query, Slice, Slices
from raycrawl.schedule.forms.stop_rule import StopRule
from raycrawl.schedule.forms.trials import Choice, Trials
from raycrawl.schedule.forms.vocabulary import Vocabulary, words_in
from raycrawl.web.forms.results import ResultLinks
from raycrawl.web.forms.submission import entries, url_of
from raycrawl.web.forms.usage import form_id, search_box
from raycrawl.web.urls import fingerprint

_FAILURES_IN_A_ROW = 10
_PAGES_OF_PATIENCE = 3  # A list that the site itself links to is left after this many pages with nothing new.
_WORDS_COMPARED, _MAX_ROWS_COUNTED, _MAX_STOP_WORDS = 60, 20_000, 150
# These are the most that a slice is expected to yield after it has met the cap, and after it was split for that.
_CAPPED_YIELD, _SPLIT_YIELD = 0.35, 0.12
_COMMON_SHARE, _CUTS_BEFORE_SPLIT = 0.3, 5
_YIELD_OF_LAST_SLICES = 0.2  # When the yield has ended but a required slice is untried, a request must promise this.


class Step(NamedTuple):
    url: str
    submission: Submission


class Search:
    """Call `next_step`, `begin` it, and give the answer to `take_page` or `take_failure` before the next step."""

    def __init__(self, form: Form, settings: Forms) -> None:
        self.form, self.id, self.links = form, form_id(form), ResultLinks.of(form)
        self.vocabulary, self.requests = Vocabulary(), 0
        self._max_requests, self._records = settings.max_requests, RecordSet()
        box, self._menus = search_box(form), menus_of(form, settings.values)
        self._box = box.name if box and box.name not in settings.values else None
        self._queries: dict[Values, Query] = {}
        self._open: dict[Values, Query] = {}  # These have a next page.
        self._linked: dict[Values, Query] = {}  # The site's own links led to these lists.
        self._slices, self._stop_rule = Slices(self._menus, settings.max_requests), StopRule(self._records)
        self._trials = Trials(self._box, self._menus, self._slices, self.vocabulary, self._queries)
        self._cap, self._empty_query = Cap(), EmptyQuery()
        self._has_asked_nonsense = self._has_pager = False
        self._failures = self._rows_counted = self._stop_words = 0
        self._lists: dict[int, Values] = {}  # These are the queries that were read to their end, by their checksums.

    @property
    def unread_pages(self) -> list[str]:
        return [query.next_url for query in self._open.values() if query.next_url]

    def next_step(self) -> Step | str:
        """The next request, or else the reason why the form is left."""
        if self._failures >= _FAILURES_IN_A_ROW and not self._untried_given_slice():
            return "failed"
        match wanted := self._opening_choice() or self._trial_choice() or self._best_choice():
            case None:
                return "no_yield" if self._queries and self._failures < len(self._queries) else "failed"
            case _ if self.requests >= self._max_requests:
                return "max_requests"
            case Query():
                return Step(wanted.next_url or "", Submission(self.id, "search", wanted.values, wanted.pages + 1))
            case Choice():
                values = wanted.with_word_in(self._box)
                url = url_of(self.form, entries(self.form, dict(values)))
                return Step(url, Submission(self.id, wanted.purpose, values))

    def begin(self, submission: Submission) -> None:
        """Note that a request is under way, so that it is not chosen again."""
        if submission.purpose == "link":
            return
        self.requests += 1
        if submission.purpose == "empty":
            self._has_asked_nonsense = True
            return
        self._query(submission).next_url = None
        self._open.pop(submission.values, None)

    def take_failure(self, submission: Submission, *, is_answer: bool) -> None:
        """The request gave no page. With `is_answer` the site has answered, as some do with 404 for no results."""
        if submission.purpose == "link":
            self._linked.pop(submission.values, None)
        elif submission.purpose != "empty":
            self._failures = 0 if is_answer else self._failures + 1
            self._take(submission, NO_RECORDS, None)

    def take_page(self, submission: Submission, url: str, findings: FormFindings) -> Step | None:
        """Take in a result page. If the site's own link led to it, return its next page if that is to be followed."""
        next_url = self.links.next_page(url, findings.links)
        others = (link for link, _ in findings.links if link != next_url and not self.links.is_navigation(url, link))
        links = [self.links.record_of(url, link) for link in others]
        self._failures = 0
        if submission.purpose == "empty":
            self._records.learn_empty_page(links, findings.rows)
            options = (option for control in self.form.controls for option in control.options)
            self.vocabulary.learn_template(" ".join([*(text for _, text in findings.rows), *options]))
            return None
        word = dict(submission.values).get(self._box) if self._box else None
        page = self._records.add(links, findings.rows, word or "")
        if word is not None and submission.page == 1 and not next_url and self._records.is_message(page, word):
            page = NO_RECORDS
        for text in page.new_texts:
            self.vocabulary.add_record(text)
        if submission.purpose == "link":
            return self._next_linked_page(submission, page, next_url)
        self._take(submission, page, next_url)
        return None

    # These methods choose a request.

    def _opening_choice(self) -> Choice | None:
        if self._box and not self._has_asked_nonsense:
            return Choice("empty", self._slices.root.values, NONSENSE)
        if self._trials.is_opening and not self._slices.has_first_slices:
            return self._trials.opening_choice() or self._new_query(self._slices.root)
        return None

    def _trial_choice(self) -> Choice | Query | None:
        if self._slices.has_first_slices:
            return None
        if wanted := self._trials.next_choice():
            return wanted
        if self._trials.sample is None:
            self._slices.split(self._slices.root)  # Some option of a menu may have records, though the first has none.
        self._slices.add_first_slices()
        return None

    def _best_choice(self) -> Choice | Query | None:
        required = self._untried_given_slice()
        if required and (choice := self._new_query(required)):
            return choice
        if (least := self._stop_rule.least_yield(self.requests)) is None:
            if not self._slices.untried_required():
                return None
            least = _YIELD_OF_LAST_SLICES
        query = max(reversed(self._open.values()), key=lambda each: each.expected, default=None)
        while True:
            best = max(self._slices, key=lambda each: each.expected)
            if query and query.expected >= max(best.expected, least):
                return query
            if best.expected < least:
                return None
            if choice := self._new_query(best):
                return choice
            best.expected = 0.0

    def _untried_given_slice(self) -> Slice | None:
        return self._slices.untried_required() if any(menu.is_given for menu in self._menus) else None

    def _new_query(self, slice_: Slice) -> Choice | None:
        if "" not in slice_.words and not (self._box and self._empty_query.is_refused):
            return Choice("search", slice_.values, "")
        words = self.vocabulary.candidates(slice_.share) if self._box else iter(())
        unused = (each for each in words if each not in slice_.words and not self._has_all_matches(each, slice_))
        compared = islice(unused, _WORDS_COMPARED if slice_.share < 1 else 1)
        # Words with like shares match as many records, so the best is the one that matches the fewest known ones.
        counts = {each: self.vocabulary.count(each) for each in compared}
        least = 0.6 * next(iter(counts.values()), 0)
        alike = (each for each, count in counts.items() if count >= least)
        word = min(alike, key=lambda each: (slice_.known[each] + 1) / (counts[each] + 1), default=None)
        return Choice("search", slice_.values, word) if word else None

    def _has_all_matches(self, word: str, slice_: Slice) -> bool:
        """Whether a slice that includes this one has given the word's whole list."""
        wider = slice_.parent
        while wider and word not in wider.finished:
            wider = wider.parent
        return wider is not None and not self._cap.may_cut(wider.finished[word])

    def _next_linked_page(self, submission: Submission, page: PageRecords, next_url: str | None) -> Step | None:
        query = self._linked.pop(submission.values, None) or Query(submission.values, "", None, 0.0)
        query.add_page(page)
        if not next_url or query.barren_pages >= _PAGES_OF_PATIENCE:
            return None
        self._linked[submission.values] = query
        return Step(next_url, submission._replace(page=submission.page + 1))

    # These methods learn from an answer.

    def _take(self, submission: Submission, page: PageRecords, next_url: str | None) -> None:
        query = self._query(submission)
        if page.records and page.records == query.last_page:
            page, next_url = NO_RECORDS, None  # Some pagers lead on from the last page, and then repeat it.
        query.add_page(page)
        self._has_pager = self._has_pager or next_url is not None
        if submission.page == 1 and not self._take_first_page(submission, query, page, next_url):
            return
        self._stop_rule.take(page.new)
        if submission.purpose == "search" and query.slice:
            self._update_yields(query, query.slice, min(page.new / self._records.page_size, 1.0))
        if self._records.knows_template and self._cap.take(query):
            self._slices.forget_cap()
        if query.slice is None:
            return
        if self._empty_query.is_refuted_by(query, query.slice.finished.get("")):
            self._slices.forget_empty_queries()
        if self._box:
            self._count_words(query.slice, page.texts)
        # A pager that leads on from a page with no records has run past the end.
        if next_url and (page.records or query.pages == 1):
            query.next_url, self._open[query.values] = next_url, query
        else:
            self._finish(query, query.slice)

    def _take_first_page(self, submission: Submission, query: Query, page: PageRecords, next_url: str | None) -> bool:
        """Return whether the page says anything about the yield, which a word that the site ignores does not."""
        size, page_size = len(page.records), self._records.page_size
        is_whole = size * 2 < page_size if next_url else size < page_size or self._has_pager
        self._trials.take_first_page(submission.purpose, query, page, is_whole=is_whole)
        if not query.word:
            self._empty_query.take(has_records=size > 0)
        elif size:
            self.vocabulary.note_match(query.word)
        elif submission.purpose != "trial":
            is_certain = query.slice is not None and query.slice.known[query.word] > 0
            if self.vocabulary.note_miss(query.word, is_certain=is_certain) and self._stop_words < _MAX_STOP_WORDS:
                self._stop_words += 1
                return False
        return True

    def _update_yields(self, query: Query, slice_: Slice, gain: float) -> None:
        """Most sites list records in one order, so the known ones come first, and later pages are better."""
        if not query.word:
            query.expected = 0.85**query.barren_pages
            return
        pages_of_a_query = self._cap.size / self._records.page_size
        slice_.expected += (gain - slice_.expected) * max(1 / (1.5 + pages_of_a_query), 0.1)
        query.recent += (gain - query.recent) / 2
        query.expected = max(1.5 * query.recent, 2 * slice_.expected * 0.8**query.barren_pages)

    def _count_words(self, slice_: Slice, texts: list[str]) -> None:
        for text in texts:
            if self._rows_counted < _MAX_ROWS_COUNTED and (mark := fingerprint(text)) not in slice_.rows:
                self._rows_counted += 1
                slice_.rows.add(mark)
                slice_.known.update(words_in(text))

    def _finish(self, query: Query, slice_: Slice) -> None:
        """All pages of the query are read."""
        if query.size >= self._records.page_size and self._cap.has_cut(query):
            share = self.vocabulary.share(query.word) if query.word else 1.0
            slice_.share = min(slice_.share, share) / (1.5 if query.word else 4)
            slice_.cut_lists += 1
            # In small slices, a word that few records have would leave most pages half empty.
            may_split = slice_.parent is None or share >= _COMMON_SHARE or slice_.cut_lists >= _CUTS_BEFORE_SPLIT
            is_split = may_split and self._slices.split(slice_)
            slice_.expected = min(slice_.expected, _SPLIT_YIELD if is_split else _CAPPED_YIELD)
        elif not query.word and (query.size or self._empty_query.works):
            slice_.expected = 0.0  # It has no other records.
        elif query.word and query.size * 2 < self._cap.size:
            slice_.share = min(slice_.share * 1.5, 1.0)
        slice_.finished[query.word] = query
        if query.size >= 3:
            self._compare_lists(query.values, self._lists.setdefault(query.checksum, query.values))

    def _compare_lists(self, one: Values, other: Values) -> None:
        """Two queries gave the same records. If they differ in one menu, it sorts, whatever its trial showed."""
        names = {name for name, _ in set(one) ^ set(other)}
        for menu in self._slices.selecting_menus(has_any=False):
            if names == {menu.name} and not menu.is_given:
                menu.role = Role.SORTS
                self._slices.drop_other_values(menu)
                self._open = {key: each for key, each in self._open.items() if dict(key).get(menu.name) == menu.start}

    def _query(self, submission: Submission) -> Query:
        if (query := self._queries.get(submission.values)) is None:
            word = dict(submission.values).get(self._box or "", "")
            menu_values = without_field(submission.values, self._box)
            slice_ = None if submission.purpose == "trial" else self._slices[menu_values]
            query = Query(submission.values, word, slice_, slice_.expected if slice_ else 1.0)
            self._queries[submission.values] = query
            if slice_:
                slice_.words.add(word)
        return query
