"""Crawl orders. An order gives a waiting URL a rank: the lowest goes first, and ties go to the first found."""

from collections.abc import Callable

from raycrawl.job import Job
from raycrawl.records import Target

Rank = tuple[float, ...]
Order = Callable[[Target], Rank]

_ORDERS: dict[str, Order] = {
    "bfs": lambda target: (target.depth,),
    "opic": lambda target: (-target.cash,),
}


def order_for(job: Job) -> Order:
    order = _ORDERS[job.order]
    if job.limits.max_depth is None:
        return order
    # A page first reached by a long way round would have its links cut off too early, so depth leads.
    return lambda target: (target.depth, *order(target))
