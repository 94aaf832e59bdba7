"""How a crawl stands: from its heartbeat while it runs, and otherwise from its output."""

from collections.abc import Mapping
from functools import partial
from typing import Literal, NamedTuple

from raycrawl.records import Bottleneck, Ending, HostLine
from raycrawl.store.claim import live_news
from raycrawl.store.folder import Folder
from raycrawl.store.journal import Journal
from raycrawl.store.orders import OrderBook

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


def status_of(folder: Folder) -> Status:
    folder.require_crawl()
    news, steering = live_news(folder), OrderBook(folder).steering
    blocked = sorted(steering.blocked)
    status = partial(
        Status, paused=steering.paused, blocked=blocked, settings=steering.settings, delays=steering.delays
    )
    if progress := (news or {}).get("progress"):
        state: State = "paused" if steering.paused else "running"
        busiest, failing = ([HostLine(*host) for host in progress[kind]] for kind in ("busiest", "failing"))
        rate, limited_by = round(progress["rate"], 1), progress["limited_by"]
        return status(state, None, progress["pages"], progress["waiting"], rate, limited_by, busiest, failing)
    journal = Journal(folder)
    totals, ending = journal.totals(), None if news is not None else journal.last_ending()
    state = "starting" if news is not None else "ended" if ending else "died"
    busiest, failing = journal.notable_hosts()
    return status(
        state, ending and totals.verdict_on(ending), totals.pages, totals.waiting, None, None, busiest, failing
    )
