"""The second transport: a requests Session, on threads."""

import asyncio
import http.client
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection

from raycrawl.job import Job
from raycrawl.net.http1 import LenientResponse
from raycrawl.net.http2 import Http2Connection
from raycrawl.net.transfer import CIPHERS, Transfer, ca_file, request_headers, with_cookie
from raycrawl.records import Outcome
from raycrawl.web.headers import decode_field, merge
from raycrawl.web.urls import origin_of, path_and_query

_current = threading.local()  # urllib3 has no way to pass a request's own values down to its connection


class _Attempt:
    """A transfer on a thread, which the event loop can cut short."""

    def __init__(self, transfer: Transfer, proxied: bool) -> None:
        self.transfer = transfer
        self.proxied = proxied
        self.loop = asyncio.get_running_loop()
        self.lock = threading.Lock()
        self.socket: socket.socket | None = None
        self.ended = False

    def end(self) -> None:
        with self.lock:
            self.ended = True
            if self.socket:
                with suppress(OSError):
                    socket.socket.shutdown(self.socket, socket.SHUT_RDWR)  # beneath TLS, to wake a blocked read


class _Connection(HTTPConnection):
    """Connects to the checked address, sends the URL as it is, and speaks HTTP/2 where the server offers it."""

    response_class = LenientResponse
    _address: str | None = None
    _has_been_used = False
    _http2: Http2Connection | None = None

    def _new_conn(self) -> socket.socket:
        attempt: _Attempt = _current.attempt
        self._address = attempt.transfer.address
        if attempt.proxied:
            return super()._new_conn()
        return urllib3.util.connection.create_connection(
            (self._address, self.port), self.timeout, socket_options=self.socket_options
        )

    def request(self, method: str, url: str, body: Any = None, headers: Any = None, **options: Any) -> None:
        attempt: _Attempt = _current.attempt
        transfer = attempt.transfer
        is_stale = self._address != transfer.address or (transfer.fresh_connection and self._has_been_used)
        if self.sock is not None and is_stale and not attempt.proxied:
            self.close()
        if self.sock is None:
            self.connect()
        # urllib3 has re-escaped the target, and some servers tell the two spellings apart.
        url = path_and_query(transfer.url) if url.startswith("/") else transfer.url
        with attempt.lock:
            if attempt.ended or transfer.is_overdue:
                raise TimeoutError
            attempt.socket, transfer.sent = self.sock, True
        self._has_been_used = True
        if isinstance(self.sock, ssl.SSLSocket) and self.sock.selected_alpn_protocol() == "h2":
            self._http2 = self._http2 or Http2Connection(self.sock)
            self._http2.request(origin_of(transfer.url).removeprefix("https://"), url, headers)
        else:
            super().request(method, url, body, headers, **options)
        if transfer.on_sent:
            attempt.loop.call_soon_threadsafe(transfer.on_sent)

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        return self._http2.response() if self._http2 else super().getresponse()

    def close(self) -> None:
        self._http2, self._has_been_used = None, False
        super().close()


class _TlsConnection(_Connection, HTTPSConnection):
    pass


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection


class _TlsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _TlsConnection


class _Http2Context(ssl.SSLContext):
    def set_alpn_protocols(self, alpn_protocols: Any) -> None:
        """urllib3 calls this for each connection, with HTTP/1.1 alone."""


class _Adapter(HTTPAdapter):
    def __init__(self, job: Job, connections: int) -> None:
        self._context = _Http2Context(ssl.PROTOCOL_TLS_CLIENT)
        self._context.load_verify_locations(ca_file(job))
        self._context.set_ciphers(CIPHERS)
        ssl.SSLContext.set_alpn_protocols(self._context, ["h2", "http/1.1"])
        super().__init__(pool_connections=connections, pool_maxsize=1)
        self.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        manager = super().proxy_manager_for(proxy, **options)
        manager.pool_classes_by_scheme = self.poolmanager.pool_classes_by_scheme
        return manager

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {"ssl_context": self._context} if host["scheme"] == "https" else {}

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """The context verifies. The default would add certifi's roots to it for every connection."""


class RequestsTransport:
    def __init__(self, job: Job, connections: int) -> None:
        self._timeout = job.fetch.timeout
        self._proxies = {"all": job.fetch.proxy} if job.fetch.proxy else {}
        self._headers = request_headers(job)
        self._session = requests.Session()
        self._session.trust_env = False
        adapter = _Adapter(job, connections)
        self._session.mount("http://", adapter)
        self._session.mount("https://", adapter)
        self._threads = ThreadPoolExecutor(connections, "requests")

    async def perform(self, transfer: Transfer) -> None:
        attempt = _Attempt(transfer, bool(self._proxies))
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

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._session.close()

    def _perform(self, attempt: _Attempt) -> None:
        _current.attempt = attempt
        transfer = attempt.transfer
        try:
            request = requests.Request("GET", transfer.url, with_cookie(self._headers, transfer.cookie))
            prepared = self._session.prepare_request(request)
            # Past Session.send, which reads a redirect's whole body even when told not to follow it.
            adapter = self._session.get_adapter(transfer.url)
            with adapter.send(prepared, stream=True, timeout=self._timeout, proxies=self._proxies) as response:
                _read(response.raw, attempt)
        except (OSError, ValueError, http.client.HTTPException, urllib3.exceptions.HTTPError) as error:
            if not attempt.ended:
                self._explain(transfer, error)
        finally:
            with attempt.lock:
                attempt.socket = None  # it is back in the pool, or closed

    def _explain(self, transfer: Transfer, error: BaseException) -> None:
        while cause := error.__cause__ or error.__context__:
            if isinstance(error, http.client.HTTPException | ssl.SSLError):
                break
            error = cause
        message = str(error) or type(error).__name__
        if isinstance(error, TimeoutError):
            transfer.time_out(self._timeout)
        elif isinstance(error, ssl.SSLError | ssl.CertificateError) and not transfer.sent:
            transfer.fail(Outcome.TLS_ERROR, message)
        elif isinstance(error, OSError) or transfer.status is not None or not transfer.sent:
            transfer.break_off(message)
        else:
            transfer.fail(Outcome.BAD_RESPONSE, message)


def _read(raw: Any, attempt: _Attempt) -> None:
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
