"""Which URLs belong in the crawl."""

import re

from raycrawl import plugins
from raycrawl.job import Job
from raycrawl.records import Skip, Target
from raycrawl.web.logins import NamedHosts
from raycrawl.web.unsafe import sign_in_url
from raycrawl.web.urls import domain_of, dotted_suffix, host_of, is_address, origin_of, path_and_query, site_of

MAX_URL_LENGTH = 4096
MAX_REDIRECTS = 10

Refusal = tuple[Skip, str]

_NO_PREFIXES: set[str] = set()  # shared, since there may be millions of sites


class Scope:
    """One shard's part of the scope. A seed and all that it brings into scope share a domain, and so a shard."""

    def __init__(self, job: Job) -> None:
        self._mode = job.scope.mode
        self._include = [re.compile(pattern) for pattern in job.scope.include]
        self._exclude = [re.compile(pattern) for pattern in job.scope.exclude]
        self._allow_unsafe = [re.compile(pattern) for pattern in job.scope.allow_unsafe]
        self._hosts = NamedHosts(job)
        self._suffixes = tuple(map(dotted_suffix, job.scope.suffixes))
        self._refuses_sitemaps = job.sitemaps is False
        self._max_depth = job.limits.max_depth
        path = job.plugins.url_filter
        self._filter = plugins.load(path, "plugins.url_filter", job.plugins.path) if path else None
        self._sites: dict[str, set[str]] = {}  # with the path prefixes of each, in prefix mode
        self._trusted: set[str] = set()

    def add_seed(self, seed: Target) -> None:
        """Take in a seed, or the target of a seed's redirect."""
        host = host_of(seed.url)
        if seed.hops == 0 and (host == "localhost" or is_address(host)):
            self._trusted.add(origin_of(seed.url))
        if self._mode == "prefix":
            self._sites.setdefault(self._site(host), set()).add(_prefix(seed.url))
        elif self._mode != "any":
            self._sites[self._site(host)] = _NO_PREFIXES

    def trusts(self, origin: str) -> bool:
        """Whether the user named this very origin by its address, which lifts the address guard for it."""
        return origin in self._trusted

    def refusal(self, target: Target) -> Refusal | None:
        url = target.url
        if target.kind == "sitemap":
            if self._refuses_sitemaps:  # else a site may keep them anywhere
                return Skip.EXCLUDED, "sitemaps: false"
        elif self._mode != "any":
            prefixes = self._sites.get(self._site(host_of(url)))
            if prefixes is None or (prefixes and not _under(url, prefixes)):
                return Skip.OUT_OF_SCOPE, f"scope.mode: {self._mode}"
        elif self._suffixes and not f".{host_of(url)}".endswith(self._suffixes):
            return Skip.OUT_OF_SCOPE, "scope.suffixes"
        if len(url) > MAX_URL_LENGTH:
            return Skip.URL_TOO_LONG, f"over {MAX_URL_LENGTH} characters"
        for pattern in self._exclude:
            if pattern.search(url):
                return Skip.EXCLUDED, f"scope.exclude: {pattern.pattern}"
        if target.foreign:
            return Skip.CROSS_HOST, "listed by a sitemap that does not speak for its host"
        if target.hops > MAX_REDIRECTS:
            return Skip.TOO_MANY_REDIRECTS, f"over {MAX_REDIRECTS} redirects in a row"
        return self._page_refusal(target) if target.kind == "page" else None

    def _page_refusal(self, target: Target) -> Refusal | None:
        url = target.url
        if self._include and target.depth > 0 and not any(pattern.search(url) for pattern in self._include):
            return Skip.NOT_INCLUDED, "scope.include"
        if sign := self._unsafe_sign(target):
            return Skip.UNSAFE, f"{sign}; scope.allow_unsafe overrides this"
        if target.nofollow and not self._hosts.is_own(url):
            return Skip.NOFOLLOW, "rel=nofollow, a robots meta tag or X-Robots-Tag"
        if self._max_depth is not None and target.depth > self._max_depth:
            return Skip.MAX_DEPTH, f"limits.max_depth: {self._max_depth}"
        if self._filter and target.depth > 0:
            try:
                return None if self._filter(url) else (Skip.FILTERED, "plugins.url_filter")
            except (Exception, SystemExit) as error:
                return Skip.PLUGIN_ERROR, plugins.described("plugins.url_filter", error)
        return None

    def _unsafe_sign(self, target: Target) -> str | None:
        """A seed is the user's word."""
        url = target.url
        if not self._hosts.has_login(url) or not (target.depth or target.hops):
            return None
        sign = "its link is marked as one that logs out or changes something" if target.unsafe else sign_in_url(url)
        return None if sign and any(pattern.search(url) for pattern in self._allow_unsafe) else sign

    def _site(self, host: str) -> str:
        return domain_of(host) if self._mode == "domain" else site_of(host)


def _path(url: str) -> str:
    return path_and_query(url).partition("?")[0]


def _prefix(seed: str) -> str:
    """`/docs`, `/docs/` and `/docs/index.html` all give `/docs/`."""
    folder, _, last = _path(seed).rpartition("/")
    is_file = re.search(r"\.[A-Za-z]\w{0,4}$", last)
    return f"{folder}/" if is_file or not last else f"{folder}/{last}/"


def _under(url: str, prefixes: set[str]) -> bool:
    path = _path(url) + "/"
    return any(path[: slash.end()] in prefixes for slash in re.finditer("/", path))
