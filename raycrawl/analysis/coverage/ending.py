"""Whether a crawl's end is in sight, from its forecasts, its limits and its sitemaps.

A forecast that empties the frontier is not enough to name a total. A crawl can find almost nothing for most of its
length, and then one waiting page leads to the rest of the web. So a total also needs evidence that there is no such
page, or a limit that would make it harmless. docs/coverage.md lists the kinds of evidence.
"""

import math
from typing import NamedTuple

import numpy as np

from raycrawl.analysis.coverage.forecast import MULTIPLES, Forecast
from raycrawl.analysis.coverage.growth import Growth
from raycrawl.analysis.coverage.horizon import NEVER, WIDEST_TOTAL, DepthLimit, Frontier, HostCap, Range, total_of
from raycrawl.store.query.reader import Record
from raycrawl.store.query.snapshot import Snapshot

# Discovery is slowing if the crawl's last quarter found fewer new URLs than this share of what its second quarter
# found.
_SLOWING_RATIO = 0.8
# A site is closed if the crawl's latest half found at most the first share of its URLs, and at most the second share of
# the waiting URLs have only one link to them.
_CLOSED_GROWTH, _CLOSED_LINKED_ONCE = 0.003, 0.25
# Chao1 has proved itself if its total moved by at most the first share while the URLs seen grew by the second.
_STEADY_DRIFT, _STEADY_GROWTH = 0.02, 0.1
_LEAST_SAMPLED = 0.95  # Sitemaps speak for the crawl if their hosts have this share of its waiting URLs.
_ORPHANS = 0.25  # The low end of their estimate allows that no page links to this share of the listed URLs.


class CrawlEnd(NamedTuple):
    """Where a crawl ends."""

    urls: Forecast  # This is the forecast of URLs, corrected by the sitemaps.
    multiples: Range
    is_in_sight: bool  # The end is certain enough for a total to be named.
    is_slowing: bool


def find_ending(snapshot: Snapshot, counts: Record, growths: dict[str, Growth], ahead: dict[str, Forecast]) -> CrawlEnd:
    """`counts` is the row of the view `_url_counts`, and `ahead` has the forecast of each level."""
    limits, urls = snapshot.settings.get("limits", {}), ahead["urls"]
    frontier = Frontier(counts["waiting"], counts["finished"], counts["admitted"])
    has_all_sitemaps = not counts["sitemaps_waiting"]
    is_slowing = has_all_sitemaps and _is_slowing(growths["urls"])
    is_bounded = has_all_sitemaps and _is_closed(growths["urls"], counts)
    if has_all_sitemaps and (unseen := _unseen_by_sitemaps(snapshot, growths["hosts"], counts)):
        urls = _with_total(urls, unseen, frontier)
        # Listed URLs that nothing links to inflate the estimate, but this way they cannot double the total.
        is_bounded, is_slowing = unseen.estimate <= urls.estimate[0], True
    hosts_full = NEVER
    if cap := limits.get("max_pages_per_host"):
        (left,) = snapshot.records("select sum(room) as room, sum(backlog) as backlog from _backlogs(?::bigint)", cap)
        frontier = frontier._replace(waiting=left["backlog"])
        hosts_full = HostCap(cap, left["room"], counts["pages"]).ends(ahead["hosts"])
    frontier_empty = frontier.ends(urls)
    if not is_slowing:
        # A chain of pages that each link to the next keeps a tiny frontier for ever. The smallest error in the
        # forecast would empty it, so the latest of the ends is taken as the estimate.
        frontier_empty = frontier_empty._replace(estimate=frontier_empty.high)
    if (max_depth := limits.get("max_depth")) is not None:
        waiting = {row["depth"]: row["urls"] for row in snapshot.records("from _waiting_by_depth")}
        limit = DepthLimit(max_depth, waiting, counts["finished"], counts["admitted_within_limits"])
        frontier_empty = limit.ends(urls)
        is_bounded = is_bounded or (has_all_sitemaps and limit.is_decisive(urls))
    ends = Range(*map(min, frontier_empty, hosts_full))
    is_bounded = is_bounded or hosts_full.high <= WIDEST_TOTAL * ends.estimate < math.inf
    is_in_sight = is_bounded and ends.high <= WIDEST_TOTAL * ends.estimate and total_of(urls, ends) is not None
    return CrawlEnd(urls, ends, is_in_sight, is_slowing)


def _is_slowing(urls: Growth) -> bool:
    _, second, _, last = np.diff([urls.at(urls.pages[-1] * quarter / 4) for quarter in range(5)])
    return bool(last < _SLOWING_RATIO * second or not last)


def _is_closed(urls: Growth, counts: Record) -> bool:
    """Whether the links alone show that the waiting pages lead nowhere new."""
    pages, seen = counts["pages"], urls.seen[-1]
    found_lately = seen - urls.at(pages / 2)
    is_well_linked = counts["waiting_linked_once"] <= _CLOSED_LINKED_ONCE * counts["waiting"]
    totals = [urls.at(share * pages) + urls.unseen(share * pages) for share in (0.5, 0.75, 1)]
    return bool(
        (found_lately <= _CLOSED_GROWTH * seen and is_well_linked)
        or (found_lately == 0 and counts["unsampled_pages"] == 0)
        or (found_lately >= _STEADY_GROWTH * seen and max(totals) <= (1 + _STEADY_DRIFT) * min(totals))
    )


def _unseen_by_sitemaps(snapshot: Snapshot, hosts: Growth, counts: Record) -> Range | None:
    """Return the URLs that are still unseen by capture and recapture, or None if sitemaps are no fair sample."""
    sample = snapshot.record("from _sitemap_sample")
    has_new_hosts = hosts.seen[-1] > hosts.at(counts["pages"] / 2)
    if has_new_hosts or not sample["listed"] or sample["waiting"] < _LEAST_SAMPLED * counts["waiting"]:
        return None
    spread = math.exp(1.645 * math.sqrt(1 / sample["listed"] + 1 / (sample["unlisted"] + 1)))
    # The high end is free of the caps on `unseen`. And if links have found no unlisted URL, the next may yet be one.
    most = sample["uncapped"] + sample["unlinked"] / sample["listed"]
    return Range(sample["unseen"], (1 - _ORPHANS) * sample["unseen"] / spread, most * spread)


def _with_total(urls: Forecast, unseen: Range, frontier: Frontier) -> Forecast:
    """Make each path end with its number of unseen URLs. Until then it must keep at least one URL waiting."""
    least = (frontier.finished * (MULTIPLES - 1) - frontier.waiting + 1) / max(frontier.admitted, 1e-9)
    seen = urls.estimate[0]
    # On the low path, each further URL is harder to find as fewer are left.
    slowest = -unseen.low * np.expm1((seen - urls.low) / max(unseen.low, 1e-9))
    gains = urls.estimate - seen, slowest, urls.high - seen
    estimate, low, high = (
        seen + np.minimum(np.maximum(gain, least), more) for gain, more in zip(gains, unseen, strict=True)
    )
    return urls._replace(estimate=estimate, low=low, high=high)
