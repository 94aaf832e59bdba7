import time

import pytest
import uvloop

from raycrawl.engine.recorder import FetchRecorder
from raycrawl.engine.visit import Visit
from raycrawl.net.transports.selection import Transports
from raycrawl.net.visit import VisitContext, VisitDriver
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import TransportOptions
from raycrawl.records.leases import Lease
from raycrawl.records.requests import Request
from raycrawl.schedule.failures import retries
from tests.support.jobs import loopback_job

USUAL = TransportOptions()


@pytest.fixture(params=["curl", "requests"])
def get(request):
    """A function that fetches URLs from 127.0.0.1 on one lease, with each transport, and returns the fetches."""

    def fetch_all(*urls, duration=20, transport_options=USUAL, **settings):
        job, fetches = loopback_job(fetch__transport=request.param, **settings), []
        recorder = FetchRecorder(job, lambda fetch, final: fetches.append(fetch))

        async def carry_out(lease, context):
            """Trouble ends a lease. The requests after it then get a new one, as they would from a shard."""
            while lease.requests:
                visit = Visit(lease, recorder, time.monotonic())
                await VisitDriver(visit, context).make_requests(None)
                report = visit.report(time.monotonic())
                if not (report.results and retries.ends_lease(report.results[-1])):
                    return
                rest = lease.requests[len(report.results) :]
                lease = lease._replace(requests=rest, cookies=report.cookies, wait=lease.delay)

        async def fetch_with_fallbacks():
            transports = Transports(job, 4)
            context = VisitContext(recorder, transports, ResponseReader(job))
            lease = Lease(1, "", "127.0.0.1", tuple(Request(url, 1) for url in urls), job.politeness.delay, 0, duration)
            await carry_out(lease._replace(transport_options=transport_options), context)
            for i, fetch in enumerate(list(fetches)):
                if retry_options := fetch.result.retry_options:
                    await carry_out(lease._replace(requests=(fetch.request,), transport_options=retry_options), context)
                    fetches[i] = fetches.pop()
            await transports.close()

        uvloop.run(fetch_with_fallbacks())
        return fetches

    return fetch_all
