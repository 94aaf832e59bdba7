"""The sites, path prefixes and pages that the seeds have brought into one shard's scope.

Where a seed redirects to a path on another domain, only that path comes into scope. A probe then asks the site's front
page: if that leads to the same URL, the site has simply moved, and all of it comes into scope.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence

from raycrawl.records.decisions import Decision, FrontPageProbed, ScopeExtended
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.seed_redirects import Reach, prefix_of, reach_of
from raycrawl.schedule.failures import retries
from raycrawl.web.urls import domain_of, host_of, origin_of, path_of, site_of

_MAX_FRONT_PAGE_HOPS = 5


class SeedScope:
    def __init__(self, mode: str, tries: int) -> None:
        """A probe of a front page is made up to `tries` times."""
        self._mode, self._tries = mode, tries
        self._sites: set[str] = set()  # In `domain` mode these are domains.
        self._prefixes: dict[str, set[str]] = {}  # by site
        self._pages: set[str] = set()
        self._seeds: dict[str, str] = {}  # by landing
        self._front_pages: dict[str, Sequence[str]] = {}  # the URLs that each origin's `/` redirects through
        self._in_doubt: dict[str, dict[str, str]] = {}  # by the origin being probed: its landings, with their seeds
        self._doubts: Counter[str] = Counter()  # how many such origins each domain has
        self.probes: list[Request] = []  # The caller takes these three away.
        self.decisions: list[Decision] = []
        self.cleared_up: list[str] = []  # the domains on which a probe has ended

    def add_seed(self, url: str) -> None:
        self._add(url, Reach("prefix", prefix_of(url)) if self._mode == "prefix" else Reach("site"))

    def add_landing(self, landing: Request) -> None:
        """Take in a URL to which a seed's redirects have led."""
        seed = landing.trail[0]
        if len(landing.trail) < landing.hops:  # The redirects went on after a resume, or in a recrawl.
            seed = self._seeds.get(seed, seed)
        if self._whole(landing.url) in self._sites:
            return
        self._seeds.setdefault(landing.url, seed)
        reach = reach_of(seed, landing.url, is_prefix_mode=self._mode == "prefix")
        # What a front page redirects to, such as `/en/`, is as much wider than the seed as that page was.
        if landing.via in self._pages and domain_of(host_of(seed)) == domain_of(host_of(landing.via or seed)):
            reach = Reach("page")
        self._extend(landing.url, seed, reach)

    def _extend(self, url: str, seed: str, reach: Reach) -> None:
        origin = origin_of(url)
        if self.holds(url) and not reach.asks_front_page and reach.extent != "site":
            return
        if reach.asks_front_page and url in self._front_pages.get(origin, ()):
            reach = Reach("site")
        elif reach.asks_front_page and origin not in self._front_pages:
            if origin not in self._in_doubt:
                self._doubts[domain_of(host_of(url))] += 1
                self.probes.append(Request.probe(Kind.FRONT_PAGE_PROBE, origin + "/"))
            self._in_doubt.setdefault(origin, {})[url] = seed
        self._add(url, reach)
        where = {"site": self._whole(url), "prefix": host_of(url) + reach.prefix, "page": url}[reach.extent]
        self.decisions.append(ScopeExtended(url, reach.extent, where, seed))

    def restore_front_page(self, url: str, redirects: str) -> None:
        """Take in a decision of an earlier run, before its landings."""
        self._front_pages[origin_of(url)] = json.loads(redirects)

    def take_probe(self, probe: Request, result: Result | None) -> None:
        """`result` is None if the probe could not be made."""
        origin, location = origin_of(probe.url), result.location if result else None
        has_failed = result is not None and retries.is_trouble(result)
        if has_failed and probe.attempt + 1 < self._tries:
            return self.probes.append(probe._replace(attempt=probe.attempt + 1))
        landings, trail = self._in_doubt.get(origin, {}), (*probe.trail, probe.url)
        if (
            location
            and origin_of(location) == origin
            and location not in landings
            and probe.hops < _MAX_FRONT_PAGE_HOPS
        ):
            return self.probes.append(probe._replace(url=location, hops=probe.hops + 1, trail=trail, attempt=0))
        redirects = self._front_pages[origin] = [*trail[1:], *filter(None, [location])]
        if not has_failed:  # Otherwise the next run asks again.
            self.decisions.append(FrontPageProbed(origin + "/", json.dumps(redirects)))
        for url, seed in self._in_doubt.pop(origin, {}).items():
            if url in redirects:
                self._extend(url, seed, Reach("site"))
        domain = domain_of(host_of(probe.url))
        self._doubts[domain] -= 1
        return self.cleared_up.append(domain)

    def holds(self, url: str) -> bool:
        if self._whole(url) in self._sites:
            return True
        if prefixes := self._prefixes.get(site_of(host_of(url))):
            path = path_of(url) + "/"
            if any(path[: slash.end()] in prefixes for slash in re.finditer("/", path)):
                return True
        return url in self._pages

    @property
    def has_doubts(self) -> bool:
        return bool(self._in_doubt)

    def is_in_doubt(self, url: str) -> bool:
        """Whether a probe may yet bring it into scope."""
        return self._doubts[domain_of(host_of(url))] > 0

    def _add(self, url: str, reach: Reach) -> None:
        if reach.extent == "page":
            self._pages.add(url)
        elif reach.prefix == "/":
            self._sites.add(self._whole(url))
        else:
            self._prefixes.setdefault(site_of(host_of(url)), set()).add(reach.prefix)

    def _whole(self, url: str) -> str:
        host = host_of(url)
        return domain_of(host) if self._mode == "domain" else site_of(host)
