"""What every driver of a visit does with a finished fetch: write its row, pass on its links, and count it."""

from bisect import bisect_left
from collections.abc import Callable

from raycrawl.config.job import Job
from raycrawl.engine.calls import LATENCY_BOUNDS, Counters
from raycrawl.records.fetches import Fetch
from raycrawl.records.outcomes import Outcome
from raycrawl.schedule.failures import retries
from raycrawl.schedule.link_batch import LinkBatch
from raycrawl.web.http.logins import Logins
from raycrawl.web.http.masking import Masking
from raycrawl.web.http.validators import replaces_stored_state

WriteRow = Callable[[Fetch, bool], None]


class FetchRecorder:
    """The place where all the visits of one task put their fetches. It does no I/O of its own.

    `write_row(fetch, final)` is called once for each request, after the secrets have been masked. `final` says that
    the row decides the state of its URL. The links of such rows collect in `links`, and the driver takes them from
    there to the shards.
    """

    def __init__(self, job: Job, write_row: WriteRow, logins: Logins | None = None) -> None:
        self.job = job
        self.masking = Masking(job, logins)
        self.links = LinkBatch(job)
        self.counters = Counters()
        self._write_row = write_row

    def record(self, fetch: Fetch) -> None:
        """Take a fetch that is complete and masked."""
        request, result, counters = fetch.request, fetch.result, self.counters
        final = retries.is_final(request, result, self.job.fetch.retries) and replaces_stored_state(request, result)
        self._write_row(fetch, final)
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
