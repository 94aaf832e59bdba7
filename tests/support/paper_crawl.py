"""A crawl with no network: the real shards, visits and reader, over a function from URL to response."""

import inspect
import random

from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.sim.virtual_driver import Response, TaskModel, VirtualDriver
from raycrawl.store.tables.decision_columns import columns_of
from raycrawl.web.http.logins import Logins
from tests.support.jobs import NO_DELAYS, dotted, job
from tests.support.virtual import own_address

ROOT = "http://a.test"
_WORDS = ["".join(random.Random(n).choices("abcdefghiklmnoprstu", k=3 + n % 7)) for n in range(3000)]


def prose(seed, words=40):
    return " ".join(random.Random(str(seed)).choices(_WORDS, k=words))


def html(text, *links, title="Site"):
    anchors = "".join(link if link.startswith("<") else f'<li><a href="{link}">go</a>' for link in links)
    return f"<!doctype html><title>{title}</title><body><p>{text}</p><ul>{anchors}</ul></body>"


class PaperCrawl:
    """A whole crawl in virtual time, with no delays unless the settings give some. It has ended once it is made.

    `site(path)` gives the body of an HTML page, None for a 404, (status, headers, body), or a `Result` for a request
    that gets no response. The URL of another host than ROOT is passed whole. If `site` has a parameter named `cookie`,
    it is also given the request's Cookie header, or None. `look_up(host, now)` gives each `Lookup`.

    The crawl fails the test if it makes more than `most` requests. `scheduler` is that of the first shard.
    """

    def __init__(self, site, seeds=(ROOT + "/",), most=60_000, environment=(), look_up=None, **settings):
        self.job = job(**NO_DELAYS | dotted(settings))
        self.fetches, self.decisions, self._most = [], [], most
        logins = Logins(self.job.fetch.hosts, dict(environment))
        model = TaskModel(call_seconds=0.01, poll_gap=0.2)
        driver = VirtualDriver(self.job, _Site(self.job, site, look_up), self, model, self.job.shards or 1, logins)
        self.scheduler = driver.shards[0].scheduler
        driver.offer(Request(seed) for seed in seeds)
        self.ending = driver.run(until=1e7)
        assert self.ending, f"the crawl has work that it never does, after {self.paths[-5:]}"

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

    def fetched(self, fetch, *, final):
        assert len(self.fetches) < self._most, f"no end in sight, at {self.paths[-5:]}"
        self.fetches.append(fetch._replace(body=None))

    def decided(self, decisions, now):
        self.decisions += map(columns_of, decisions)


class _Site:
    """The function `site` as the driver's network."""

    def __init__(self, job, site, look_up):
        self._reader, self._site, self._look_up = ResponseReader(job), site, look_up
        self._takes_cookie = "cookie" in inspect.signature(site).parameters

    def look_up(self, host, visit, now):
        return self._look_up(host, now) if self._look_up else own_address(host)

    def send(self, request, visit, now):
        extras = {"cookie": visit.cookie_header(request.url, now)} if self._takes_cookie else {}
        reply = self._site(request.url.removeprefix(ROOT), **extras)
        if isinstance(reply, Result):
            return Response.already_read(Fetch(request, reply, now))
        if not isinstance(reply, tuple):
            reply = (404, {}, "") if reply is None else (200, {"content-type": "text/html"}, reply)
        status, headers, body = reply
        raw = body.encode() if isinstance(body, str) else body
        fetch = Fetch(request, Result(Outcome.OK, status), now, headers=headers)
        return Response(fetch, lambda received: self._reader.read(received, raw))
