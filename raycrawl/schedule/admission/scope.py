"""The scope: which URLs belong in the crawl, by the seeds and by the job's rules."""

from collections.abc import Iterator, Sequence

from raycrawl.config import plugins
from raycrawl.config.job import Job
from raycrawl.config.time_limit import Overrun, TimeLimit
from raycrawl.config.url_patterns import SlowPattern, UrlPatterns
from raycrawl.records.kinds import Kind, ScopeRule
from raycrawl.records.outcomes import Refusal, Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.seed_scope import SeedScope
from raycrawl.schedule.tables import IN_MEMORY, TableSet, TableSpace
from raycrawl.web.documents.unsafe_links import unsafe_reason_of
from raycrawl.web.extraction.cursors import is_next_page
from raycrawl.web.http.logins import NamedHosts, headers_for_seeds
from raycrawl.web.http.masking import Masking
from raycrawl.web.http.payloads import MAX_BODY_BYTES, payload_of, without_payload
from raycrawl.web.urls import MAX_URL_LENGTH, dotted_suffix, host_of, host_of_origin, is_address, origin_of

MAX_REDIRECTS = 10

_NOT_INCLUDED = Refusal(Skip.NOT_INCLUDED, "scope.include")
_NOFOLLOW = Refusal(Skip.NOFOLLOW, "rel=nofollow, a robots meta tag or X-Robots-Tag")
_FILTER_SECONDS = 8.0
_BATCH, _BATCH_FOR_A_FILTER = 20_000, 200


def in_batches(requests: Sequence[Request], job: Job) -> Iterator[Sequence[Request]]:
    """Split requests into batches that a shard can judge within its time limit. With a user's filter they are small."""
    size = _BATCH_FOR_A_FILTER if job.plugins.url_filter else _BATCH
    return (requests[start : start + size] for start in range(0, len(requests), size))


