"""The two steps that open an origin: looking up its addresses, and reading its robots.txt."""

from raycrawl.records.decisions import RobotsRead, SeedAdded, SitemapNamed
from raycrawl.records.fetches import Result, RobotsRules
from raycrawl.records.leases import Lookup
from raycrawl.records.outcomes import Outcome, Refusal, Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.messages import ShardMessage
from raycrawl.schedule.hosts.robots_fetch import (
    ROBOTS_LIFETIME,
    RobotsAnswer,
    next_step,
    robots_request,
    sitemap_requests,
)
from raycrawl.schedule.leases.origin_health import OriginHealth
from raycrawl.web.http.logins import NamedHosts
from raycrawl.web.robots import RobotsMatcher
from raycrawl.web.urls import origin_of

_MIN_ADDRESS_LIFETIME = 60.0
_MAX_ADDRESS_LIFETIME = 3600.0
_RESOLVER_RETRY = 3.0


class OriginSetup:
    """Turns the results of lookups and of robots.txt requests into the events of hosts/states.py."""

    def __init__(self, host_table: HostTable, health: OriginHealth) -> None:
        self._host_table, self._health = host_table, health
        self._named_hosts = NamedHosts(host_table.job)

    def take_lookup(self, origin: Origin, lookup: Lookup, now: float) -> None:
        if lookup.from_dns:
            self._health.resolver.answered()
        if lookup.addresses:
            # The same addresses keep their order, since one that refused a connection has been moved to the end.
            addresses = origin.addresses if set(lookup.addresses) == set(origin.addresses) else lookup.addresses
            lifetime = min(max(lookup.ttl, _MIN_ADDRESS_LIFETIME), _MAX_ADDRESS_LIFETIME)
            self._host_table.resolved(origin, addresses, now + lifetime)
        elif origin.addresses and lookup.outcome in (Outcome.DNS_ERROR, Outcome.RESOLVER_DOWN):
            # An old answer is better than none.
            self._host_table.resolved(origin, origin.addresses, now + _MIN_ADDRESS_LIFETIME)
        elif lookup.outcome is not Outcome.RESOLVER_DOWN:
            self._take_failed_lookup(origin, lookup, now)
        elif self._health.resolver.excuses(origin.host.name, now, crawl_is_working=self._health.network.ever_answered):
            origin.not_before = now + _RESOLVER_RETRY
        else:
            self._take_failed_lookup(origin, lookup, now)

    def take_robots_result(self, origin: Origin, request: Request, result: Result, now: float) -> None:
        """`origin` made the request. `request.via` wants the answer, and is None if this only tested our network."""
        if request.via is None:
            if result.status is None:
                self._health.network.probe_failed(now)
            else:
                self._health.observe(origin, result, now)
            return
        step = next_step(request, result)
        if isinstance(step, Request):
            self._send(origin_of(step.url), step)
        elif request.via == origin.name:
            self.take_robots_answer(origin, step, now)
        else:
            self._send(request.via, step)
            # After a redirect to another origin's own robots.txt, that origin need not ask again.
            if step.rules is not None and request.url == robots_request(origin.name).url:
                self.take_robots_answer(origin, step, now)
        self._health.observe(origin, result, now)

    def take_robots_answer(self, origin: Origin, answer: RobotsAnswer, now: float) -> None:
        """Take in the end of an origin's own robots.txt request, wherever its redirects have led."""
        rules = _rules_for_the_owner(answer) if self._named_hosts.is_own(origin.name + "/") else answer.rules
        if rules is not None:
            self._open(origin, rules, now)
        delay = max(origin.host.delay(self._host_table.job.politeness), rules.crawl_delay if rules else 0.0)
        self._host_table.decisions.append(RobotsRead(origin.name + "/", answer.state, answer.result.error, delay))
        if rules is None:
            self._host_table.robots_unanswered(origin)
            has_no_https = answer.result.status is None and answer.result.outcome is not Outcome.PROXY_ERROR
            if has_no_https and not origin.has_answered and origin.name.startswith("https:"):
                self._replace_bare_seeds(origin, "http://", Skip.NO_HTTPS, answer.result.error)
            self._health.strike(origin, robots_request(origin.name), answer.result, now)

    def fail_robots_requests(self, origin: Origin, result: Result, now: float) -> None:
        """Answer the requests that others have left with an origin which cannot be contacted."""
        requests, origin.robots_requests = origin.robots_requests, []
        for request in requests:
            if request.via is None:
                self._health.network.probe_failed(now)
            else:
                self._send(request.via, RobotsAnswer(None, result))

    def seek_sitemaps(self, origin: Origin) -> None:
        """Queue the sitemaps that robots.txt named. One that is waiting as a seed will be read as a seed."""
        sitemaps, origin.sitemaps_to_seek = origin.sitemaps_to_seek, []
        for sitemap in sitemaps:
            if not origin.queue.has_seed(sitemap.url):
                self._host_table.decisions.append(SitemapNamed(sitemap.url, origin.name))
                self._send(origin_of(sitemap.url), sitemap)

    def _open(self, origin: Origin, rules: RobotsRules, now: float) -> None:
        host, job = origin.host, self._host_table.job
        self._host_table.robots_read(origin, RobotsMatcher(rules), now + ROBOTS_LIFETIME)
        origin.strikes = host.former_delay = 0
        if rules.crawl_delay > max(job.politeness.max_wait, job.politeness.delay):
            cause = f"Crawl-delay: {rules.crawl_delay:g} is over politeness.max_wait"
            self._host_table.refuse(origin, Refusal(Skip.CRAWL_DELAY, cause))
            return
        host.crawl_delay = max(host.crawl_delay, rules.crawl_delay)
        origin.sitemaps_to_seek = sitemap_requests(origin.name, rules) if job.looks_for_sitemaps else []
        if any(sitemap.via == origin.name for sitemap in origin.sitemaps):  # An earlier run had begun to read them.
            self.seek_sitemaps(origin)

    def _take_failed_lookup(self, origin: Origin, lookup: Lookup, now: float) -> None:
        is_resolver_down = lookup.outcome is Outcome.RESOLVER_DOWN
        result = Result(Outcome.DNS_ERROR if is_resolver_down else lookup.outcome, error=lookup.error)
        if lookup.has_www:
            self._replace_bare_seeds(origin, "https://www.", Skip.WWW_ONLY, lookup.error)
        self.fail_robots_requests(origin, result, now)
        # A robots.txt often names a sitemap on a host that no longer exists. That must not leave the crawl unfinished.
        if lookup.outcome is Outcome.DNS_NOT_FOUND and not origin.has_answered:
            sitemaps, origin.sitemaps = origin.sitemaps, []
            for sitemap in sitemaps:
                self._host_table.skip(sitemap, Refusal(Skip.NO_SUCH_HOST, lookup.error or ""))
        if lookup.outcome is Outcome.PRIVATE_ADDRESS:
            self._host_table.refuse(origin, Refusal(Skip.PRIVATE_ADDRESS, lookup.error or ""))
        elif origin.waiting:
            self._health.strike(origin, robots_request(origin.name), result, now, is_resolver_down=is_resolver_down)

    def _replace_bare_seeds(self, origin: Origin, start: str, reason: Skip, cause: str | None) -> None:
        """A seed with no scheme was our guess at a URL. The next guess has `start` in place of `https://`."""
        for request in origin.drain():
            if not request.bare:
                origin.push(request)
                continue
            url = start + request.url.removeprefix("https://")
            guess = Request(url, via=request.url, cash=request.cash, bare=url.startswith("https:"))
            self._host_table.skip(request, Refusal(reason, f"{cause}; tried {url}"))
            self._host_table.decisions.append(SeedAdded(url, "bare" if guess.bare else None, via=request.url))
            self._send(origin_of(url), guess)

    def _send(self, origin: str, content: Request | RobotsAnswer) -> None:
        self._host_table.outbox.append(ShardMessage(origin, content))


def _rules_for_the_owner(answer: RobotsAnswer) -> RobotsRules | None:
    """The rules for a host that the job names as the user's own. Only its Crawl-delay and its sitemaps count.

    A robots.txt that gives status 500 holds nothing up there, but a server that is in trouble still does.
    """
    if answer.rules is not None:
        return answer.rules._replace(lines=())
    return RobotsRules() if answer.result.status == 500 else None
