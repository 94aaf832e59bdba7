"""The second transport: a requests Session, on threads.

It serves `fetch.transport: requests`, a user's own Session (`plugins.session`), and the origins whose responses libcurl
rejects. It is slower than libcurl, speaks only HTTP/1, and reads more kinds of malformed response.
"""

import asyncio
import http.client
import re
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any

import requests
import urllib3

from raycrawl.config import plugins
from raycrawl.config.job import Job
from raycrawl.net.transports.adapters import Adapter, Attempt, current, with_our_connections
from raycrawl.net.transports.http1 import LenientResponse
from raycrawl.net.transports.transfer import Transfer, merged_headers, request_headers
from raycrawl.records.outcomes import Outcome
from raycrawl.web.http.headers import decode_field, merge


class RequestsTransport:
    """Performs up to `connections` transfers at once, each on a thread.

    An exception in a user's Session becomes the outcome PLUGIN_ERROR of that one transfer.
    """

    def __init__(self, job: Job, connections: int) -> None:
        self._timeout = job.fetch.timeout
        self._proxies = {"all": job.fetch.proxy} if job.fetch.proxy else {}
        self._headers = request_headers(job)
        self._has_users_session = job.plugins.session is not None
        self._options: dict[str, Any] = {"stream": True, "timeout": self._timeout, "proxies": self._proxies}
        if self._has_users_session:
            self._session = with_our_connections(
                plugins.make_session(job.plugins.session or "", job.plugins.path), connections
            )
            self._options |= {"verify": job.fetch.ca_file or self._session.verify, "cert": self._session.cert}
            usual = requests.utils.default_headers()
            named = {name.title() for name in job.fetch.headers}
            own = {name.title(): value for name, value in self._session.headers.items() if value != usual.get(name)}
            self._headers |= {name: str(value) for name, value in own.items() if value and name not in named}
        else:
            self._session = requests.Session()
            adapter = Adapter(job, connections)
            self._session.mount("http://", adapter)
            self._session.mount("https://", adapter)
        self._session.trust_env = False
        self._threads = ThreadPoolExecutor(connections, "requests")

    async def perform(self, transfer: Transfer) -> None:
        attempt = Attempt(transfer, bool(self._proxies))
        work = attempt.loop.run_in_executor(self._threads, self._perform, attempt)
        try:
            # Socket timeouts restart with every byte, so the deadline is kept from here.
            done, _ = await asyncio.wait([work], timeout=self._timeout)
            if done:
                work.result()
            else:
                transfer.time_out(self._timeout)
        finally:
            attempt.end()

    async def headers_for(self, transfer: Transfer) -> dict[str, str]:
        """Return the headers that a user's Session would send, or none if its code raises or takes too long."""
        work = asyncio.get_running_loop().run_in_executor(self._threads, self._prepared, transfer)
        await asyncio.wait([work], timeout=self._timeout)
        return transfer.session_headers

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._session.close()

    def _perform(self, attempt: Attempt) -> None:
        current.attempt = attempt
        transfer = attempt.transfer
        try:
            if prepared := self._prepared(transfer):
                # Bypass Session.send, which reads a redirect's whole body even when told not to follow it.
                response = self._session.get_adapter(transfer.url).send(prepared, **self._options)
                response.raw = _raw(response, transfer)
                with response:
                    _read(response.raw, attempt)
        except (OSError, ValueError, http.client.HTTPException, urllib3.exceptions.HTTPError) as error:
            if not attempt.ended:
                self._record_failure(transfer, error)
        except (Exception, SystemExit) as error:
            self._record_session_error(transfer, error)
        finally:
            with attempt.lock:
                attempt.socket = None  # The connection is back in the pool, or closed.

    def _prepared(self, transfer: Transfer) -> requests.PreparedRequest | None:
        headers = self._headers
        if self._session.cookies:
            # Add the Session's cookies here, since requests leaves them out of a request that has a Cookie header.
            bare = requests.Request("GET", transfer.url).prepare()
            if cookie := requests.cookies.get_cookie_header(self._session.cookies, bare):
                headers = merged_headers(headers, cookie, ())
        if transfer.body is not None:
            headers = {"Content-Type": "application/x-www-form-urlencoded"} | headers  # libcurl has the same default.
        headers = merged_headers(headers, transfer.cookie, transfer.extra_headers)
        request = requests.Request(transfer.method, transfer.url, headers, data=transfer.body)
        try:
            prepared = self._session.prepare_request(request)
        except (Exception, SystemExit) as error:
            self._record_session_error(transfer, error)
            return None
        # A host's own login wins over the Session's.
        prepared.headers.update((name, value) for name, value in transfer.own_headers if name == "Authorization")
        if self._has_users_session:
            transfer.session_headers = {name: str(value) for name, value in prepared.headers.items()}
        return prepared

    def _record_session_error(self, transfer: Transfer, error: BaseException) -> None:
        if not self._has_users_session:
            raise error
        transfer.fail(Outcome.PLUGIN_ERROR, plugins.describe_error("plugins.session", error))

    def _record_failure(self, transfer: Transfer, error: BaseException) -> None:
        """Turn an exception into the transfer's outcome. requests and urllib3 each wrap the one that says why."""
        while cause := error.__cause__ or error.__context__:
            if isinstance(error, http.client.HTTPException | ssl.SSLError):
                break
            error = cause
        message = str(error) or type(error).__name__
        transfer.is_unconnected = isinstance(error, ConnectionRefusedError | socket.gaierror)
        if tunnel := re.match(r"Tunnel connection failed: (\d+)", message):
            transfer.tunnel_status = int(tunnel[1])
        if isinstance(error, TimeoutError):
            transfer.time_out(self._timeout)
        elif isinstance(error, ssl.SSLError | ssl.CertificateError) and not transfer.sent:
            transfer.fail(Outcome.TLS_ERROR, message)
        elif isinstance(error, OSError) or transfer.status is not None or not transfer.sent:
            transfer.break_off(message)
        else:
            transfer.fail(Outcome.BAD_RESPONSE, message)


def _raw(response: requests.Response, transfer: Transfer) -> urllib3.HTTPResponse:
    """Return the response as a stream, even if a user's adapter has read the body or has made up the response."""
    if isinstance(response.raw, urllib3.HTTPResponse) and not response._content_consumed and transfer.sent:
        return response.raw
    transfer.sent = True
    framing = ("content-encoding", "content-length", "transfer-encoding")
    headers = {name: value for name, value in response.headers.items() if name.lower() not in framing}
    return urllib3.HTTPResponse(BytesIO(response.content), headers, response.status_code, preload_content=False)


def _read(raw: Any, attempt: Attempt) -> None:
    transfer = attempt.transfer
    if isinstance(raw._original_response, LenientResponse):
        fields = raw._original_response.fields
    else:
        fields = merge((name, decode_field(text.encode("latin-1"), name)) for name, text in raw.headers.items())
    with attempt.lock:
        if attempt.ended:
            return
        transfer.begin_body(raw.status, {10: "1.0", 20: "2"}.get(raw.version, "1.1"), fields)
    while (chunk := raw.read1(2**16, decode_content=False)) and not attempt.ended:
        if not transfer.receive(chunk):
            return
    with attempt.lock:
        if not attempt.ended:
            attempt.socket = None
            raw.release_conn()
