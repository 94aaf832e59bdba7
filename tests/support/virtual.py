"""A Scheduler driven by hand, with literal times."""

from raycrawl.records.fetches import Result, RobotsRules
from raycrawl.records.leases import LeaseReport, Lookup
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.local.seen import SeenSet
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.store.tables.decision_columns import columns_of
from raycrawl.web.urls import fingerprint, host_of_origin
from tests.support.jobs import job

OK = Result(Outcome.OK, 200)
REFUSED = Result(Outcome.CONNECT_ERROR, error="refused")
TIMED_OUT = Result(Outcome.TIMEOUT, error="timed out")
NO_ROBOTS = Result(Outcome.HTTP_ERROR, 404)


def status(code, retry_after=None):
    return Result(Outcome.HTTP_ERROR, code, error=f"HTTP {code}", retry_after=retry_after)


def rules(*lines, crawl_delay=0.0):
    return OK._replace(rules=RobotsRules(lines, crawl_delay))


def moved(location):
    return Result(Outcome.REDIRECT, 301, location=location)


def own_address(host):
    return Lookup(Outcome.OK, (f"address-{fingerprint(host)}",), 3600, from_dns=True)


class Virtual:
    """Plays the fetch task. `answer(url, now)` gives each result, and `requests` lists (time, url)."""

    def __init__(self, *seeds, answer=None, look_up=None, **settings):
        self.scheduler = Scheduler(job(**{"sitemaps": False} | settings), SeenSet(), SqliteSpillStore())
        self.answer = answer or (lambda url, now: NO_ROBOTS if url.endswith("/robots.txt") else OK)
        self.look_up = look_up or (lambda host, now: own_address(host))
        self.requests = []
        self.lookups = []
        self.decisions = []
        self.now = 0.0
        self.offer(*(Request(seed) if isinstance(seed, str) else seed for seed in seeds))

    def offer(self, *requests):
        self.scheduler.intake.offer(requests, self.now)
        self._pass_on()

    def run(self, until=10_000.0):
        """Requests take no time here, and a lease is reported after its first."""
        scheduler = self.scheduler
        for _ in range(100_000):
            leases = scheduler.lease(1, 1000, self.now)
            self._pass_on()
            for lease in sorted(leases, key=lambda lease: lease.wait):
                scheduler.settle(self._visit(lease), self.now + lease.wait)
                self._pass_on()
            self.now += max((lease.wait for lease in leases), default=0)
            if scheduler.is_idle(self.now):
                return self
            if not leases:
                wakeup = scheduler.next_wakeup(self.now)
                if wakeup > until:
                    return self
                self.now = wakeup + 1e-9
        raise AssertionError("the scheduler never came to rest")

    def times(self, part):
        return [round(time, 3) for time, url in self.requests if part in url]

    def pages(self):
        return [url for _, url in self.requests if not url.endswith("/robots.txt")]

    def decided(self, kind):
        return {decision.url: decision.reason for decision in self.decisions if decision.kind == kind}

    def _visit(self, lease):
        now = self.now + lease.wait
        if lease.address is None:
            self.lookups.append((round(now, 3), host_of_origin(lease.origin)))
            return LeaseReport(lease.id, lookup=self.look_up(host_of_origin(lease.origin), now))
        url = lease.requests[0].url
        self.requests.append((now, url))
        return LeaseReport(lease.id, (self.answer(url, now),), file_number=1)

    def _pass_on(self):
        while letters := self.scheduler.take_messages():
            self.scheduler.receive(letters, self.now)
        self.decisions += map(columns_of, self.scheduler.take_decisions())
