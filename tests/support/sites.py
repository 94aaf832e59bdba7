"""Many small sites on one test server, linked to each other, and the checks that a crawl of them must pass."""

import yaml

from tests.support.jobs import ON_LOOPBACK, column, dotted, rows
from tests.support.server import after, page, redirect, robots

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
