"""The choice of a transport for each request."""

from functools import cached_property
from typing import TYPE_CHECKING

from raycrawl.config.job import Job
from raycrawl.net.transports.curl import CurlTransport
from raycrawl.net.transports.transfer import Transfer, Transport

if TYPE_CHECKING:
    from raycrawl.net.transports.requests_session import RequestsTransport

_MAX_THREADS = 256


class Transports:
    """The transports of one fetch task: the job's own, and a lenient one for origins whose responses libcurl rejects.

    `is_strict` says that the job's transport is libcurl. Otherwise both are the same requests transport. `capacity` is
    how many visits may run at once, which is fewer where each needs a thread.
    """

    def __init__(self, job: Job, most_visits: int) -> None:
        self._job = job
        self.is_strict = job.fetch.transport == "curl" and not job.plugins.session
        self.capacity = most_visits if self.is_strict else min(most_visits, _MAX_THREADS)
        self._connections = 2 * self.capacity  # Each visit may hold one, and leave an idle one behind.
        self._default: Transport = CurlTransport(job, self._connections) if self.is_strict else self._lenient

    def choose(self, *, lenient: bool) -> Transport:
        return self._lenient if lenient else self._default

    async def session_headers(self, transfer: Transfer) -> dict[str, str]:
        """Return the headers that `plugins.session` would send. No request is made."""
        return await self._lenient.headers_for(transfer)

    async def close(self) -> None:
        # Look in the instance's own attributes, so that a lenient transport is not made only to be closed.
        for transport in {self._default, vars(self).get("_lenient", self._default)}:
            await transport.close()

    @cached_property
    def _lenient(self) -> "RequestsTransport":
        # The requests library is slow to import, and most crawls never need it.
        from raycrawl.net.transports.requests_session import RequestsTransport

        return RequestsTransport(self._job, min(self._connections, 2 * _MAX_THREADS))
