"""The values that tell a user about a run: `Progress` while it lasts, and a summary when it ends."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from raycrawl.completeness import LeftOut

Ending = Literal[
    "finished", "hosts_set_aside", "max_pages", "max_time", "max_bytes", "min_yield", "budget", "interrupted", "stopped"
]
Bottleneck = Literal[
    "politeness", "servers", "cpu", "dns", "network", "storage", "frontier", "recovery", "pause", "bandwidth"
]


class HostLine(NamedTuple):
    """One host in a list of the busiest hosts, or of those that fail most."""

    host: str
    pages: int
    waiting: int
    errors: int
    problem: str | None


NOTABLE_HOSTS = 5


def notable(hosts: Sequence[HostLine]) -> tuple[list[HostLine], list[HostLine]]:
    """Return the few hosts that have the most URLs, and the few that have the most errors."""
    busiest = heapq.nlargest(NOTABLE_HOSTS, hosts, lambda host: host.pages + host.waiting)
    return busiest, heapq.nlargest(NOTABLE_HOSTS, (host for host in hosts if host.problem), lambda host: host.errors)


class Freshness(NamedTuple):
    """Estimates of how well the stored pages match the live web."""

    freshness: float
    age: float  # This is in seconds.
    coverage: float


class Progress(NamedTuple):
    """The state of a running crawl. `pages` counts the pages of all runs, and the other figures are this run's."""

    seconds: float
    pages: int
    rate: float  # This many pages were fetched each second, over the last few seconds.
    errors: int
    waiting: int
    largest_host: str | None  # This host needs the longest time for its waiting URLs.
    largest_host_seconds: float
    outage: str | None  # This is "network" or "resolver" while the crawler's own one seems to be down.
    limited_by: Bottleneck
    busiest: list[HostLine]
    failing: list[HostLine]


class Summary(NamedTuple):
    """How a run ended, and what the whole crawl now holds."""

    out: str
    ended: Ending
    seconds: float
    pages: int
    new_pages: int  # This many of the pages were fetched by this run.
    fetched: int
    failed: dict[str, int]  # This counts the failed URLs by their reason, as `skipped` counts the skipped ones.
    skipped: dict[str, int]
    waiting: int
    hosts_set_aside: int
    problems: list[str]
    plugin_errors: int = 0
    left_out: Sequence[LeftOut] = ()
    scope_changes: Sequence[str] = ()
    links_checked: int = 0  # This and `broken_links` are 0 unless the job has `check_links`.
    broken_links: int = 0  # This counts the rows of the view `broken_links`.
    rendered: int = 0  # This many of the pages were rendered.
    render_errors: Mapping[str, int] = {}  # This counts the pages that need rendering, for the commonest causes.
    items: Mapping[str, int] = {}  # This counts the rows of each view `items.NAME`, by its name.
    unconverted: Mapping[str, int] = {}  # This counts the values that did not convert, by the job key of their field.
    never_matched: Sequence[str] = ()  # These are the job keys of the fields and items that no current page has.
    stored_as_other_type: Mapping[str, int] = {}  # This counts the values that are null since their type was changed.
    json_not_kept: int = 0  # This many of the pages are JSON whose body was dropped, since the job does not read it.
    bodies_not_kept: Mapping[str, int] = {}  # This counts the pages whose bodies were dropped, by content type.


class RecrawlSummary(NamedTuple):
    """How a recrawl ended, and what it found. The counts cover its rounds, with all the runs of each round."""

    out: str
    ended: Ending
    seconds: float
    round: int
    requests: int
    unchanged: int
    failed: int
    created: int
    updated: int
    deleted: int
    pages: int
    waiting: int
    hosts_set_aside: int
    problems: list[str]
    plugin_errors: int = 0
    left_out: Sequence[LeftOut] = ()
    rendered: int = 0
    render_errors: Mapping[str, int] = {}
    items: Mapping[str, int] = {}
    unconverted: Mapping[str, int] = {}
    never_matched: Sequence[str] = ()
    stored_as_other_type: Mapping[str, int] = {}
    json_not_kept: int = 0
    bodies_not_kept: Mapping[str, int] = {}


class ExtractSummary(NamedTuple):
    """The result of `raycrawl extract`.

    The counts up to `without_body` are of stored versions of pages, not of URLs. The later ones cover current pages.
    """

    out: str
    seconds: float
    pages: int
    without_body: int
    plugin_errors: int
    problems: list[str]
    items: Mapping[str, int] = {}
    unconverted: Mapping[str, int] = {}
    never_matched: Sequence[str] = ()
    stored_as_other_type: Mapping[str, int] = {}
    json_not_kept: int = 0
    bodies_not_kept: Mapping[str, int] = {}
