"""The searches of one shard: which forms are being filled in, and how their requests enter the queues."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field

from raycrawl.records.decisions import FormSubmitted, FormVerdict, Skipped
from raycrawl.records.fetches import Result
from raycrawl.records.forms import FormEvent, FormSighting, StoredResult, Submission
from raycrawl.records.outcomes import Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import Admission
from raycrawl.schedule.forms.search import Search, Step
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.messages import ShardMessage
from raycrawl.schedule.hosts.states import State
from raycrawl.web.forms.usage import FormRules, family_id, form_id, submits_to
from raycrawl.web.urls import domain_of, host_of, origin_of

_MAX_ACTIVE = _MAX_LEFT = 32
_MAX_WAITING, _MAX_KNOWN = 20_000, 500_000
_ANSWERS = (400, 404, 410, 422)  # Sites use these to say that a query is too short or has no results.


@dataclass(eq=False)
class _Run:
    """A search, and where it stands in the crawl."""

    search: Search
    page: str
    depth: int
    domain: str
    awaited: Step | None = None
    submissions: dict[str, Submission] = field(default_factory=dict)  # These are the unanswered ones, by URL.
    urls: list[str] = field(default_factory=list)  # These are its entries in `Admission.result_pages`.


class Searches:
    """Each active search has one request under way, and makes the next when that is answered.

    A request can end in many ways without an answer. So `sweep` gives up on any whose host has nothing left to do.
    After a sweep, a shard with no work has no search to go on with. Every other method but `restore` is called inside
    `HostTable.changing`.

    At most `_MAX_ACTIVE` forms are searched at a time, and the others wait. The last `_MAX_LEFT` that were left still
    govern the links of their result pages.
    """

    def __init__(self, host_table: HostTable, admission: Admission) -> None:
        self._table, self._admission, self._settings = host_table, admission, host_table.job.forms
        self._rules = FormRules(host_table.job)
        self._active: dict[str, _Run] = {}
        self._left: OrderedDict[str, _Run] = OrderedDict()
        self._waiting: OrderedDict[str, FormSighting] = OrderedDict()
        self._known: set[str] = set()  # These are the ids of the forms that this shard owns, and of their families.
        self._sent: set[str] = set()
        self._restoring: _Run | None = None

    def submission_for(self, request: Request) -> Submission | None:
        """What a page that is about to be leased is to its form, or None if it is no result page."""
        if not (self._active or self._left):
            return None
        url, runs = request.url, self._runs()
        for run in runs:
            if submission := run.submissions.get(url):
                return submission
        for run in runs if "?" in url and request.depth else ():
            if run.search.links.is_query(url):
                self._expect(run, Step(url, Submission(run.search.id, "link", (("", url),))))
                return run.submissions[url]
        return None

    def take_result(self, request: Request, result: Result) -> None:
        """Take in the result that finished a page's URL."""
        submission, findings = request.inspection and request.inspection.submission, result.form_findings
        if submission:
            if run := self._active.get(submission.form_id) or self._left.get(submission.form_id):
                self._take_answer(
                    run, StoredResult(request.url, submission, False, findings, result.location, result.status)
                )
        elif findings:
            self._add_text(request.url, findings.text)
            if len(self._sent) > _MAX_KNOWN:
                self._sent.clear()
            for form in findings.forms:
                if (name := form_id(form)) not in self._sent:
                    self._sent.add(name)
                    sighting = FormSighting(form, request.url, request.depth, findings.text)
                    self._table.outbox.append(ShardMessage(origin_of(form.action), sighting))

    def take_form(self, sighting: FormSighting) -> None:
        if self._enlist(sighting):
            self._start_waiting()

    def sweep(self, now: float) -> None:
        """Go on with each search whose request will get no answer."""
        self._end_restoring()
        if not (self._active or self._waiting):
            return
        table = self._table
        with table.changing(now):
            for run in list(self._active.values()):
                name = host_of(run.awaited.url if run.awaited else run.search.form.action)
                host = table.hosts.get(name) or (None if table.work else table.host(name))
                if run.awaited is None or (host and not (host.work or host.leased or host.in_processing)):
                    self._give_up(run)
            self._start_waiting()

    def restore(self, history: Iterable[FormEvent]) -> None:
        """Take in each form followed by its result pages in their order, and then pairs of a page's URL and text."""
        for each in history:
            if isinstance(each, FormSighting):
                self._end_restoring()
                self._enlist(each)
            elif isinstance(each, StoredResult):
                self._restore_result(each)
            else:
                self._end_restoring()
                self._add_text(*each)

    def _restore_result(self, stored: StoredResult) -> None:
        if sighting := self._waiting.pop(stored.submission.form_id, None):
            self._restoring = self._activate(sighting)
        run, step = self._restoring, Step(stored.url, stored.submission)
        if run is None or run.search.id != stored.submission.form_id:
            return
        if stored.url not in run.submissions:  # Otherwise it is the target of a redirect, and was counted with that.
            run.search.begin(stored.submission)
        self._expect(run, step)
        if not stored.is_waiting:
            self._take_answer(run, stored)

    def _end_restoring(self) -> None:
        """A form that an earlier run finished must not keep its place among the active ones."""
        run, self._restoring = self._restoring, None
        if run and not run.awaited and isinstance(reason := run.search.next_step(), str):
            self._leave(run, reason)

    def _enlist(self, sighting: FormSighting) -> bool:
        form, name = sighting.form, form_id(sighting.form)
        names = {name, family_id(form)} if submits_to(form, sighting.page) else {name}
        if not self._known.isdisjoint(names) or self._rules.refusal(form):
            return False
        if len(self._known) >= _MAX_KNOWN or len(self._waiting) >= _MAX_WAITING:
            return False  # The form is in the output, so the next run takes it up.
        self._known |= names
        self._waiting[name] = sighting
        return True

    def _start_waiting(self) -> None:
        # A recrawl's budget is for revisits and for links, so it submits no form.
        while (
            self._waiting and len(self._active) < _MAX_ACTIVE and not (self._table.is_recrawl or self._admission.only)
        ):
            self._advance(self._activate(self._waiting.popitem(last=False)[1]))

    def _activate(self, sighting: FormSighting) -> _Run:
        search = Search(sighting.form, self._settings)
        search.vocabulary.add_page(sighting.text)
        self._active[search.id] = _Run(
            search, sighting.page, sighting.depth + 1, domain_of(host_of(search.form.action))
        )
        return self._active[search.id]

    def _take_answer(self, run: _Run, answer: StoredResult) -> None:
        url, submission, is_live = answer.url, answer.submission, run is not self._restoring
        if run.submissions.pop(url, None) is None:
            return  # The page was fetched again after a task was lost.
        is_awaited = run.awaited is not None and run.awaited.url == url
        if is_awaited:
            run.awaited = None
        if answer.location and self._may_follow(run, answer.location):
            self._expect(run, Step(answer.location, submission))
        elif answer.findings is None:
            run.search.take_failure(submission, is_answer=bool(answer.location) or answer.status in _ANSWERS)
        elif (step := run.search.take_page(submission, url, answer.findings)) and is_live:
            self._submit(run, step, via=url)
        if is_live and is_awaited and run.awaited is None and run.search.id in self._active:
            self._advance(run)

    def _may_follow(self, run: _Run, location: str) -> bool:
        """Whether a redirect's target can be the result page. If it is fetched already, `sweep` finds that out."""
        return domain_of(host_of(location)) == run.domain and location not in self._admission.result_pages

    def _give_up(self, run: _Run) -> None:
        if run.awaited:
            if reason := self._closed_because(run.awaited.url):
                return self._leave(run, reason)
            run.submissions.pop(run.awaited.url, None)
            run.search.take_failure(run.awaited.submission, is_answer=False)
            run.awaited = None
        return self._advance(run)

    def _closed_because(self, url: str) -> str | None:
        """Why no more submissions would be sent, if that is so."""
        origin = self._table.origin(origin_of(url))
        if refusal := origin.host.block or origin.refusal or self._table.page_limit_refusal(origin.host.pages):
            return refusal.reason
        if origin.state is State.SET_ASIDE:
            return "set_aside"
        # A rule that forbids only some queries must not end the search, so it has to match the bare action too.
        is_forbidden = origin.robots is not None and not any(
            map(origin.robots.allows, (url, url.partition("?")[0] + "?"))
        )
        return Skip.ROBOTS if is_forbidden else None

    def _advance(self, run: _Run) -> None:
        """Queue the search's next request, or leave the form."""
        if self._table.is_recrawl or self._admission.only:
            return self._retire(run)
        refusal = None
        while not isinstance(step := run.search.next_step(), str):
            refusal = self._admission.scope.refusal(Request(step.url, run.depth, run.page))
            if (
                refusal
                and refusal.reason in (Skip.OUT_OF_SCOPE, Skip.MAX_DEPTH, Skip.UNSAFE)
                and not run.search.requests
            ):
                return self._leave(run, refusal.reason)
            run.search.begin(step.submission)
            if self._submit(run, step, via=run.page):
                return None
            run.search.take_failure(step.submission, is_answer=False)
        return self._leave(run, refusal.reason if refusal and step == "failed" else step)

    def _submit(self, run: _Run, step: Step, via: str) -> bool:
        """Queue the request, and return whether an answer can be expected."""
        if step.url in self._admission.result_pages:
            return False
        request, awaited = Request(step.url, run.depth, via), run.awaited
        self._expect(run, step)
        admitted = self._admission.admit([request])
        self._table.decisions += admitted.decisions
        if not admitted.refused:
            self._table.load_urls([step.url])
            origin = self._table.origin(origin_of(step.url))
            if admitted.new:
                origin.push(request)
            if admitted.new or step.url in origin.queue:
                self._table.decisions.append(FormSubmitted.of(request, step.submission))
                return True
        del run.submissions[step.url]
        run.awaited = awaited
        return False

    def _expect(self, run: _Run, step: Step) -> None:
        run.submissions[step.url] = step.submission
        run.urls.append(step.url)
        self._admission.result_pages[step.url] = run.search.links
        if step.submission.purpose != "link":
            run.awaited = step

    def _leave(self, run: _Run, reason: str) -> None:
        self._table.decisions.append(FormVerdict(run.search.form.action.partition("?")[0], run.search.id, str(reason)))
        if reason == "max_requests":
            detail = f"forms.max_requests: {self._settings.max_requests}"
            for url in run.search.unread_pages:
                self._table.decisions.append(Skipped(url, Skip.MAX_FORM_REQUESTS, detail, run.depth, run.page))
        self._retire(run)

    def _retire(self, run: _Run) -> None:
        del self._active[run.search.id]
        if run.urls:
            self._left[run.search.id] = run
        if len(self._left) > _MAX_LEFT:
            for url in self._left.popitem(last=False)[1].urls:
                self._admission.result_pages.pop(url, None)

    def _add_text(self, url: str, text: str) -> None:
        domain = domain_of(host_of(url))
        for run in self._active.values():
            if run.domain == domain:
                run.search.vocabulary.add_page(text)

    def _runs(self) -> list[_Run]:
        return [*self._active.values(), *self._left.values()]