class Scope:
    """One shard's part of the scope. A seed and all that it brings into scope share a domain, and so a shard."""

    def __init__(self, job: Job, masking: Masking | None = None, space: TableSpace = IN_MEMORY) -> None:
        self._mode, self._masking = job.scope.mode, masking or Masking(job)
        self._grows_with_seeds = job.scope.grows_with_seeds
        self._include = UrlPatterns("scope.include", job.scope.include)
        self._exclude = UrlPatterns("scope.exclude", job.scope.exclude)
        self._allow_unsafe = UrlPatterns("scope.allow_unsafe", job.scope.allow_unsafe)
        self._hosts = NamedHosts(job)
        self._suffixes = tuple(map(dotted_suffix, job.scope.suffixes))
        self._switched_off = {kind for kind in Kind if not job.allows(kind)}
        self._max_depth, self._follow = job.limits.max_depth, job.follow
        path = self._filter_path = job.plugins.url_filter
        self._filter = plugins.load(path, "plugins.url_filter", job.plugins.path) if path else None
        self._filter_limit = TimeLimit(min(job.plugins.timeout, _FILTER_SECONDS))
        self.seed_scope = SeedScope(self._mode, job.fetch.retries + 1, space)
        rule = "scope.suffixes" if self._suffixes else f"scope.mode: {self._mode}"
        self.out_of_scope = Refusal(Skip.OUT_OF_SCOPE, rule)
        self._too_deep = Refusal(Skip.MAX_DEPTH, f"limits.max_depth: {job.limits.max_depth}")
        self._trusted = TableSet("trusted origins", space)
        self._notes_seed_hosts = bool(headers_for_seeds(job))
        self._seed_hosts = TableSet(
            "hosts of seeds", space
        )  # Each is a seed's scheme and its host, with a space between.

    def add_seed(self, seed: Request) -> None:
        """Widen the scope by a seed, or by the target of a seed's redirect. A target with no trail is known already."""
        host = host_of(seed.url)
        if seed.hops == 0 and (host == "localhost" or is_address(host)):
            self._trusted.add(origin_of(seed.url))
        if seed.hops == 0 and self._notes_seed_hosts:
            self._seed_hosts.add(f"{seed.url.partition(':')[0]} {host}")
        if not self._grows_with_seeds:
            return
        if seed.hops == 0:
            self.seed_scope.add_seed(seed.url)
        elif seed.trail:
            self.seed_scope.add_landing(seed)

    def is_seeds_host(self, origin: str) -> bool:
        """Whether the origin gets the credentials of `fetch.headers`. If the seed has HTTPS, plain HTTP gets none."""
        if not self._seed_hosts:
            return False
        scheme, host = origin.partition(":")[0], host_of_origin(origin)
        return f"http {host}" in self._seed_hosts or f"{scheme} {host}" in self._seed_hosts

    def trusts(self, origin: str) -> bool:
        """Whether the user named this very origin by its address, which lifts the address guard for it."""
        return origin in self._trusted

    def refusals(self, requests: Sequence[Request]) -> list[Refusal | None]:
        """The refusal of each request. The user's patterns and filter have a time limit for the whole batch."""
        for limit in (self._filter_limit, self._include.limit, self._exclude.limit, self._allow_unsafe.limit):
            limit.begin_batch()
        return list(map(self.refusal, requests))

    def refusal(self, request: Request) -> Refusal | None:
        """Why the request is outside the scope, or None if it is inside."""
        url = without_payload(request.url)
        if request.rules.scope is not ScopeRule.CRAWL:
            if request.kind in self._switched_off:
                return Refusal(Skip.EXCLUDED, f"{request.rules.switch}: false")
        elif self._mode != "any":
            if not (request.depth == 0 if self._mode == "list" else self.seed_scope.holds(url)):
                return self.out_of_scope
        elif self._suffixes and not self._has_suffix(host_of(url)):
            return self.out_of_scope
        if len(url) > MAX_URL_LENGTH:
            return Refusal(Skip.URL_TOO_LONG, f"over {MAX_URL_LENGTH} characters")
        if (payload := payload_of(request.url)) and len(payload.body) > MAX_BODY_BYTES:
            return Refusal(Skip.URL_TOO_LONG, f"its body is over {MAX_BODY_BYTES} bytes")
        try:
            return self._refusal_by_rules(request, self._masking.true_url(url))
        except SlowPattern as error:
            return Refusal(Skip.SLOW_PATTERN, str(error))

    def is_outside(self, origin: str) -> bool:
        """Whether `refusal` is sure to give `out_of_scope` for every link to the origin."""
        host = host_of_origin(origin)
        if self._mode == "any":
            return bool(self._suffixes) and not self._has_suffix(host)
        return not self.seed_scope.holds_any(host)

    def judges_alike(self, origin: str, longest_url: int) -> bool:
        """Whether `refusal` is sure to give each link to the origin what it gives such a link to the front page.

        This must be false wherever a rule may look at more of a URL than its origin.
        """
        if self._include or self._exclude or self._filter or self._hosts.has_login(origin + "/"):
            return False
        is_whole = self._mode == "any" or self.seed_scope.holds_all(host_of_origin(origin))
        return is_whole and longest_url <= MAX_URL_LENGTH

    def _has_suffix(self, host: str) -> bool:
        return f".{host}".endswith(self._suffixes)

    def _refusal_by_rules(self, request: Request, url: str) -> Refusal | None:
        """`url` is the request's true URL, which has the secrets in place of their placeholders."""
        if self._exclude and (pattern := self._exclude.first_match(url)) is not None:
            return Refusal(Skip.EXCLUDED, f"scope.exclude: {pattern}")
        if request.foreign:
            return Refusal(Skip.CROSS_HOST, "listed by a sitemap that does not speak for its host")
        if request.hops > MAX_REDIRECTS:
            return Refusal(Skip.TOO_MANY_REDIRECTS, f"over {MAX_REDIRECTS} redirects in a row")
        if request.rules.scope is ScopeRule.CRAWL:
            return self._page_refusal(request, url)
        return self._unsafe_refusal(request, url)

    def _page_refusal(self, request: Request, url: str) -> Refusal | None:
        if self._include and request.depth > 0 and self._include.first_match(url) is None:
            return _NOT_INCLUDED
        if refusal := self._unsafe_refusal(request, url):
            return refusal
        if request.nofollow and not self._hosts.is_own(url):
            return _NOFOLLOW
        if self._max_depth is not None and request.depth > self._max_depth:
            return self._too_deep
        if self._filter and request.depth > 0:
            try:
                return (
                    None if self._filter_limit.call(self._filter, url) else Refusal(Skip.FILTERED, "plugins.url_filter")
                )
            except Overrun as overrun:
                return Refusal(Skip.PLUGIN_ERROR, f"plugins.url_filter: {self._filter_path} {overrun}")
            except (Exception, SystemExit) as error:
                return Refusal(
                    Skip.PLUGIN_ERROR, self._masking.masked(plugins.describe_error("plugins.url_filter", error))
                )
        return None

    def _unsafe_refusal(self, request: Request, url: str) -> Refusal | None:
        """Refuse a URL that may log the user out or change something. A seed is the user's own choice, and passes.

        The signs are sought in the URL with its placeholders, or the job's own token could pass for a CSRF token.
        """
        if not self._hosts.has_login(url) or not (request.depth or request.hops):
            return None
        marked = "its link is marked as one that logs out or changes something" if request.unsafe else None
        continues = request.via is not None and is_next_page(self._follow, request.url, request.via)
        sign = marked or unsafe_reason_of(request.url, is_next_page=continues)
        if not sign or self._allow_unsafe.first_match(url) is not None:
            return None
        return Refusal(Skip.UNSAFE, f"{sign}; scope.allow_unsafe overrides this")
