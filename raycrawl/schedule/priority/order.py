"""The crawl orders. An order gives each waiting URL a rank. The lowest goes first, and ties go to the first found.

Several orders use *cash*, as in the OPIC algorithm. A seed has one unit, and a fetched page divides its cash among the
URLs that it links to. So a URL's cash estimates its importance before it is fetched.

A rank depends only on the request, so a queue ranks a URL again whenever a link changes its scores. To add an order,
give it a name in `ORDERS` in config/values.py and a function in `order_for`. docs/orders.md compares the orders.
"""

import math
from collections.abc import Callable, Mapping

from raycrawl.config.job import Job
from raycrawl.config.plugins import load
from raycrawl.records.requests import Candidate, Request
from raycrawl.schedule.priority.waiting_url import Rank, WaitingUrl
from raycrawl.schedule.tables import Table

Order = Callable[[Request | WaitingUrl], Rank]

ON_TOPIC = 0.2  # A link has at least this relevance if it names the topic, or lies on a page about it.
_UNLINKED_FACTOR = 1e-3  # In `blend`, this stands in for novelty and fan-out if no link led to the URL.


def order_for(job: Job, earlier_ranks: Mapping[str, float] | Table[float]) -> Order:
    """The job's order. `earlier_ranks` gives the PageRank of URLs in the crawl that `pagerank.start` names."""
    orders: dict[str, Order] = {
        "bfs": lambda request: (request.depth,),
        "dfs": lambda request: (-request.depth,),
        "opic": lambda request: (-request.cash,),
        "blend": _blend,
        # This ranks only the URLs within a host. The frontier ranks the hosts by their sizes.
        "larger-sites": lambda request: (request.depth,),
        "pagerank": lambda request: (
            -request.cash - (earlier_ranks.get(request.url) or 0.0) if request.depth else -math.inf,
        ),
        "focused": lambda request: (-relevance_of(request), -request.cash),
    }
    order = orders.get(job.order) or _users_order(load(job.order, "order", job.plugins.path))
    if job.limits.max_depth is None:
        return order
    # Under a depth limit, shallow URLs go first. A page that was first reached by a long path would get too great a
    # depth, and its links would be cut off too early.
    return lambda request: (request.depth, *order(request))


def ranks_links_alike(job: Job) -> bool:
    """Whether the new links of one page to one origin all get one rank, whatever their URLs and their texts."""
    return job.order in ("bfs", "dfs", "opic", "blend", "larger-sites")


def revisits_first(order: Order) -> Order:
    """The order for a recrawl: the targets of redirects, then the revisits, and then new URLs by `order`.

    All revisits have the same rank, so they keep the order in which the plan listed them.
    """

    def rank(request: Request | WaitingUrl) -> Rank:
        if request.stored_version or request.hops:
            return (-math.inf, -1.0 if request.stored_version else -2.0)
        return (*order(request), 0.0)[:3]

    return rank


def _blend(request: Request | WaitingUrl) -> Rank:
    """The default order: seeds first, and then the highest score of cash * (inlinks * novelty) ** 3 / fan_out ** 1.5.

    Fan-out is the number of links on the page where the URL was first found. Novelty is the share of that page's links
    to the URL's origin that were new to the crawl.

    Cash alone keeps a crawl in those parts of a web that are nearly done. This score favours a URL that several pages
    link to, and that was first found on a page with few links, most of them new. Such a link tends to lead into a part
    that has not been seen yet.
    """
    if not request.depth:
        return (-math.inf,)
    inlinks, fan_out = request.inlinks or 1, request.fan_out
    if not fan_out:
        return (-request.cash * inlinks**3 * _UNLINKED_FACTOR,)
    novelty = (request.new_origin_links + 0.5) / (request.origin_links + 0.5)
    return (-request.cash * (inlinks * novelty) ** 3 / (fan_out * math.sqrt(fan_out)),)


def relevance_of(request: Request | WaitingUrl) -> float:
    """How near the URL is to the job's topic. Seeds and revisits always count as fully on the topic."""
    return request.relevance if request.depth and not request.stored_version else 1.0


def _users_order(priority: Callable[[Candidate], float]) -> Order:
    """Make an order from the user's function, whose highest value goes first."""

    def rank(request: Request | WaitingUrl) -> Rank:
        candidate = Candidate(request.url, request.depth, request.via, request.cash, request.inlinks, request.relevance)
        try:
            value = float(priority(candidate))
        except Exception:  # An error in the user's function sends this URL to the end, and does not stop the crawl.
            return (math.inf,)
        return (math.inf if math.isnan(value) else -value,)

    return rank
