"""The sites, path prefixes and pages that the seeds have brought into one shard's scope.

A seed brings in its site, its domain or its path prefix, as `scope.mode` says. If it redirects, the URL that it leads
to is its *landing*, and seed_redirects.py says what that brings in.

A landing on another domain brings in only its own path at first. A probe then asks for that site's front page. If the
front page leads to the same URL, the site has simply moved, and all of it comes into scope. Until the probe has ended,
the domain is *in doubt*. The scope only ever grows.

Scope is judged by the document that a URL names, so a page that is in scope brings all its routes with it.
"""

import json
import re
from collections.abc import Sequence

from raycrawl.records.decisions import Decision, FrontPageProbed, ScopeExtended
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.seed_redirects import Reach, prefix_of, reach_of
from raycrawl.schedule.failures import retries
from raycrawl.schedule.tables import IN_MEMORY, Table, TableSet, TableSpace
from raycrawl.web.urls import domain_of, host_of, origin_of, path_of, site_of, without_route

_MAX_FRONT_PAGE_HOPS = 5


class SeedScope:
    """Says whether the seeds cover a URL. The job's patterns and its other rules are applied in scope.py.

    It makes no request and writes nothing itself. The caller empties three lists: it sends the `probes`, records the
    `decisions`, and judges again the URLs that it refused on each domain in `settled_domains`.
    """

    def __init__(self, mode: str, tries: int, space: TableSpace = IN_MEMORY) -> None:
        """`mode` is the job's `scope.mode`. A probe of a front page is made up to `tries` times."""
        self._mode, self._tries = mode, tries
        self._sites = TableSet("sites", space)  # In `domain` mode these are domains.
        self._prefixes = TableSet("prefixes", space)  # Each is a site followed by a path.
        self._pages = TableSet("pages", space)
        self._partial_sites = TableSet("partial sites", space)  # These have a prefix or a page in scope.
        self._seed_of_landing = Table[str]("seeds of landings", space)
        # The front page of each origin redirects through these URLs.
        self._front_pages = Table[Sequence[str]]("front pages", space)
        # For each origin that is being probed, this maps its landings to their seeds.
        self._in_doubt = Table[dict[str, str]]("landings in doubt", space)
        self._origins_in_doubt = Table[int]("origins in doubt", space)  # This counts those origins, by domain.
        self._doubts = 0  # This counts them all.
        self.probes: list[Request] = []
        self.decisions: list[Decision] = []
        self.settled_domains: list[str] = []  # A probe has ended on each of these domains.

    def add_seed(self, url: str) -> None:
        self._add(url, Reach("prefix", prefix_of(url)) if self._mode == "prefix" else Reach("site"))

    def add_landing(self, landing: Request) -> None:
        """Extend the scope for a URL that a seed's redirects have led to."""
        seed = landing.trail[0]
        # After a resume or in a recrawl, the trail may begin at an earlier landing and not at the seed.
        if len(landing.trail) < landing.hops:
            seed = self._seed_of_landing.get(seed) or seed
        if self._site_or_domain(landing.url) in self._sites:
            return
        if landing.url not in self._seed_of_landing:
            self._seed_of_landing[landing.url] = seed
        reach = reach_of(seed, landing.url, is_prefix_mode=self._mode == "prefix")
        # If only the previous page came into scope, such as a front page, then what it redirects to (`/en/`, say) is
        # just as much wider than the seed, and also comes in as one page.
        if without_route(landing.via or "") in self._pages and domain_of(host_of(seed)) == domain_of(
            host_of(landing.via or seed)
        ):
            reach = Reach("page")
        self._extend(landing.url, seed, reach)

    def _extend(self, url: str, seed: str, reach: Reach) -> None:
        """Add the reach of a landing, record that as a decision, and probe the front page if it could widen it."""
        origin = origin_of(url)
        if self.holds(url) and not reach.asks_front_page and reach.extent != "site":
            return
        if reach.asks_front_page and without_route(url) in (self._front_pages.get(origin) or ()):
            reach = Reach("site")
        elif reach.asks_front_page and origin not in self._front_pages:
            if not (landings := self._in_doubt.get(origin) or {}):
                self._count_doubt(domain_of(host_of(url)), 1)
                self.probes.append(Request.probe(Kind.FRONT_PAGE_PROBE, origin + "/"))
            landings[url] = seed
            self._in_doubt[origin] = landings
        self._add(url, reach)
        where = {"site": self._site_or_domain(url), "prefix": host_of(url) + reach.prefix, "page": url}[reach.extent]
        self.decisions.append(ScopeExtended(url, reach.extent, where, seed))

    def restore_front_page(self, url: str, redirects: str) -> None:
        """Restore the result of an earlier run's probe, a JSON list of URLs. Call this before adding the landings."""
        self._front_pages[origin_of(url)] = json.loads(redirects)

    def take_probe(self, probe: Request, result: Result | None) -> None:
        """Retry or follow a probe of a front page, or settle the doubt. `result` is None if the probe was not made."""
        origin, location = origin_of(probe.url), result.location if result else None
        has_failed = result is not None and retries.is_trouble(result)
        if has_failed and probe.attempt + 1 < self._tries:
            self.probes.append(probe._replace(attempt=probe.attempt + 1))
            return
        landings, trail = self._in_doubt.get(origin) or {}, (*probe.trail, probe.url)
        if (
            location
            and origin_of(location) == origin
            and location not in landings
            and probe.hops < _MAX_FRONT_PAGE_HOPS
        ):
            self.probes.append(probe._replace(url=location, hops=probe.hops + 1, trail=trail, attempt=0))
            return
        redirects = self._front_pages[origin] = [*trail[1:], *filter(None, [location])]
        if not has_failed:  # A failed probe is not recorded, so that the next run makes it again.
            self.decisions.append(FrontPageProbed(origin + "/", json.dumps(redirects)))
        self._in_doubt.discard(origin)
        for url, seed in landings.items():
            if without_route(url) in redirects:
                self._extend(url, seed, Reach("site"))
        domain = domain_of(host_of(probe.url))
        if landings:
            self._count_doubt(domain, -1)
        self.settled_domains.append(domain)

    def holds(self, url: str) -> bool:
        """Whether the URL is in a site, under a prefix or among the pages that the seeds have brought into scope."""
        if self._site_or_domain(url) in self._sites:
            return True
        if (site := site_of(host_of(url))) not in self._partial_sites:
            return False
        path = path_of(url) + "/"
        if any(site + path[: slash.end()] in self._prefixes for slash in re.finditer("/", path)):
            return True
        return without_route(url) in self._pages

    def holds_all(self, host: str) -> bool:
        """Whether every URL of the host is in scope."""
        return self._site_or_domain_of_host(host) in self._sites

    def holds_any(self, host: str) -> bool:
        """Whether some URL of the host may be in scope."""
        return self.holds_all(host) or site_of(host) in self._partial_sites

    @property
    def has_doubts(self) -> bool:
        """Whether any front page is being probed."""
        return self._doubts > 0

    def is_in_doubt(self, url: str) -> bool:
        """Whether a probe that is under way may still bring the URL into scope."""
        return self._doubts > 0 and bool(self._origins_in_doubt.get(domain_of(host_of(url))))

    def _count_doubt(self, domain: str, change: int) -> None:
        self._origins_in_doubt[domain] = (self._origins_in_doubt.get(domain) or 0) + change
        self._doubts += change

    def _add(self, url: str, reach: Reach) -> None:
        if reach.extent == "page":
            self._pages.add(without_route(url))
            self._partial_sites.add(site_of(host_of(url)))
        elif reach.prefix == "/":
            self._sites.add(self._site_or_domain(url))
        else:
            self._prefixes.add(site_of(host_of(url)) + reach.prefix)
            self._partial_sites.add(site_of(host_of(url)))

    def _site_or_domain(self, url: str) -> str:
        return self._site_or_domain_of_host(host_of(url))

    def _site_or_domain_of_host(self, host: str) -> str:
        return domain_of(host) if self._mode == "domain" else site_of(host)
