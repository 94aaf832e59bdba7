"""The driver: it starts the actors, keeps tasks running, and ends the run. No page passes through it."""

import time
from collections.abc import Callable

import ray
from ray.exceptions import RayError, RayTaskError

from raycrawl.cluster.fleet import Fleet, cpus_by_node
from raycrawl.cluster.messages import ShardStatus
from raycrawl.cluster.shards import Shards
from raycrawl.errors import CrawlError
from raycrawl.records import Ending, Progress
from raycrawl.schedule.allowance import next_caps
from raycrawl.store.folder import Run
from raycrawl.store.journal import Journal

_TICK = 0.2
_QUICK_TICK = 0.03
_CPUS_PER_SHARD = 8
_STOP_PATIENCE = 30.0


class Driver:
    def __init__(
        self, run: Run, home: str | None, on_progress: Callable[[Progress], None], is_interrupted: Callable[[], bool]
    ) -> None:
        self._run, self._limits = run, run.job.limits
        self._on_progress, self._is_interrupted = on_progress, is_interrupted
        count = run.job.shards or max(sum(cpus_by_node().values()) // _CPUS_PER_SHARD, 1)
        self._shards = Shards(run, count, home)
        self._fleet = Fleet(run, self._shards, home)
        self._started = time.monotonic()
        self.seconds = 0.0  # spent crawling, start-up aside

    def crawl(self, journal: Journal, seconds_left: float) -> Ending:
        try:
            self._fleet.top_up(set())  # they start up while the shards do
            self._shards.load(journal, self._is_interrupted)
            self._started = time.monotonic()
            ending = self._watch(seconds_left)
            self._wind_down()
        except RayError as error:
            if isinstance(error, RayTaskError) and isinstance(error.cause, CrawlError):
                raise error.cause from None
            cause = str(error).strip().splitlines()[-1]
            raise CrawlError(f"a Ray process failed ({cause}); the same command resumes the crawl") from error
        finally:
            self._fleet.cancel()
            self._shards.kill()
        return ending

    def _watch(self, seconds_left: float) -> Ending:
        limit = self._limits.max_pages
        caps: list[int] | list[None] = [None if limit is None else 0] * len(self._shards.actors)  # type: ignore[assignment]
        idle_at: list[int] | None = None
        while not self._is_interrupted():
            statuses: list[ShardStatus] = ray.get(
                [shard.status.remote(cap) for shard, cap in zip(self._shards.actors, caps, strict=True)]
            )
            self.seconds = time.monotonic() - self._started
            self._on_progress(_progress(statuses, self.seconds))
            # The shards answer at different moments, so only two idle rounds with nothing between them are proof.
            activity = [status.activity for status in statuses] if all(s.is_idle for s in statuses) else None
            if activity is not None and activity == idle_at:
                return "finished"
            idle_at = activity
            if limit is not None and sum(status.pages for status in statuses) >= limit:
                return "max_pages"
            if self.seconds >= seconds_left:
                return "max_time"
            is_short = False
            if limit is not None:
                caps = next_caps(limit, [status.claim for status in statuses])
                is_short = any(
                    s.claim.need == 2 and s.claim.used == s.claim.cap < cap
                    for s, cap in zip(statuses, caps, strict=True)
                )
            self._fleet.top_up(set().union(*(status.draining for status in statuses)))
            self._fleet.wait(_QUICK_TICK if idle_at or is_short else min(_TICK, seconds_left - self.seconds))
        return "interrupted"

    def _wind_down(self) -> None:
        self._shards.call("stop")
        deadline = time.monotonic() + _STOP_PATIENCE
        while self._fleet and time.monotonic() < deadline:
            self._fleet.wait(_TICK)
        self._shards.call("flush")


def _progress(statuses: list[ShardStatus], seconds: float) -> Progress:
    largest_seconds, largest = max((status.largest_host for status in statuses), key=lambda host: host[0])
    return Progress(
        seconds=seconds,
        pages=sum(status.pages for status in statuses),
        requests=sum(status.tally["requests"] for status in statuses),
        errors=sum(status.tally["errors"] for status in statuses),
        waiting=sum(status.waiting for status in statuses),
        largest_host=largest,
        largest_host_seconds=largest_seconds,
        outage=next((status.outage for status in statuses if status.outage), None),
    )
