"""What the two transports have in common: the record of one request and its response, and the request's headers."""

import math
import time
from collections.abc import Callable
from typing import Protocol

import certifi

from raycrawl.config.job import Job
from raycrawl.records.outcomes import Outcome
from raycrawl.web.http.codings import ACCEPTED
from raycrawl.web.http.cookies import cookie_names
from raycrawl.web.http.logins import headers_for_proxy, headers_for_seeds
from raycrawl.web.http.payloads import payload_of
from raycrawl.web.urls import without_route

# These are the TLS 1.2 ciphers that browsers offer. Finite-field DHE is left out, because an old server that is offered
# it picks a group that OpenSSL refuses.
CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES+SHA1:kRSA+AESGCM:kRSA+AES+SHA1:!PSK"


class Transfer:
    """One HTTP request, and its response as it arrives.

    The caller describes the request, and a transport fills in the rest. The transport sends the request at most once,
    connects only to `address` (or to the job's proxy), and does not decompress the body. Afterwards `outcome` is OK if
    a whole response arrived, whatever its status. Otherwise it names the failure, and `chunks` holds what did arrive.

    If `url` has a payload (web/http/payloads.py), that gives the method, the body and the body's type.

    `bytes_wanted(status, headers, body_so_far)` gives the most bytes of body to accept. It is called when the headers
    arrive, and again whenever the body outgrows its last answer, so that it can judge from the body's first bytes.
    """

    def __init__(
        self,
        url: str,
        address: str,
        bytes_wanted: Callable[[int, dict[str, str], bytes], int],
        *,
        method: str = "GET",
        body: bytes | None = None,
        cookie: str | None = None,
        own_headers: tuple[tuple[str, str], ...] = (),
        fresh_connection: bool = False,
        on_sent: Callable[[], None] | None = None,
    ) -> None:
        # The caller sets these.
        self.url = without_route(url)  # A route is for the page's scripts, and no server or proxy may see it.
        self.address = address
        self.method = method
        self.body = body  # It is sent as a URL-encoded form, unless a Content-Type header says otherwise.
        self._body_headers: tuple[tuple[str, str], ...] = ()
        if payload := payload_of(url):
            self.method, self.body = payload.method, payload.body
            self._body_headers = (("Content-Type", payload.content_type),) if payload.content_type else ()
        self.cookie = cookie
        self.own_headers = own_headers  # Only this request has them: a revisit's conditions, or a login.
        self.http1_only = False
        self.intermediates = ""  # This is the PEM of verified certificates that the server leaves out of its chain.
        self.fresh_connection = fresh_connection
        self.on_sent = on_sent  # It is called on the event loop, once the request has left.
        self.send_by = math.inf  # After this time on the monotonic clock, the request must not be sent.

        # The transport sets these.
        self.sent = False
        self.status: int | None = None
        self.http_version: str | None = None
        self.headers: dict[str, str] | None = None
        self.chunks: list[bytes] = []
        self.outcome = Outcome.OK
        self.error: str | None = None
        self.needs_http1 = False  # The server refused the request for being in HTTP/2.
        self.is_unconnected = False  # The connection was refused, by the proxy if there is one.
        self.tunnel_status: int | None = None  # This is a proxy's answer to CONNECT.
        self.session_headers: dict[str, str] = {}  # These are all the headers that a user's own Session sent.

        self._bytes_wanted = bytes_wanted
        self._wanted = self._received = 0

    @property
    def extra_headers(self) -> tuple[tuple[str, str], ...]:
        """The headers that a transport adds to those of the job. Of two with one name, the later is sent."""
        return self.own_headers + self._body_headers

    @property
    def is_plain_get(self) -> bool:
        return self.method == "GET" and self.body is None

    @property
    def is_overdue(self) -> bool:
        """Whether it is too late to send. If so, the process was frozen, and another task may hold the host by now."""
        return time.monotonic() > self.send_by

    @property
    def size(self) -> int:
        """The bytes received, with the headers counted as HTTP/1.1 would send them."""
        fields = self.headers or {}
        return self._received + sum(map(len, fields)) + sum(map(len, fields.values())) + 4 * len(fields)

    def begin_body(self, status: int, http_version: str, headers: dict[str, str]) -> None:
        self.status, self.http_version, self.headers = status, http_version, headers
        self._wanted = self._bytes_wanted(status, headers, b"")

    def receive(self, chunk: bytes) -> bool:
        """Add a part of the body. Return False if no more is wanted, so that the transport must stop reading."""
        self.chunks.append(chunk)
        self._received += len(chunk)
        if self._received > self._wanted and self.status and self.headers is not None:
            self.chunks = [b"".join(self.chunks)]
            self._wanted = self._bytes_wanted(self.status, self.headers, self.chunks[0])
        if self._received > self._wanted:
            self.fail(Outcome.TOO_LARGE, "the body is too large")
        return self._received <= self._wanted

    def fail(self, outcome: Outcome, error: str) -> None:
        """Record a failure. Only the first is kept, since later ones follow from it."""
        if self.outcome is Outcome.OK:
            self.outcome = outcome
            self.error = error[:500]

    def time_out(self, seconds: float) -> None:
        if self.sent:
            self.fail(Outcome.TIMEOUT, f"no complete response within {seconds:g} s")
        else:
            self.fail(Outcome.CONNECT_ERROR, f"no connection within {seconds:g} s")

    def break_off(self, error: str) -> None:
        """Record that the connection ended early. The outcome depends on how far the transfer had come."""
        if not self.sent:
            self.fail(Outcome.CONNECT_ERROR, error)
        else:
            self.fail(Outcome.CONNECTION_CLOSED if self.status is None else Outcome.INCOMPLETE, error)


class Transport(Protocol):
    """Sends requests for one fetch task, many at a time. `Transfer` says what it may and may not do."""

    async def perform(self, transfer: Transfer) -> None:
        """Send the request and fill in `transfer`. A network failure becomes its outcome, and is not raised."""

    async def close(self) -> None: ...


def request_headers(job: Job) -> dict[str, str]:
    """Return the headers that every host gets. Credentials for the seeds' hosts or for the proxy are left out."""
    ours = {
        "User-Agent": job.user_agent,
        "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
        "Accept-Encoding": ACCEPTED,
    }
    reserved = dict(headers_for_seeds(job) + headers_for_proxy(job))
    return ours | {name.title(): value for name, value in job.fetch.headers.items() if name.title() not in reserved}


def merged_headers(headers: dict[str, str], cookie: str | None, own: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Add one request's cookies and own headers. A cookie that the host has set replaces the job's of the same name."""
    headers = headers | dict(own)
    if not cookie:
        return headers
    fresh = cookie_names(cookie)
    given = (pair.strip() for pair in headers.get("Cookie", "").split(";"))
    return headers | {"Cookie": "; ".join([*(p for p in given if p and p.partition("=")[0] not in fresh), cookie])}


def ca_file(job: Job) -> str:
    return job.fetch.ca_file or certifi.where()
