"""How a crawl stands: from its heartbeat while it runs, and otherwise from its output."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

from raycrawl.analysis.report.freshness import freshness_of
from raycrawl.completeness import LeftOut
from raycrawl.store.files.claim import live_news
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.history import History
from raycrawl.store.query.journal import Journal
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.summaries import Bottleneck, Ending, Freshness, HostLine

State = Literal["starting", "running", "paused", "ended", "died"]


class Status(NamedTuple):
    state: State
    ended: Ending | None
    pages: int
    waiting: int
    rate: float | None
    limited_by: Bottleneck | None
    busiest: list[HostLine]
    failing: list[HostLine]
    paused: bool
    blocked: list[str]
    settings: Mapping[str, float]
    delays: Mapping[str, float]
    round: int
    freshness: float | None = None
    age: float | None = None
    coverage: float | None = None
    failed: int | None = None  # This and `left_out` are known only once the run is over.
    left_out: Sequence[LeftOut] = ()


def status_of(folder: Folder) -> Status:
    folder.require_crawl()
    news, overrides = live_news(folder), CommandLog(folder).overrides
    blocked = sorted(overrides.blocked)
    status = partial(
        Status, paused=overrides.paused, blocked=blocked, settings=overrides.settings, delays=overrides.delays
    )
    if news and (progress := news.get("progress")):
        state: State = "paused" if overrides.paused else "running"
        busiest, failing = ([HostLine(*host) for host in progress[kind]] for kind in ("busiest", "failing"))
        rate, limited_by = round(progress["rate"], 1), progress["limited_by"]
        pages, waiting, estimate = progress["pages"], progress["waiting"], news.get("freshness")
        running = status(state, None, pages, waiting, rate, limited_by, busiest, failing, round=news.get("round", 0))
        return running._replace(**Freshness(*estimate)._asdict()) if estimate else running
    journal = Journal(folder, is_fixed=True)
    totals, ending = journal.totals(), None if news is not None else journal.last_ending()
    state = "starting" if news is not None else "ended" if ending else "died"
    busiest, failing = journal.notable_hosts()
    history = History(folder, is_fixed=True)
    if ending and history.is_recrawling():
        ending = "hosts_set_aside" if ending == "finished" and journal.set_aside() else ending
    elif ending:
        ending = totals.verdict_on(ending)
    still = status(
        state, ending, totals.pages, totals.waiting, None, None, busiest, failing, round=history.last_round()
    )
    still = still._replace(failed=sum(totals.failed.values()), left_out=journal.left_out(totals))
    missing = totals.waiting + sum(totals.left_out.values())
    estimate = freshness_of(history, missing / max(totals.fetched + sum(totals.failed.values()), 1))
    return still._replace(**estimate._asdict()) if estimate else still
