"""What the results of a lease mean for its host."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from raycrawl.records.decisions import Requeued, RobotsRead, SeedAdded, SitemapNamed
from raycrawl.records.fetches import Result, RobotsRules
from raycrawl.records.leases import Lookup
from raycrawl.records.outcomes import Outcome, Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.failures import retries
from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.issuers import IssuerAnswer, IssuerRequest
from raycrawl.schedule.hosts.outage import NetworkMonitor, ResolverMonitor, Silence
from raycrawl.schedule.hosts.robots_fetch import (
    ROBOTS_LIFETIME,
    RobotsAnswer,
    next_step,
    robots_request,
    sitemap_requests,
)
from raycrawl.web.http.logins import NamedHosts
from raycrawl.web.robots import RobotsMatcher
from raycrawl.web.urls import origin_of

_MIN_ADDRESS_LIFETIME = 60.0
_MAX_ADDRESS_LIFETIME = 3600.0
_RESOLVER_RETRY = 3.0


class ShardMessage(NamedTuple):
    """Something for the shard that owns `origin`, which may be this one."""

    origin: str
    content: Request | RobotsAnswer | IssuerRequest | IssuerAnswer


class ResultHandler:
    def __init__(self, host_table: HostTable) -> None:
        self._host_table = host_table
        self.network = NetworkMonitor(self._host_table.job.network.patience)
        self.resolver = ResolverMonitor(self._host_table.job.network.patience)
        self.outbox: list[ShardMessage] = []
        self._named_hosts = NamedHosts(host_table.job)

    def page(self, origin: Origin, request: Request, result: Result, now: float) -> None:
        final = retries.is_final(request, result, self._host_table.job.fetch.retries)
        self.observe(origin, result, request if final else None, now)
        self._host_table.count_pages(origin.host, retries.pages_gained(request, result))
        if retries.is_error(request, result) and not retries.is_trouble(result):
            origin.host.note_error(result.error)
        # Not before: an origin that only redirects, or only holds another's files, is not a site of its own.
        if final and request.kind == "page" and result.outcome is not Outcome.REDIRECT:
            self._seek_sitemaps(origin)
        if not final and result.outcome is not Outcome.WALL:
            origin.retries.append(request._replace(attempt=request.attempt + (not retries.was_not_sent(result))))
        if retries.is_trouble(result):
            self._strike(origin, request, result, now)
        else:
            origin.strikes = 0
            origin.release_retries()

    def robots(self, origin: Origin, request: Request, result: Result, now: float) -> None:
        if request.via is None:  # a test of our network
            if result.status is None:
                self.network.probe_failed(now)
            else:
                self.observe(origin, result, None, now)
            return
        step = next_step(request, result)
        if isinstance(step, Request):
            self.outbox.append(ShardMessage(origin_of(step.url), step))
        elif request.via == origin.name:
            self.robots_answer(origin, step, now)
        else:
            self.outbox.append(ShardMessage(request.via, step))
            # After a redirect to another origin's own robots.txt, that origin need not ask again.
            if step.rules is not None and request.url == robots_request(origin.name).url:
                self.robots_answer(origin, step, now)
        self.observe(origin, result, None, now)

    def robots_answer(self, origin: Origin, answer: RobotsAnswer, now: float) -> None:
        origin.robots_awaited_until = None
        rules, host = answer.rules, origin.host
        if self._named_hosts.is_own(origin.name + "/"):
            rules = _for_its_owner(answer)
        if rules is not None:
            origin.robots, origin.robots_expire = RobotsMatcher(rules), now + ROBOTS_LIFETIME
            origin.strikes = host.former_delay = 0
            if rules.crawl_delay > max(self._host_table.job.politeness.max_wait, self._host_table.job.politeness.delay):
                origin.refusal = Skip.CRAWL_DELAY, f"Crawl-delay: {rules.crawl_delay:g} is over politeness.max_wait"
            else:
                host.crawl_delay = max(host.crawl_delay, rules.crawl_delay)
                origin.unsought = (
                    sitemap_requests(origin.name, rules) if self._host_table.job.looks_for_sitemaps else []
                )
                if any(sitemap.via == origin.name for sitemap in origin.sitemaps):
                    self._seek_sitemaps(origin)
        delay = max(host.delay(self._host_table.job.politeness), rules.crawl_delay if rules else 0.0)
        self._host_table.decisions.append(RobotsRead(origin.name + "/", answer.state, answer.result.error, delay))
        if rules is None:
            has_no_https = answer.result.status is None and answer.result.outcome is not Outcome.PROXY_ERROR
            if has_no_https and not origin.has_answered and origin.name.startswith("https:"):
                self._replace_bare_seeds(origin, "http://", Skip.NO_HTTPS, answer.result.error)
            self._strike(origin, robots_request(origin.name), answer.result, now)

    def _seek_sitemaps(self, origin: Origin) -> None:
        """A sitemap that is waiting as a seed will be read as one."""
        sitemaps, origin.unsought = origin.unsought, []
        seeds = {request.url for request in origin.queue if request.depth == 0} if sitemaps else ()
        for sitemap in (sitemap for sitemap in sitemaps if sitemap.url not in seeds):
            self._host_table.decisions.append(SitemapNamed(sitemap.url, origin.name))
            self.outbox.append(ShardMessage(origin_of(sitemap.url), sitemap))

    def lookup(self, origin: Origin, lookup: Lookup, now: float) -> None:
        if lookup.from_dns:
            self.resolver.answered()
        if lookup.addresses:
            if set(lookup.addresses) != set(origin.addresses):
                origin.addresses = lookup.addresses
            origin.addresses_expire = now + min(max(lookup.ttl, _MIN_ADDRESS_LIFETIME), _MAX_ADDRESS_LIFETIME)
            return
        if origin.addresses and lookup.outcome in (Outcome.DNS_ERROR, Outcome.RESOLVER_DOWN):
            origin.addresses_expire = now + _MIN_ADDRESS_LIFETIME  # a stale answer is better than none
            return
        outcome = lookup.outcome
        if outcome is Outcome.RESOLVER_DOWN:
            if self.resolver.excuses(origin.host.name, now, crawl_is_working=self.network.ever_answered):
                origin.not_before = now + _RESOLVER_RETRY
                return
            outcome = Outcome.DNS_ERROR
        result = Result(outcome, error=lookup.error)
        if lookup.has_www:
            self._replace_bare_seeds(origin, "https://www.", Skip.WWW_ONLY, lookup.error)
        self.abandon_errands(origin, result, now)
        if outcome is Outcome.DNS_NOT_FOUND and not origin.has_answered:  # robots.txt often outlives an old name
            sitemaps, origin.sitemaps = origin.sitemaps, []
            for sitemap in sitemaps:
                self._host_table.skip(sitemap, (Skip.NO_SUCH_HOST, lookup.error or ""))
        if outcome is Outcome.PRIVATE_ADDRESS:
            origin.refusal = Skip.PRIVATE_ADDRESS, lookup.error or ""
        elif origin.waiting:
            self._strike(origin, robots_request(origin.name), result, now)

    def abandon_errands(self, origin: Origin, result: Result, now: float) -> None:
        errands, origin.errands = origin.errands, []
        for errand in errands:
            if errand.via is None:
                self.network.probe_failed(now)
            else:
                self.outbox.append(ShardMessage(errand.via, RobotsAnswer(None, result)))

    def requeue(self, requests: Iterable[Request], now: float) -> None:
        for request in requests:
            origin = self._host_table.origin(origin_of(request.url))
            origin.push(request)
            self._host_table.review(origin.host, now)

    def observe(self, origin: Origin, result: Result, failed: Request | None, now: float) -> None:
        """Note what any result says of the host and of our network."""
        if result.retry_after:
            host = origin.host
            host.not_before = max(host.not_before, host.last_end + result.retry_after)
        if result.status is not None:
            if pardoned := self.network.answered(origin, now):
                self._pardon(pardoned, now)
            origin.has_answered = True
        elif retries.is_silence(result):
            self.network.unanswered(origin, failed, now)
        if result.outcome is Outcome.CONNECT_ERROR:
            origin.addresses = origin.addresses[1:] + origin.addresses[:1]

    def _strike(self, origin: Origin, request: Request, result: Result, now: float) -> None:
        host = origin.host
        host.note_error(result.error)
        origin.strikes += retries.strikes_for(request, result)
        pause = retries.backoff(request, result, origin.strikes, host.delay(self._host_table.job.politeness))
        origin.not_before = now + pause
        if result.status in (429, 503):  # the server speaks for all of its origins
            host.not_before = max(host.not_before, now + min(pause, self._host_table.job.politeness.max_wait))
        has_answered = origin.has_answered or result.status is not None
        allowed = retries.strikes_allowed(
            request, result, self._host_table.job.fetch.retries, has_answered=has_answered
        )
        if origin.strikes >= allowed and origin.waiting:
            asked = "robots.txt: " if request.kind == "robots" and not retries.was_not_sent(result) else ""
            self._host_table.set_aside(origin, result.outcome, f"{asked}{result.error}")

    def _replace_bare_seeds(self, origin: Origin, start: str, reason: Skip, cause: str | None) -> None:
        """A seed with no scheme was our guess at a URL. The next guess has `start` in place of `https://`."""
        for request in origin.drain():
            if not request.bare:
                origin.push(request)
                continue
            url = start + request.url.removeprefix("https://")
            guess = Request(url, via=request.url, cash=request.cash, bare=url.startswith("https:"))
            self._host_table.skip(request, (reason, f"{cause}; tried {url}"))
            self._host_table.decisions.append(SeedAdded(url, "bare" if guess.bare else None, via=request.url))
            self.outbox.append(ShardMessage(origin_of(url), guess))

    def _pardon(self, silence: Silence, now: float) -> None:
        for request in (request for request in silence.failed if request.kind == "page" and not request.stored_version):
            self._host_table.decisions.append(Requeued(request.url, "outage", request.depth, request.via))
        self.requeue(silence.failed, now)
        for name in [origin.name for origin in silence.origins]:
            origin = self._host_table.origin(name)  # it may be dormant
            # Until it answers again it counts as a stranger, so a host that is really dead raises no second alarm.
            origin.strikes, origin.not_before, origin.set_aside, origin.has_answered = 0, -math.inf, False, False
            for request in origin.drain():
                origin.push(request._replace(attempt=0))
            self._host_table.review(origin.host, now)


def _for_its_owner(answer: RobotsAnswer) -> RobotsRules | None:
    """The Crawl-delay and the sitemaps still count. A broken file holds nothing up, but a server in trouble does."""
    if answer.rules is not None:
        return answer.rules._replace(lines=())
    return RobotsRules() if answer.result.status == 500 else None
