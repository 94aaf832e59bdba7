"""Adapters and connections that make the requests library send a request once, to the address that was checked."""

import asyncio
import socket
import ssl
import threading
from contextlib import suppress
from functools import lru_cache
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection

from raycrawl.config.job import Job
from raycrawl.net.transports.http1 import LenientResponse
from raycrawl.net.transports.transfer import CIPHERS, Transfer, ca_file
from raycrawl.web.urls import path_and_query

# `current.attempt` is the thread's Attempt. urllib3 has no way to pass a request's own values down to its connection.
current = threading.local()


class Attempt:
    """A transfer that runs on a thread, and that the event loop can cut short with `end`.

    `lock` guards `ended` and `socket`, so that no request is sent after the end, and so that `end` never shuts down a
    socket that has gone back to the pool.
    """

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
                    # Shut down the plain socket beneath TLS, which wakes the thread if it is blocked in a read.
                    socket.socket.shutdown(self.socket, socket.SHUT_RDWR)


class _Connection(HTTPConnection):
    """Connects to the checked address, and sends the URL as it is."""

    response_class = LenientResponse
    _address: str | None = None
    _has_been_used = False

    def _new_conn(self) -> socket.socket:
        attempt: Attempt = current.attempt
        self._address = attempt.transfer.address
        if attempt.proxied:
            return super()._new_conn()
        return urllib3.util.connection.create_connection(
            (self._address, self.port), self.timeout, socket_options=self.socket_options
        )

    def request(self, method: str, url: str, body: Any = None, headers: Any = None, **options: Any) -> None:
        attempt: Attempt = current.attempt
        transfer = attempt.transfer
        is_stale = self._address != transfer.address or (transfer.fresh_connection and self._has_been_used)
        if self.sock is not None and is_stale and not attempt.proxied:
            self.close()
        if self.sock is None:
            self.connect()
        # urllib3 has escaped the path and query anew, and some servers tell the two spellings apart.
        url = path_and_query(transfer.url) if url.startswith("/") else transfer.url
        with attempt.lock:
            if attempt.ended or transfer.is_overdue:
                raise TimeoutError
            attempt.socket, transfer.sent = self.sock, True
        self._has_been_used = True
        super().request(method, url, body, headers, **options)
        if transfer.on_sent:
            attempt.loop.call_soon_threadsafe(transfer.on_sent)

    def close(self) -> None:
        self._has_been_used = False
        super().close()


class _TlsConnection(_Connection, HTTPSConnection):
    pass


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection


class _TlsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _TlsConnection


@lru_cache(maxsize=64)
def _tls_context(roots: str, intermediates: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(roots, cadata=intermediates or None)
    context.set_ciphers(CIPHERS)
    return context


class Adapter(HTTPAdapter):
    """The adapter for a job that brings no Session. It applies the TLS settings of each transfer."""

    def __init__(self, job: Job, connections: int) -> None:
        self._roots = ca_file(job)
        # Fill the cache now, so that the first threads do not each load the root certificates.
        _tls_context(self._roots, "")
        super().__init__(pool_connections=connections, pool_maxsize=1)
        _use_our_pools(self)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] != "https":
            return host, {}
        transfer: Transfer = current.attempt.transfer
        return host, {"ssl_context": _tls_context(self._roots, transfer.intermediates)}

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """Do nothing, since the TLS context verifies. The default would add certifi's roots for every connection."""


def with_our_connections(session: requests.Session, connections: int) -> requests.Session:
    """Make the adapters of a user's Session connect only to the checked address, and leave retries to the scheduler."""
    for adapter in session.adapters.values():
        if isinstance(adapter, HTTPAdapter):
            adapter.max_retries = urllib3.Retry(0, read=False)
            adapter.init_poolmanager(connections, 1)
            _use_our_pools(adapter)
    return session


def _use_our_pools(adapter: HTTPAdapter) -> None:
    pools = adapter.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}
    usual = adapter.proxy_manager_for

    def proxy_manager_for(proxy: str, **options: Any) -> Any:
        manager = usual(proxy, **options)
        manager.pool_classes_by_scheme = pools
        return manager

    adapter.proxy_manager_for = proxy_manager_for  # type: ignore[method-assign]
