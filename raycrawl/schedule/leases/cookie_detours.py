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
from raycrawl.web.http.validators import replaces_stored_state
from raycrawl.web.urls import domain_of, host_of, origin_of

_MAX_HOPS = 5
_MAX_WAITING = 1000  # Further revisits of an origin are left for the next round.
# An origin's redirects are no longer followed after this many in a row have not led back, as during maintenance.
_MAX_IN_VAIN = 3


class CookieDetours:
    """One detour at a time is followed for each origin, since its cookie is likely to serve the other pages too.

    The detour is that of the first revisit in `Origin.redirected`. A probe's `trail` begins with the URL of the page
    whose redirect it follows.
    """

    def __init__(self, host_table: HostTable, scope: Scope) -> None:
        self._host_table, self._scope = host_table, scope

    def take_redirect(self, origin: Origin, request: Request, result: Result) -> None:
        """Take in a page's redirect. One to the front page is how many sites say that a page is unavailable."""
        is_second_try = request.url in request.trail
        if replaces_stored_state(request, result) or is_second_try or result.location in (None, origin.name + "/"):
            return
        if len(origin.redirected) < _MAX_WAITING:
            origin.redirected += ((request, str(result.location)),)
        if len(origin.redirected) == 1:
            self._begin_detour(origin)

    def take_probe(self, origin: Origin, probe: Request, result: Result | None, now: float) -> None:
        """A cookie probe that is part of no detour needs nothing done: its lease has brought the cookies back."""
        if not probe.trail:
            return
        home = self._host_table.origin(origin_of(page_url := probe.trail[0]))
        location = result.location if result else None
        if location == page_url:
            home.detours_in_vain = 0
            for revisit, _ in home.redirected:
                home.push_front(revisit._replace(trail=(revisit.url,)))
            home.redirected = ()
        elif home.redirected and not (location and self._follow((*probe.trail, probe.url), location)):
            home.detours_in_vain += 1
            home.redirected = home.redirected[1:]
            self._begin_detour(home)

    def _begin_detour(self, origin: Origin) -> None:
        while origin.redirected and origin.detours_in_vain < _MAX_IN_VAIN:
            revisit, location = origin.redirected[0]
            if self._follow((revisit.url,), location):
                return
            origin.redirected = origin.redirected[1:]
        origin.redirected = ()

    def _follow(self, trail: tuple[str, ...], location: str) -> bool:
        """Queue a probe of the next step if that is in the page's domain and in scope, and return whether it is."""
        is_in_domain = domain_of(host_of(location)) == domain_of(host_of(trail[0]))
        if not is_in_domain or len(trail) > _MAX_HOPS or location in trail:
            return False
        (refusal,) = self._scope.refusals([Request(location, via=trail[-1], hops=1)])
        if refusal is None:
            probe = Request.probe(Kind.COOKIE_PROBE, location)._replace(trail=trail)
            self._host_table.origin(origin_of(location)).push_front(probe)
        return refusal is None
