"""A crawl with no network: the real scheduler, reader and link handling, over a function from URL to response."""

import random

from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.leases import LeaseReport
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.failures import retries
from raycrawl.schedule.link_batch import LinkBatch
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.local.seen import SeenSet
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.store.tables.decision_columns import columns_of
from raycrawl.web.http.logins import Logins
from raycrawl.web.http.masking import Masking
from raycrawl.web.urls import host_of_origin
from tests.support.jobs import NO_DELAYS, job
from tests.support.virtual import own_address

ROOT = "http://a.test"
_WORDS = ["".join(random.Random(n).choices("abcdefghiklmnoprstu", k=3 + n % 7)) for n in range(3000)]


def prose(seed, words=40):
    return " ".join(random.Random(str(seed)).choices(_WORDS, k=words))


def html(text, *links, title="Site"):
    anchors = "".join(link if link.startswith("<") else f'<li><a href="{link}">go</a>' for link in links)
    return f"<!doctype html><title>{title}</title><body><p>{text}</p><ul>{anchors}</ul></body>"


class PaperCrawl:
    """`site(path)` gives a body, None for a 404, or (status, headers, body). Another host's URL is given whole."""

    def __init__(self, site, seeds=(ROOT + "/",), most=60_000, environment=(), **settings):
        self.job = job(**NO_DELAYS, **settings)
        logins = Logins(self.job.fetch.hosts, dict(environment))
        self.scheduler = Scheduler(self.job, SeenSet(), SqliteSpillStore(), logins=logins)
        self._reader, self._masking = ResponseReader(self.job), Masking(self.job, logins)
        self._site, self._links = site, LinkBatch(self.job)
        self.fetches, self.decisions, now = [], [], 0.0
        self.scheduler.intake.offer([Request(seed) for seed in seeds], now)
        while not self.scheduler.is_idle(now):
            assert len(self.fetches) < most, f"no end in sight, at {self.paths[-5:]}"
            for lease in self.scheduler.lease(1, 1000, now):
                self.scheduler.settle(self._visit(lease, now), now)
            while letters := self.scheduler.take_messages():
                self.scheduler.receive(letters, now)
            self.decisions += map(columns_of, self.scheduler.take_decisions())
            now += 0.01

    @property
    def paths(self):
        return [fetch.request.url.removeprefix(ROOT) for fetch in self.fetches]

    @property
    def pages(self):
        verdicts = {(d.url, d.seconds): d.reason for d in self.decisions if d.kind == "wall"}
        pages = (f for f in self.fetches if f.request.kind == "page" and f.result.outcome is Outcome.OK)
        stored = (f for f in pages if verdicts.get((f.request.url, f.started), "cleared") == "cleared")
        return [fetch.request.url.removeprefix(ROOT) for fetch in stored]

    @property
    def set_aside(self):
        return [decision.detail for decision in self.decisions if decision.kind == "set_aside"]

    def skipped(self, reason, kind="skip"):
        return {d.url.removeprefix(ROOT): d.detail for d in self.decisions if (d.kind, d.reason) == (kind, reason)}

    def _visit(self, lease, now):
        if lease.address is None:
            return LeaseReport(lease.id, lookup=own_address(host_of_origin(lease.origin)))
        results = []
        for request in lease.requests:
            true_request = self._masking.true_request(request, ())
            reply = self._site(true_request.url.removeprefix(ROOT))
            if not isinstance(reply, tuple):
                reply = (404, {}, "") if reply is None else (200, {"content-type": "text/html"}, reply)
            status, headers, body = reply
            fetch = Fetch(true_request, Result(Outcome.OK, status), now, headers=headers)
            fetch = self._reader.read(fetch, body.encode() if isinstance(body, str) else body)
            fetch = self._masking.to_store(fetch, request, ())
            self.fetches.append(fetch._replace(body=None))
            results.append(fetch.result)
            if retries.is_final(request, fetch.result, self.job.fetch.retries):
                self._links.add(fetch)
            if retries.ends_lease(fetch.result):
                break
        found_urls, credits = self._links.take()
        self._links.confirm(found_urls, self.scheduler.intake.take_in(found_urls, now))
        self.scheduler.intake.credit(credits, now)
        return LeaseReport(lease.id, tuple(results))
