"""Crawl orders. An order gives a waiting URL a rank: the lowest goes first, and ties go to the first found."""

import math
from collections.abc import Callable, Mapping

from raycrawl.config.job import Job
from raycrawl.config.plugins import load
from raycrawl.records.requests import Candidate, Request

Rank = tuple[float, ...]  # of at most three parts
Order = Callable[[Request], Rank]

ON_TOPIC = 0.2  # the relevance of a link that names the topic, or lies on a page about it
_USUAL_START = 1e-3  # for a URL that no link led to


def order_for(job: Job, earlier_ranks: Mapping[str, float]) -> Order:
    orders: dict[str, Order] = {
        "bfs": lambda request: (request.depth,),
        "dfs": lambda request: (-request.depth,),
        "opic": lambda request: (-request.cash,),
        "blend": lambda request: (-_blend(request) if request.depth else -math.inf,),
        "larger-sites": lambda request: (request.depth,),  # within a host; the frontier ranks the hosts
        "pagerank": lambda request: (
            -request.cash - earlier_ranks.get(request.url, 0.0) if request.depth else -math.inf,
        ),
        "focused": lambda request: (-relevance_of(request), -request.cash),
    }
    order = orders.get(job.order) or _own_order(load(job.order, "order", job.plugins.path))
    if job.limits.max_depth is None:
        return order
    # A page first reached by a long way round would have its links cut off too early, so depth leads.
    return lambda request: (request.depth, *order(request))


def revisits_first(order: Order) -> Order:
    """Among themselves they keep the order of their plan. Where one has moved to comes even before."""

    def rank(request: Request) -> Rank:
        if request.stored_version or request.hops:
            return (-math.inf, -1.0 if request.stored_version else -2.0)
        return (*order(request), 0.0)[:3]

    return rank


def _blend(request: Request) -> float:
    """Cash alone lingers in the parts of a web that are nearly done. This favours the URLs that several pages agree on,
    and that were first found on a page with few links, most of them new: the way into a part not yet seen.
    """
    if not request.fan_out:
        return request.cash * (request.inlinks or 1) ** 3 * _USUAL_START
    novelty = (request.new_origin_links + 0.5) / (request.origin_links + 0.5)
    return request.cash * ((request.inlinks or 1) * novelty) ** 3 / (request.fan_out * math.sqrt(request.fan_out))


def relevance_of(request: Request) -> float:
    return request.relevance if request.depth and not request.stored_version else 1.0


def _own_order(priority: Callable[[Candidate], float]) -> Order:
    def rank(request: Request) -> Rank:
        try:
            value = float(priority(Candidate(*request[:4], request.inlinks, request.relevance)))
        except Exception:  # it costs this URL its place, and no more
            return (math.inf,)
        return (math.inf if math.isnan(value) else -value,)

    return rank
