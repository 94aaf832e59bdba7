"""How a crawl stands. That is read from its heartbeat while it runs, and otherwise from its output."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from raycrawl.analysis.report.freshness import freshness_of
from raycrawl.completeness import LeftOut
from raycrawl.config.commands import Overrides
from raycrawl.store.files.claim import live_progress
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.history import History
from raycrawl.store.query.summary import SummaryReader
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.summaries import Bottleneck, Ending, Freshness, HostLine

State = Literal["starting", "running", "paused", "ended", "died"]

_MOST_RENDER_ERRORS = 5


class Status(NamedTuple):
    """The JSON of `raycrawl status`. docs/commands.md describes the fields."""

    state: State  # A crawl has died if it has no heartbeat, and its last run did not record how it ended.
    ended: Ending | None
    pages: int
    waiting: int
    rate: float | None  # This and `limited_by` are known only while the crawl runs.
    limited_by: Bottleneck | None
    busiest: list[HostLine]
    failing: list[HostLine]
    paused: bool  # This and the next three fields are what the operator's commands add up to.
    blocked: list[str]
    settings: Mapping[str, float]
    delays: Mapping[str, float]
    round: int  # This is 0 until the crawl has been recrawled.
    freshness: float | None = None
    age: float | None = None
    coverage: float | None = None
    failed: int | None = None  # This and the fields below it are known only once the run is over.
    left_out: Sequence[LeftOut] = ()
    rendered: int | None = None
    render_errors: Mapping[str, int] = {}


def status_of(folder: Folder) -> Status:
    folder.require_crawl()
    heartbeat, overrides = live_progress(folder), CommandLog(folder).overrides
    if heartbeat and heartbeat.get("progress"):
        return _from_heartbeat(heartbeat, overrides)
    # A run that has a heartbeat but no progress yet is still starting.
    return _from_output(folder, overrides, is_starting=heartbeat is not None)


def _from_heartbeat(heartbeat: Mapping[str, Any], overrides: Overrides) -> Status:
    """The heartbeat is JSON, so it holds each `HostLine` and the `Freshness` as a list."""
    progress, estimate = heartbeat["progress"], heartbeat.get("freshness")
    return Status(
        state="paused" if overrides.paused else "running",
        ended=None,
        pages=progress["pages"],
        waiting=progress["waiting"],
        rate=round(progress["rate"], 1),
        limited_by=progress["limited_by"],
        busiest=_crawled(HostLine(*host) for host in progress["busiest"]),
        failing=[HostLine(*host) for host in progress["failing"]],
        round=heartbeat.get("round", 0),
        **_override_fields(overrides),
        **(Freshness(*estimate)._asdict() if estimate else {}),
    )


def _from_output(folder: Folder, overrides: Overrides, *, is_starting: bool) -> Status:
    reader = SummaryReader(folder, is_fixed=True)
    totals, ending = reader.totals(), None if is_starting else reader.last_ending()
    state: State = "starting" if is_starting else "ended" if ending else "died"
    busiest, failing = reader.notable_hosts()
    history = History(folder, is_fixed=True)
    if ending and history.is_recrawling():
        ending = "hosts_set_aside" if ending == "finished" and reader.set_aside() else ending
    elif ending:
        ending = totals.verdict_on(ending)
    failed = sum(totals.failed.values())
    missing = totals.waiting + sum(totals.left_out.values())
    estimate = freshness_of(history, missing / max(totals.fetched + failed, 1))
    rendering = reader.rendering(_MOST_RENDER_ERRORS)
    return Status(
        state=state,
        ended=ending,
        pages=totals.pages,
        waiting=totals.waiting,
        rate=None,
        limited_by=None,
        busiest=_crawled(busiest),
        failing=failing,
        round=history.last_round(),
        failed=failed,
        left_out=reader.left_out(totals),
        rendered=rendering.rendered,
        render_errors=rendering.errors,
        **_override_fields(overrides),
        **(estimate._asdict() if estimate else {}),
    )


def _crawled(hosts: Iterable[HostLine]) -> list[HostLine]:
    """Leave out the hosts that have no page and no waiting URL, such as those that only got link checks."""
    return [host for host in hosts if host.pages or host.waiting]


def _override_fields(overrides: Overrides) -> dict[str, Any]:
    return {
        "paused": overrides.paused,
        "blocked": sorted(overrides.blocked),
        "settings": overrides.settings,
        "delays": overrides.delays,
    }
