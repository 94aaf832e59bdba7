"""Many small sites on one test server, linked to each other, and the checks that a crawl of them must pass."""

import math
import threading
from hashlib import sha256

import yaml

from tests.support.jobs import ON_LOOPBACK, column, dotted, rows
from tests.support.server import after, page, redirect, response, robots

DELAY, ADDRESS_DELAY = 0.1, 0.005


class Sites:
    def __init__(self, server, hosts=12, size=40):
        self.server = server
        self.hosts = [f"site{n}.test" for n in range(hosts)]
        self.urls = sorted(server.url(host, f"/{n}") for host in self.hosts for n in range(1, size + 1))
        for host, neighbour in zip(self.hosts, self.hosts[1:] + self.hosts[:1], strict=True):
            # A page's first child is linked only from another site, and so mostly from another shard.
            for n in range(1, size + 1):
                links = [
                    server.url(to, f"/{child}")
                    for to, child in ((neighbour, 2 * n), (host, 2 * n + 1))
                    if child <= size
                ]
                server.add(host, {f"/{n}": after(0.01, page(*links, "/private"))})
            server.add(host, {"/robots.txt": redirect(server.url(neighbour, "/rules"))})
            server.add(host, {"/rules": robots("User-agent: *\nDisallow: /private")})

    def job(self, out, **settings):
        quick = {"politeness.delay": DELAY, "politeness.address_delay": ADDRESS_DELAY, "politeness.latency_factor": 0}
        quick |= {"fetch.timeout": 2, "store.flush_interval": 1, "scope.mode": "any", "out": str(out)}
        return ON_LOOPBACK | quick | {"seeds": [self.server.url(host, "/1") for host in self.hosts]} | dotted(settings)

    def job_file(self, folder, out, **settings):
        (folder / "job.yaml").write_text(yaml.safe_dump(self.job(out, **settings)))
        return folder / "job.yaml"

    def page_hits(self):
        return [hit for hit in self.server.hits if hit.path[1:].isdigit()]

    def assert_whole_and_polite(self, out):
        assert column(out, "select url from pages") == self.urls
        assert rows(out, "select state, reason, count(*) from urls group by all order by 1") == [
            ("fetched", "ok", len(self.urls)),
            ("skipped", "robots", len(self.hosts)),
        ]
        assert all(hit.path != "/private" for hit in self.server.hits)
        assert self.server.least_rest() >= DELAY
        assert self.server.least_gap() >= ADDRESS_DELAY


class GrowingSites(Sites):
    """Sites that have no last page until `close` is called, so that a crawl lasts as long as its test needs."""

    def __init__(self, server, hosts=6):
        super().__init__(server, hosts, size=0)
        self._size, self._furthest, self._lock = math.inf, 0, threading.Lock()
        server.fallback = self._answer

    def job(self, out, **settings):
        """The pages' URLs are a chain, which trap control would probe."""
        return super().job(out, **{"politeness__delay": 0.3, "traps__enabled": False} | settings)

    def close(self):
        with self._lock:
            self._size = self._furthest
        self.urls = sorted(self.server.url(host, f"/{n}") for host in self.hosts for n in range(1, self._size + 1))

    def assert_whole_and_polite(self, out):
        super().assert_whole_and_polite(out)
        assert self.server.least_rest() >= 0.3

    def _answer(self, hit, _connection):
        """A page links to the next one on another site, and to the one after that on its own."""
        if not hit.path[1:].isdigit():
            return response(404)
        number, neighbour = int(hit.path[1:]), self.hosts[self.hosts.index(hit.host) - 1]
        with self._lock:
            links = [(neighbour, number + 1), (hit.host, number + 2)]
            links = [(host, n) for host, n in links if n <= self._size]
            self._furthest = max([self._furthest, *(n for _, n in links)])
        text = f"<p>{sha256(f'{hit.host}{number}'.encode()).hexdigest()}"
        return page(*(self.server.url(host, f"/{n}") for host, n in links), "/private", head=text)
