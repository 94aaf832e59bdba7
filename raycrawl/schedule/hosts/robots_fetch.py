"""Getting an origin's robots.txt, by RFC 9309 §2.3.1. Each redirect is a request like any other, on its own host."""

from typing import NamedTuple

from raycrawl.records.fetches import Result, RobotsRules
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request

ROBOTS_LIFETIME = 24 * 3600.0  # RFC 9309 §2.4 allows the rules to be kept for a day.
_MAX_HOPS = 10  # RFC 9309 §2.3.1.2 asks for at least five.
_SITEMAP_CASH = 0.01  # A site gives itself this cash, so it must not outweigh links from others.


class RobotsAnswer(NamedTuple):
    rules: RobotsRules | None  # None means that it could not be read, which forbids everything for now.
    result: Result

    @property
    def state(self) -> str:
        if self.rules is None:
            return "unreachable"
        return "absent" if self.result.rules is None else "filler" if self.rules.is_html_page else "present"


def robots_request(origin: str) -> Request:
    return Request(f"{origin}/robots.txt", via=origin, kind=Kind.ROBOTS)


def sitemap_requests(origin: str, rules: RobotsRules) -> list[Request]:
    """The sitemaps that robots.txt names, and the one in the usual place."""
    urls = dict.fromkeys([*rules.sitemaps, f"{origin}/sitemap.xml"])
    return [Request(url, 1, origin, _SITEMAP_CASH, kind=Kind.SITEMAP) for url in urls]


def next_step(request: Request, result: Result) -> Request | RobotsAnswer:
    """The request that follows a redirect, or else the answer."""
    if result.rules is not None:
        return RobotsAnswer(result.rules, result._replace(error=None))
    if result.outcome is Outcome.REDIRECT and result.location and request.hops < _MAX_HOPS:
        return request._replace(url=result.location, hops=request.hops + 1)
    if result.outcome in (Outcome.WALL, Outcome.PROXY_ERROR):
        return RobotsAnswer(None, result)
    # §2.3.1.3 lets any 4xx mean "no rules", but 408 and 429 say "not now".
    if 300 <= (result.status or 0) < 500 and result.status not in (408, 429):
        return RobotsAnswer(RobotsRules(), result)
    return RobotsAnswer(None, result)
