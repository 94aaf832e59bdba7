"""Simulated crawls of webs that a test spells out."""

from collections import defaultdict

from raycrawl.records.fetches import Fetch, Result, RobotsRules
from raycrawl.records.links import Links
from raycrawl.records.outcomes import Outcome
from raycrawl.sim.engine import Machines, Simulation
from raycrawl.web.urls import host_of
from tests.support.jobs import job


class Sites:
    """Each host's page 0 links to its other pages. `sizes` gives the pages of each host."""

    def __init__(self, sizes, seconds=0.1, size=10_000, crawl_delays=None):
        self.sizes, self.seconds, self.size, self.crawl_delays = sizes, seconds, size, crawl_delays or {}
        self.seeds = [f"http://{host}/0" for host in sizes]

    def address(self, host):
        return host

    def fetch(self, request, reader):
        host = host_of(request.url)
        if request.kind == "robots":
            rules = RobotsRules(crawl_delay=self.crawl_delays.get(host, 0.0))
            return Fetch(request, Result(Outcome.OK, 200, self.seconds, rules=rules, size=100), 0.0)
        links = {f"http://{host}/{n}": "" for n in range(1, self.sizes[host]) if request.url.endswith("/0")}
        return Fetch(request, Result(Outcome.OK, 200, self.seconds, size=self.size), 0.0, links=Links(links))


def simulate(web, seeds=None, machines=None, **settings):
    """Run a simulation to its end and return it. It looks for no sitemaps unless the settings say so."""
    crawl = Simulation(job(**{"sitemaps": False} | settings), web, seeds or web.seeds, machines or Machines())
    crawl.run()
    return crawl


def pages_of(crawl):
    return [request.url for request in crawl.request_log if request.is_page]


def grouped(crawl, key):
    """Return the crawl's requests for each value of `key(request)`, in the order in which they started."""
    groups = defaultdict(list)
    for request in sorted(crawl.request_log, key=lambda request: request.start):
        groups[key(request)].append(request)
    return groups
