"""Decides which of a shard's pages are *frontier probes*, which are drawn at random and not by the crawl order.

The pages that an order has fetched are a biased sample of those that wait. A probe is a fair one, so the forecasts of
`raycrawl coverage` can measure what the waiting pages will bring. A probe is an ordinary page in every other way. It is
drawn from the origin whose turn it is, so it changes neither the order of hosts nor their budgets.
"""

from random import Random

from raycrawl.config.job import Job
from raycrawl.records.requests import Request
from raycrawl.schedule.queues.url_queue import UrlQueue

_FIRST_PAGES = 100  # A shard's first pages keep to the order, since the order matters most for them.
_LEAST_GAP = 25  # At most one page in this many is a probe.
# In a large crawl the gap is the pages so far divided by this. A thousand recent probes are enough for a forecast, and
# a probe that is drawn from disk takes milliseconds.
_PROBES_WANTED = 1000


class FrontierProbes:
    """Takes a shard's pages from their queues. The caller reports each one that it leases to `count`."""

    def __init__(self, job: Job, *, is_recrawl: bool) -> None:
        self._is_enabled = job.probes_frontier and not is_recrawl
        # No probe goes ahead of a seed. Under a depth limit, probes wait for the last depth: an earlier one could give
        # the URLs that it links to too great a depth, and so cut off their links.
        self._least_depth = job.limits.max_depth or 1
        self._random = Random(0)  # A fixed seed lets a simulation be repeated.
        self._pages_since_probe = 0

    def next_page(self, queue: UrlQueue, shards_pages: int) -> Request:
        """Remove the queue's best page, or a random one if a probe is due."""
        gap = max(_LEAST_GAP, shards_pages // _PROBES_WANTED)
        is_due = self._is_enabled and self._pages_since_probe + 1 >= gap and shards_pages >= _FIRST_PAGES
        if is_due and queue.peek().depth >= self._least_depth:
            waiting = len(queue)
            return queue.pop_random(self._random)._replace(drawn_from=waiting)
        request = queue.pop()
        # A probe that was queued again has now waited for its turn, so it is no longer a probe.
        return request._replace(drawn_from=None) if request.drawn_from else request

    def count(self, request: Request) -> None:
        self._pages_since_probe = 0 if request.drawn_from else self._pages_since_probe + 1
