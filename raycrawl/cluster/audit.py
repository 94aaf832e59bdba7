"""The closing audit, which checks a run's ending against the output. A task that dies can take links with it."""

import math
from collections.abc import Callable

from raycrawl.errors import CrawlError
from raycrawl.store.checkpoints.tally import Tally
from raycrawl.store.files.folder import Run
from raycrawl.summaries import Ending


class Audit:
    """Checks each ending of one run, by counting the URLs that the output shows as waiting.

    `take_tally` does the counting. `tally` keeps its result, or is None if the last ending needed no check.
    """

    def __init__(self, run: Run, take_tally: Callable[[], Tally]) -> None:
        self._run, self._take_tally = run, take_tally
        self.tally: Tally | None = None

    def is_complete(self, ending: Ending) -> bool:
        """Return False if the output shows work that the shards have missed. Raise if a rebuild did not find it."""
        before, self.tally = self.tally, None
        if self._run.only or self._run.limits_new_urls or ending not in ("finished", "max_pages"):
            return True
        job, tally = self._run.job, self._take_tally()
        self.tally = tally
        is_unchanged = before is not None and before.totals == tally.totals
        if tally.totals.pages < (job.limits.max_pages or math.inf):
            missed = tally.stranded
        else:
            # Pages may be left waiting now, but background requests may not, unless their origin was set aside.
            missed = tally.totals.background_waiting if job.has_background_requests else 0
            if is_unchanged and tally.hosts_set_aside:
                return True
        if missed and is_unchanged:
            raise CrawlError(f"{missed} URLs are waiting, and no shard takes them up; the same command tries again")
        return not missed
