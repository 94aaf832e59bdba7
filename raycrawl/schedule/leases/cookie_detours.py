"""Revisiting a page that first sends its visitors elsewhere to get a cookie.

A crawl follows such redirects like any others. But a recrawl begins with no cookies, and it takes a temporary redirect
for a passing state, which it neither stores nor follows. The page would then never be checked again. So the redirects
are followed with probes, and if they lead back to the page, the revisit is made once more, now with the cookie.
"""

from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import Scope
from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.web.http.validators import sets_state
from raycrawl.web.urls import domain_of, host_of, origin_of

_MAX_HOPS = 5
# An origin's redirects are no longer followed after this many in a row have not led back, as during maintenance.
_MAX_IN_VAIN = 3


class CookieDetours:
    """A probe's `trail` begins with the URL of the page whose redirect it follows."""

    def __init__(self, host_table: HostTable, scope: Scope) -> None:
        self._host_table, self._scope = host_table, scope
        self._revisits: dict[str, Request] = {}  # These wait for the end of their detours, by URL.

    def take_redirect(self, origin: Origin, request: Request, result: Result) -> None:
        is_second_try = request.url in request.trail
        if sets_state(request, result) or is_second_try or origin.detours_in_vain >= _MAX_IN_VAIN:
            return
        if result.location and self._follow(request._replace(trail=(request.url,)), result.location):
            self._revisits[request.url] = request

    def take_probe(self, origin: Origin, probe: Request, result: Result | None, now: float) -> None:
        """A cookie probe that is part of no detour needs nothing done: its lease has brought the cookies back."""
        if not probe.trail or probe.trail[0] not in self._revisits:
            return
        location, trail = result and result.location, (*probe.trail, probe.url)
        revisit = self._revisits[probe.trail[0]]
        if location != revisit.url and location and self._follow(revisit._replace(trail=trail), location):
            return
        del self._revisits[revisit.url]
        home = self._host_table.origin(origin_of(revisit.url))
        if location == revisit.url:
            home.detours_in_vain = 0
            home.push_front(revisit._replace(trail=trail))
        else:
            home.detours_in_vain += 1

    def _follow(self, revisit: Request, location: str) -> bool:
        """Queue a probe of the next step, if that is in the page's domain and in scope.

        Returns whether it was queued.
        """
        is_in_domain = domain_of(host_of(location)) == domain_of(host_of(revisit.url))
        if not is_in_domain or len(revisit.trail) > _MAX_HOPS or location in revisit.trail:
            return False
        (refusal,) = self._scope.refusals([Request(location, revisit.depth, revisit.url, hops=1)])
        if refusal is None:
            probe = Request.probe(Kind.COOKIE_PROBE, location)._replace(trail=revisit.trail)
            self._host_table.origin(origin_of(location)).push_front(probe)
        return refusal is None
