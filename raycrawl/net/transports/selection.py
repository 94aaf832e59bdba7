"""The job's transport, and the second one for origins whose responses libcurl rejects."""

from functools import cached_property
from typing import TYPE_CHECKING

from raycrawl.config.job import Job
from raycrawl.net.transports.curl import CurlTransport
from raycrawl.net.transports.transfer import Transfer, Transport

if TYPE_CHECKING:
    from raycrawl.net.transports.requests_session import RequestsTransport

_MAX_THREADS = 256


class Transports:
    def __init__(self, job: Job, most_visits: int) -> None:
        self._job = job
        self.is_strict = job.fetch.transport == "curl" and not job.plugins.session
        self.capacity = most_visits if self.is_strict else min(most_visits, _MAX_THREADS)
        self._connections = 2 * self.capacity  # each visit may hold one, and leave an idle one behind
        self._first: Transport = CurlTransport(job, self._connections) if self.is_strict else self._lenient

    def choose(self, *, lenient: bool) -> Transport:
        return self._lenient if lenient else self._first

    async def session_headers(self, transfer: Transfer) -> dict[str, str]:
        """The headers that `plugins.session` would send. No request is made."""
        return await self._lenient.headers_for(transfer)

    async def close(self) -> None:
        for transport in {self._first, vars(self).get("_lenient", self._first)}:
            await transport.close()

    @cached_property
    def _lenient(self) -> "RequestsTransport":
        from raycrawl.net.transports.requests_session import (
            RequestsTransport,  # slow to import, and most crawls never need it
        )

        return RequestsTransport(self._job, min(self._connections, 2 * _MAX_THREADS))
