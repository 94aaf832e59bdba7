"""What the opening needs to know beyond the figures of coverage: how the last run ended, and examples of each loss."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from raycrawl.store.files.claim import live_progress
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.history import RoundCounts
from raycrawl.store.query.reader import Record
from raycrawl.store.query.snapshot import Snapshot
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.summaries import Ending

Activity = Literal["running", "starting", "idle"]


class Example(NamedTuple):
    name: str  # This is a URL or an origin.
    detail: str | None


class Group(NamedTuple):
    """The URLs or origins that were lost for one cause. `status` is given only if the cause is `http_error`."""

    cause: str
    status: int | None
    size: int
    examples: Sequence[Example]


class Facts(NamedTuple):
    """How a crawl stands. Each list of groups has the largest group first."""

    folder: str
    coverage: Record  # This is the result of `Coverage.describe`.
    settings: Mapping[str, Any]
    is_running: bool
    is_paused: bool
    lacks_seeds: bool
    ending: Ending | None  # This is None if the latest run has not recorded its end.
    crawl_ending: Ending | None  # This is the last recorded end of a run that was no recrawl.
    recrawl: Record | None  # If the latest run was a recrawl, this has its `mode` and its `budget`.
    last_round: RoundCounts | None
    seconds: float  # This and `bytes` are what the crawl has used of its limits.
    bytes: int
    hosts: int  # This many hosts gave a page.
    sitemaps_waiting: int
    checks_waiting: int
    failed: Sequence[Group]
    left_out: Sequence[Group]  # These are the left-out URLs that neither failed nor wait on an origin.
    skipped: Sequence[Group]  # These do not keep the crawl from being complete.
    set_aside: Sequence[Group]
    failed_revisits: Group | None
    failed_checks: Group | None
    pages_with_errors: Group | None

    @property
    def is_list(self) -> bool:
        return bool(self.setting("scope.mode") == "list")

    @property
    def has_work_waiting(self) -> bool:
        """Whether another run would make requests, apart from those for pages on origins that were set aside."""
        return bool(self.coverage["waiting"] or self.sitemaps_waiting or self.checks_waiting or self.lacks_seeds)

    @property
    def is_round_unfinished(self) -> bool:
        return self.recrawl is not None and self.ending not in ("finished", "hosts_set_aside", "budget")

    @property
    def limit_reached(self) -> str | None:
        """The name of the limit that would stop another run at once, such as `max_pages`."""
        if self.coverage["pages"] >= (self.setting("limits.max_pages") or float("inf")):
            return "max_pages"
        is_still_set = self.crawl_ending and self.setting(f"limits.{self.crawl_ending}")
        return self.crawl_ending if is_still_set and (self.ending or self.recrawl) else None

    def setting(self, key: str) -> Any:
        """Return the value of a job key such as `limits.max_pages`, or None if an older folder does not store it."""
        section, name = key.split(".")
        return self.settings.get(section, {}).get(name)


def activity_of(folder: Folder) -> Activity:
    """Call this before taking a snapshot. Otherwise a run that ends in between would seem to have been killed."""
    folder.require_crawl()
    heartbeat = live_progress(folder)
    if heartbeat is None:
        return "idle"
    return "running" if heartbeat.get("progress") else "starting"


def facts_of(snapshot: Snapshot, coverage: Record, activity: Activity) -> Facts:
    """`coverage` must have been worked out from this snapshot, since its tables are used here."""
    snapshot.define(files(__package__) / "sql/facts.sql")
    standing = snapshot.record("from _standing")
    lost, last_round = snapshot.records("from _lost_urls"), snapshot.last_round()
    failed, left_out, skipped = (
        [_group(row) for row in lost if row["fate"] == fate] for fate in ("failed", "left_out", "skipped")
    )
    return Facts(
        folder=snapshot.name,
        coverage=coverage,
        settings=snapshot.settings,
        # Other commands, such as `extract`, also have a heartbeat without progress. They begin no run.
        is_running=activity == "running" or (activity == "starting" and standing["ending"] is None),
        is_paused=CommandLog(snapshot.folder).overrides.paused,
        lacks_seeds=snapshot.lacks_seeds,
        last_round=snapshot.round_counts(last_round)[0] if last_round else None,
        failed=failed,
        left_out=left_out,
        skipped=skipped,
        set_aside=[_group(row) for row in snapshot.records("from _lost_origins")],
        failed_revisits=_only_group(snapshot, "_failed_revisits"),
        failed_checks=_only_group(snapshot, "_failed_checks"),
        pages_with_errors=_only_group(snapshot, "_pages_with_errors"),
        **standing,
    )


def _only_group(snapshot: Snapshot, view: str) -> Group | None:
    return next(map(_group, snapshot.records(f"from {view}")), None)


def _group(row: Record) -> Group:
    return Group(row["cause"], row["http_status"], row["count"], [Example(**each) for each in row["examples"]])
