import time

import pytest
import uvloop

from raycrawl.net.transports.selection import Transports
from raycrawl.net.visit import Visit, VisitContext
from raycrawl.processing.read_queue import ReadingQueue
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import TransportOptions
from raycrawl.records.leases import Lease
from raycrawl.records.requests import Request
from raycrawl.web.http.masking import Masking
from tests.support.jobs import loopback_job

USUAL = TransportOptions()


@pytest.fixture(params=["curl", "requests"])
def get(request):
    def fetch_all(*urls, duration=20, transport_options=USUAL, **settings):
        job, fetches = loopback_job(fetch__transport=request.param, **settings), []

        async def visit():
            transport = Transports(job, 4)
            lease = Lease(1, "", "127.0.0.1", tuple(Request(url, 1) for url in urls), job.politeness.delay, 0, duration)
            lease = lease._replace(transport_options=transport_options)
            reader = ResponseReader(job)
            visitor = VisitContext(
                job, transport, reader, ReadingQueue(), lambda fetch: not fetches.append(fetch), Masking(job)
            )
            await Visit(lease, time.monotonic(), visitor).run(None)
            for i, fetch in enumerate(list(fetches)):
                if fetch.result.retry_in:  # as the shard would
                    again = lease._replace(requests=(fetch.request,), transport_options=fetch.result.retry_in)
                    await Visit(again, time.monotonic(), visitor).run(None)
                    fetches[i] = fetches.pop()
            await transport.close()

        uvloop.run(visit())
        return fetches

    return fetch_all
