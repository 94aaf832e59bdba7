"""What a crawl has shown so far: each level's growth curve, and what the frontier probes found."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from raycrawl.store.query.reader import Record
from raycrawl.store.query.snapshot import Snapshot

Series = NDArray[np.float64]

LEVELS = ("urls", "hosts", "domains")

_NOTCHES_PER_DOUBLING = 64  # This must agree with `_notch` in sql/coverage.sql.


class ProbeFinds(NamedTuple):
    """The frontier probes, and the URLs to which they were the first to link.

    Each row of `finds` has the index of a probe, a number of such URLs, and the size of the crawl when something else
    linked to those too. That size is infinite if nothing has. The last two series belong to `Growth.pages`.
    """

    steps: Series  # The crawl had this many pages once each probe was fetched. They are in order.
    finds: NDArray[np.float64]
    linked: Series  # This counts the URLs that were first seen in a link or a redirect, and not in a list.
    damped: Series  # This is the sum, over the pages, of the square root of each page's new URLs.

    def exclusive(self, pages: float) -> Series:
        """For each probe up to that size of the crawl, return how many URLs had been linked to by it alone."""
        probes, urls, _ = self.finds[self.finds[:, 2] > pages].T
        return np.bincount(probes.astype(int), urls, len(self.steps))[self.steps <= pages].astype(float)


class Growth(NamedTuple):
    """One level's running totals. Each series has a value for each of the crawl's sizes in `pages`."""

    pages: Series
    seen: Series
    once: Series  # These nodes have been seen exactly once, and those of `twice` exactly twice.
    twice: Series
    # Only the level of URLs has the last two.
    finished: Series | None = None  # This counts the URLs that were fetched or have failed.
    probes: ProbeFinds | None = None

    def at(self, pages: float, series: Series | None = None) -> float:
        """Return the value of `series`, or else of `seen`, when the crawl had this many pages."""
        return float(np.interp(pages, self.pages, self.seen if series is None else series))

    def unseen(self, pages: float) -> float:
        """Return the Chao1 estimate of the nodes that had not been seen when the crawl had this many pages."""
        return self.at(pages, self.once) ** 2 / (2 * self.at(pages, self.twice) + 1)


def read_growths(snapshot: Snapshot, pages: int) -> dict[str, Growth]:
    """Return the curve of each level, from the views of sql/coverage.sql."""
    changes, growths = snapshot.records("from _growth"), {}
    for level in LEVELS:
        steps, seen, once, twice, finished, linked, damped = _running_totals(changes, level, pages)
        growths[level] = Growth(steps, seen, once, twice)
        if level == "urls":
            probes = ProbeFinds(*_probes_and_finds(snapshot, pages), linked, damped)
            growths[level] = growths[level]._replace(finished=finished, probes=probes)
    return growths


def _running_totals(changes: list[Record], level: str, pages: int) -> list[Series]:
    """Add up the changes at each notch. The first series that is returned has the sizes of the crawl."""
    columns = "seen", "once", "twice", "finished", "linked", "damped"
    notches = np.arange(-1, math.ceil(_NOTCHES_PER_DOUBLING * math.log2(max(pages, 1))) + 2)
    steps = _last_steps(notches, pages)
    table = np.zeros((len(columns), len(notches)))
    for row in changes:
        if row["level"] == level:
            table[:, row["notch"] + 1] = [row[column] for column in columns]
    # Early in a crawl several notches fall on the same number of pages. Only the last of those is kept.
    is_last = np.append(steps[1:] > steps[:-1], True)
    return [steps[is_last], *table.cumsum(1)[:, is_last]]


def _probes_and_finds(snapshot: Snapshot, pages: int) -> tuple[Series, NDArray[np.float64]]:
    steps = np.array([row["step"] for row in snapshot.records("from _probe_steps order by step")], float)
    rows = [(row["step"], row["urls"], row["notch"]) for row in snapshot.records("from _probe_finds")]
    found_at, urls, notches = np.array(rows, float).reshape(-1, 3).T
    seen_again_at = np.where(np.isnan(notches), math.inf, _last_steps(notches, pages))
    return steps, np.column_stack([steps.searchsorted(found_at), urls, seen_again_at])


def _last_steps(notches: NDArray[np.number], pages: int) -> Series:
    return np.array(np.minimum(np.floor(2 ** (notches / _NOTCHES_PER_DOUBLING)), pages), float)
