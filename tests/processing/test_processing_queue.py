"""The processing queue and the visits that feed it, in virtual time."""

import asyncio

import pytest

from raycrawl.engine.recorder import FetchRecorder
from raycrawl.engine.visit import Visit
from raycrawl.net.visit import VisitContext, VisitDriver
from raycrawl.processing import processing_queue
from raycrawl.processing.extraction.extractor import has_content
from raycrawl.processing.processing_queue import ProcessingQueue
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.leases import Lease
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.local.seen import SeenSet
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.web.http.payloads import FORM_TYPE, Payload, with_payload
from tests.support.jobs import job
from tests.support.virtual import own_address
from tests.support.virtual_loop import VirtualLoop


class Task:
    """A fetch task's visits and queue. It also stands in for the resolver, the transports and the processor."""

    is_strict = True

    def __init__(self, seconds_per_page, body=b"<p>text", **options):
        self._seconds_per_page, self._body = seconds_per_page, body
        self.rows, self.requests, self.is_closed = [], [], False
        self.queue = ProcessingQueue([self], **options)
        self._recorder = FetchRecorder(job(), lambda fetch, final: self.rows.append((fetch.result.outcome, final)))
        self._context = VisitContext(self._recorder, self, ResponseReader(job()), processing=self.queue)
        self.processing = asyncio.create_task(self.queue.run())

    async def visit(self, host, pages):
        requests = tuple(Request(f"http://{host}.test/{n}", 1) for n in range(pages))
        return await self.carry_out(Lease(1, f"http://{host}.test", "192.0.2.1", requests, 1.0, 0.0, 30.0))

    async def carry_out(self, lease):
        driver = VisitDriver(visit := Visit(lease, self._recorder, now()), self._context)
        await (driver.make_requests(None) if lease.address else driver.look_up(self))
        return visit

    async def look_up(self, host, trusted):
        return own_address(host)

    def choose(self, lenient):
        return self

    async def perform(self, transfer):
        self.requests.append((now(), transfer.url))
        await asyncio.sleep(0.1)
        transfer.begin_body(404 if transfer.url.endswith("/robots.txt") else 200, "1.1", {"content-type": "text/html"})
        transfer.receive(self._body)

    wants = staticmethod(has_content)

    async def start(self):
        pass

    async def process(self, pages):
        await asyncio.sleep(self._seconds_per_page)
        return pages[:1]

    async def close(self):
        self.is_closed = True


def now():
    return asyncio.get_running_loop().time()


@pytest.fixture
def run(monkeypatch):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        for module in ("raycrawl.net.visit", "raycrawl.processing.processing_queue"):
            monkeypatch.setattr(f"{module}.monotonic", runner.get_loop().time)
        yield lambda scenario: runner.run(scenario())


def test_a_queue_for_documents_holds_back_fetching_only_when_it_is_full(run):
    async def scenario():
        task = Task(70, for_all_pages=False)
        assert task.queue.room_for_leases > 1000
        await asyncio.gather(*(task.visit(f"h{n}", 3) for n in range(100)))
        assert (len(task.requests), task.queue.room_for_leases) == (100, 0)

    run(scenario)


def test_a_lease_is_reported_without_waiting_for_a_processor_that_takes_70_seconds(run):
    async def scenario():
        task = Task(70)
        visit = await task.visit("a", 4)
        assert (now() < 4, visit.report(now()).unprocessed, task.rows) == (True, (0, 1, 2, 3), [])
        await task.queue.wait_until_empty()
        assert [report.position for report in visit.take_processing_reports()] == [0, 1, 2, 3]
        assert (len(task.requests), task.rows) == (4, [(Outcome.OK, True)] * 4)

    run(scenario)


@pytest.mark.parametrize(("seconds_per_page", "next_request_at"), [(0, 1.1), (4, 4.1), (70, 15.1)])
def test_a_host_waits_for_the_row_of_a_posted_form(run, seconds_per_page, next_request_at):
    form = with_payload("http://a.test/", Payload("POST", FORM_TYPE, b"q=1", True))
    requests = (Request(form, 1), Request("http://a.test/next", 1))

    async def scenario():
        task = Task(seconds_per_page)
        await task.carry_out(Lease(1, "http://a.test", "192.0.2.1", requests, 1.0, 0.0, 30.0))
        return [at for at, _ in task.requests]

    assert run(scenario) == pytest.approx([0, next_request_at], abs=0.05)


@pytest.mark.parametrize("seconds_per_page", [job().plugins.timeout, 70, 3600])
def test_a_shard_leases_each_page_once_however_long_its_processing_takes(run, seconds_per_page):
    urls = [f"http://a.test/{n}" for n in range(6)]
    scheduler = Scheduler(job(sitemaps=False), SeenSet(), SqliteSpillStore())
    scheduler.intake.offer([Request(url) for url in urls], 0.0)

    async def scenario():
        task, visits = Task(seconds_per_page), []
        while not scheduler.is_idle(now()):
            assert now() < 7 * seconds_per_page
            scheduler.expire(now())
            for lease in scheduler.lease(1, task.queue.free_places, now()):
                visits.append(await task.carry_out(lease))
                scheduler.settle(visits[-1].report(now()), now())
            for report in [report for visit in visits for report in visit.take_processing_reports()]:
                scheduler.finish_processing(report, now())
            while messages := scheduler.take_messages():
                scheduler.receive(messages, now())
            await asyncio.sleep(0.5 if now() < 20 else 10)
        return task

    task = run(scenario)
    assert sorted(url for _, url in task.requests) == [*urls, "http://a.test/robots.txt"]
    assert max(at for at, _ in task.requests) < 15
    assert task.rows.count((Outcome.OK, True)) == scheduler.host_table.pages == 6


def test_thousands_of_open_visits_cannot_overfill_the_queue(run):
    async def scenario():
        task = Task(70)
        capacity = task.queue.capacity
        visits = await asyncio.gather(*(task.visit(f"h{n}", 3) for n in range(2000)))
        assert len(task.requests) == len(task.queue) == capacity < 50
        assert sum(len(visit.report(now()).results) for visit in visits) == capacity
        assert task.queue.free_places == 0
        await task.queue.wait_until_empty()
        assert task.queue.free_places == processing_queue.MIN_PAGES

    run(scenario)


def test_a_quick_processor_gets_a_long_queue(run):
    async def scenario():
        task = Task(0.001)
        for _ in range(3):
            await asyncio.gather(*(task.visit(f"h{n}", 1) for n in range(20)))
            await task.queue.wait_until_empty()
        assert (len(task.rows), task.queue.capacity) == (60, processing_queue.MAX_PAGES)

    run(scenario)


def test_large_pages_fill_the_queue_by_their_bytes(run, monkeypatch):
    monkeypatch.setattr(processing_queue, "MAX_BYTES", 25_000)

    async def scenario():
        task = Task(70, body=b"<!--" + b"x" * 10_000 + b"-->")
        await task.visit("a", 7)
        assert (len(task.requests), task.queue.has_room) == (3, False)

    run(scenario)


def test_abandoned_pages_get_a_row_that_leaves_their_urls_waiting(run):
    async def scenario():
        task = Task(70)
        visit = await task.visit("a", 2)
        task.queue.abandon()
        await task.visit("b", 1)
        await asyncio.sleep(100)
        visit.report(now())
        assert [report.result for report in visit.take_processing_reports()] == [None, None]
        assert task.rows == [(Outcome.INTERRUPTED, False)] * 3
        task.processing.cancel()
        await asyncio.wait([task.processing])
        assert task.is_closed

    run(scenario)
