"""A crawl of one shard with scripted results, for tests that check literal times."""

from raycrawl.records.fetches import Fetch, Result, RobotsRules
from raycrawl.records.leases import LeaseReport, Lookup
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.sim.virtual_driver import Response, TaskModel, VirtualDriver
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
    """The virtual driver, set up so that the scheduler alone decides the time of every request.

    `answer(url, now)` gives each result, and `look_up(host, now)` each lookup. Nothing takes any time, whatever a
    result's `duration` says, and each lease is reported after its first request. `requests` lists (time, url).

    The test plays the coordinator, and sets `scheduler.page_cap` if it needs one. The task is number 1, and its rows
    are in file 1, which counts as unwritten until the test confirms it.
    """

    def __init__(self, *seeds, answer=None, look_up=None, **settings):
        self._answer = answer or (lambda url, now: NO_ROBOTS if url.endswith("/robots.txt") else OK)
        self._look_up = look_up or (lambda host, now: own_address(host))
        self.requests, self.lookups, self.decisions = [], [], []
        model = TaskModel(requests_per_visit=1, commits_rows=False, shares_limits=False)
        adapter = _Adapter(self)
        self._driver = VirtualDriver(job(**{"sitemaps": False} | settings), adapter, adapter, model)
        self.scheduler = self._driver.shards[0].scheduler
        self.offer(*(Request(seed) if isinstance(seed, str) else seed for seed in seeds))

    @property
    def now(self):
        return self._driver.now

    @now.setter
    def now(self, now):
        self._driver.now = now

    def offer(self, *requests):
        self._driver.offer(requests)

    def run(self, until=10_000.0):
        """Crawl until the run ends, or until the next lease would come after `until`."""
        self._driver.run(until, max_events=1_000_000)
        return self

    def times(self, part):
        return [round(time, 3) for time, url in self.requests if part in url]

    def pages(self):
        return [url for _, url in self.requests if not url.endswith("/robots.txt")]

    def decided(self, kind):
        return {decision.url: decision.reason for decision in self.decisions if decision.kind == kind}

    def scripted_report(self, lease):
        """Return what the script says for a lease's lookup or first request, as a report."""
        now = self.now + lease.wait
        if lease.address is None:
            self.lookups.append((round(now, 3), host_of_origin(lease.origin)))
            return LeaseReport(lease.id, lookup=self._look_up(host_of_origin(lease.origin), now))
        url = lease.requests[0].url
        self.requests.append((now, url))
        return LeaseReport(lease.id, (self._answer(url, now),), file_number=1)


class _Adapter:
    """A `Virtual` as the driver's network and log. The driver has already waited for each lease's `wait`."""

    def __init__(self, crawl):
        self._crawl = crawl

    def look_up(self, host, visit, now):
        return self._crawl.scripted_report(visit.lease._replace(origin=f"http://{host}", wait=0.0)).lookup

    def send(self, request, visit, now):
        (result,) = self._crawl.scripted_report(visit.lease._replace(wait=0.0)).results
        return Response.already_read(Fetch(request, result, now))

    def fetched(self, fetch, *, final):
        pass

    def decided(self, decisions, now):
        self._crawl.decisions += map(columns_of, decisions)
