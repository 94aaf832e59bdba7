"""What every driver of a visit does with a finished fetch: write its row, pass on its links, and count it."""

from bisect import bisect_left
from collections.abc import Callable

from raycrawl.config.job import Job
from raycrawl.engine.calls import LATENCY_BOUNDS, Counters
from raycrawl.records.decisions import Decision, Requeued, Skipped
from raycrawl.records.fetches import Fetch
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.failures import retries
from raycrawl.schedule.failures.sent_forms import ANSWER_LOST
from raycrawl.schedule.link_batch import LinkBatch
from raycrawl.web.http.logins import Logins
from raycrawl.web.http.masking import Masking
from raycrawl.web.http.payloads import is_form
from raycrawl.web.http.validators import replaces_stored_state

WriteRow = Callable[[Fetch, bool], None]
StoreDecision = Callable[[Decision, float], None]


class FetchRecorder:
    """The place where all the visits of one task put their fetches. It does no I/O of its own.

    `write_row(fetch, final)` is called once for each request, after the secrets have been masked. `final` says that
    the row decides the state of its URL. The links of such rows collect in `links`, and the driver takes them from
    there to the shards.

    `store_decision(decision, unix_time)` is called only for forms. The driver must not send a form before the decision
    about it is in the output. A driver whose output does not outlive it can leave it out.
    """

    def __init__(
        self, job: Job, write_row: WriteRow, logins: Logins | None = None, store_decision: StoreDecision | None = None
    ) -> None:
        self.job = job
        self.masking = Masking(job, logins)
        self.links = LinkBatch(job)
        self.counters = Counters()
        self._write_row = write_row
        self._store_decision = store_decision

    def before_sending(self, request: Request, unix_time: float) -> None:
        """Mark a form as sent, so that no later run sends it again. `unix_time` is the start of its row."""
        if self._store_decision and is_form(request.url):
            # The mark is dated just before the row, because the later of the two holds.
            self._store_decision(Skipped(request.url, *ANSWER_LOST, request.depth, request.via), unix_time - 1e-5)

    def after_not_sending(self, request: Request, unix_time: float) -> None:
        """Take back the mark of `before_sending`, because the server has certainly got nothing."""
        if self._store_decision and is_form(request.url):
            self._store_decision(Requeued(request.url, "not_sent", request.depth, request.via), unix_time)

    def record(self, fetch: Fetch) -> None:
        """Take a fetch that is complete and masked."""
        request, result, counters = fetch.request, fetch.result, self.counters
        final = retries.is_final(request, result, self.job.fetch.retries) and replaces_stored_state(request, result)
        self._write_row(fetch, final)
        if retries.never_left(result):
            self.after_not_sending(request, fetch.started)
        if final:
            self.links.add(fetch)
        if request.rules.is_page and result.outcome in (Outcome.OK, Outcome.UNCHANGED):
            counters["pages"] += 1
        if retries.is_error(request, result):
            counters["errors"] += 1
        counters[result.outcome] += 1
        counters[LATENCY_BOUNDS[bisect_left(LATENCY_BOUNDS, result.duration)]] += 1

    def take_counters(self) -> Counters:
        """Return what has been counted since the last call."""
        taken, self.counters = self.counters, Counters()
        return taken
