"""The default transport: libcurl's multi interface."""

import asyncio
import re
from pathlib import Path

import pycurl

from raycrawl.config.job import Job
from raycrawl.net.transports.curl_multi import CurlMulti
from raycrawl.net.transports.transfer import CIPHERS, Transfer, ca_file, merged_headers, request_headers
from raycrawl.records.outcomes import Outcome
from raycrawl.web.http.headers import decode_field, fields_of
from raycrawl.web.urls import origin_of, path_and_query

_RECEIVE_BYTES = 2**17  # Most responses then take one read. libcurl has one such buffer for all its transfers.
_STATUS_LINE = re.compile(rb"HTTP/([\d.]+)\s+([2-9]\d\d)", re.IGNORECASE)
_TLS_ERRORS = {pycurl.E_SSL_CONNECT_ERROR, pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CIPHER}
_UNCONNECTED = {pycurl.E_COULDNT_CONNECT, pycurl.E_COULDNT_RESOLVE_PROXY}
# These errors mean that the connection ended, and not that the response was malformed.
_BROKEN_OFF = {
    *_TLS_ERRORS,
    pycurl.E_COULDNT_CONNECT,  # After sending, this or a TLS error means that libcurl failed to reconnect.
    pycurl.E_GOT_NOTHING,
    pycurl.E_RECV_ERROR,
    pycurl.E_SEND_ERROR,
    pycurl.E_PARTIAL_FILE,
    pycurl.E_ABORTED_BY_CALLBACK,
    pycurl.E_HTTP2,
    92,  # This is CURLE_HTTP2_STREAM.
}


def connect_to(address: str) -> list[str]:
    """Return the value of CONNECT_TO that sends any host's requests to this address."""
    return [f"::[{address}]:" if ":" in address else f"::{address}:"]


def _ends_with_connection(transfer: Transfer) -> bool:
    """Whether only the closing of the connection marks the end of the body (RFC 9112 §6.3)."""
    is_http1 = (transfer.http_version or "").startswith("1")
    return is_http1 and not {"content-length", "transfer-encoding"} & (transfer.headers or {}).keys()


class CurlTransport:
    """Performs many transfers at once on the event loop, and keeps up to `connections` connections open.

    It uses HTTP/2 where a TLS server offers it. A response that libcurl rejects gets the outcome BAD_RESPONSE.
    """

    def __init__(self, job: Job, connections: int) -> None:
        self._job = job
        self._multi = CurlMulti(connections)
        self._idle: list[_Handle] = []
        self._http2_origins: set[str] = set()  # It stays small, since a transport ends with its task.

    async def perform(self, transfer: Transfer) -> None:
        # A transfer with special options gets a handle of its own, so that no later request can inherit them.
        is_reusable = transfer.is_plain_get and not (transfer.http1_only or transfer.intermediates)
        handle = self._idle.pop() if self._idle and is_reusable else _Handle(self._job, transfer)
        handle.prepare(transfer)
        try:
            handle.finish(*await self._multi.start(handle.curl))
        except asyncio.CancelledError:
            self._multi.remove(handle.curl)
            handle.read_head()
            raise
        if transfer.http_version == "2":
            self._http2_origins.add(origin_of(transfer.url))
        elif handle.was_to_be_resent:
            # libcurl does not say why it would resend. On a new connection, or in HTTP/2, the server has refused the
            # stream, as it does with HTTP_1_1_REQUIRED (RFC 9113 §7).
            was_new = handle.curl.getinfo(pycurl.NUM_CONNECTS) > 1
            transfer.needs_http1 = was_new or origin_of(transfer.url) in self._http2_origins
        if is_reusable:
            self._idle.append(handle)
        else:
            handle.curl.close()  # Its connection stays open, since the multi handle owns that.

    async def close(self) -> None:
        self._multi.close()
        for handle in self._idle:
            handle.curl.close()


class _Handle:
    """An easy handle that is used again and again, since setting its options costs more than a small request."""

    def __init__(self, job: Job, first: Transfer) -> None:
        self._timeout = job.fetch.timeout
        self._proxied = job.fetch.proxy is not None
        self._headers = request_headers(job)
        self._suppressed: list[bytes] = []  # A header line with no value tells libcurl to leave out its own.
        self._lines: list[bytes] = []
        self._transfer: Transfer | None = None
        self.was_to_be_resent = False
        curl = self.curl = pycurl.Curl()
        curl.setopt(pycurl.NOSIGNAL, 1)
        curl.setopt(pycurl.TIMEOUT_MS, round(job.fetch.timeout * 1000))
        curl.setopt(pycurl.PROXY, job.fetch.proxy or "")  # The empty string overrides the environment.
        curl.setopt(pycurl.NOPROXY, "")
        curl.setopt(pycurl.BUFFERSIZE, _RECEIVE_BYTES)
        if not self._proxied:
            # libcurl is given addresses, which it would cache, and it goes through that cache after every transfer.
            curl.setopt(pycurl.DNS_CACHE_TIMEOUT, 0)
        curl.setopt(pycurl.CAINFO, ca_file(job))
        curl.unsetopt(pycurl.CAPATH)  # With a CAPATH, libcurl reloads the certificates for every connection.
        curl.setopt(pycurl.SSL_CIPHER_LIST, CIPHERS)
        if first.intermediates:
            curl.setopt(pycurl.CAINFO_BLOB, Path(ca_file(job)).read_bytes() + b"\n" + first.intermediates.encode())
            curl.setopt(pycurl.SSL_OPTIONS, pycurl.SSLOPT_NO_PARTIALCHAIN)  # The chain must still end in a root.
        version = pycurl.CURL_HTTP_VERSION_1_1 if first.http1_only else pycurl.CURL_HTTP_VERSION_2TLS
        curl.setopt(pycurl.HTTP_VERSION, version)
        curl.setopt(pycurl.HTTP_CONTENT_DECODING, 0)
        curl.setopt(pycurl.HEADERFUNCTION, self._lines.append)
        curl.setopt(pycurl.WRITEFUNCTION, self._on_body)
        curl.setopt(pycurl.PREREQFUNCTION, self._on_connected)
        self._set_method(first.method, first.body)
        self._set_headers(None, ())

    def prepare(self, transfer: Transfer) -> None:
        self._transfer, self.was_to_be_resent = transfer, False
        self._lines.clear()
        self.curl.setopt(pycurl.URL, transfer.url)
        self.curl.setopt(pycurl.FRESH_CONNECT, int(transfer.fresh_connection))
        if not self._proxied:
            self.curl.setopt(pycurl.CONNECT_TO, connect_to(transfer.address))
            # libcurl would change the case of percent-escapes, and some servers tell the spellings apart.
            self.curl.setopt(pycurl.REQUEST_TARGET, path_and_query(transfer.url))
        if (transfer.cookie, transfer.extra_headers) != self._own_headers:
            self._set_headers(transfer.cookie, transfer.extra_headers)

    def finish(self, code: int, message: str | bytes) -> None:
        """Turn libcurl's error code into the transfer's outcome."""
        transfer = self._transfer
        assert transfer is not None
        self.read_head()
        self._transfer = None
        if code == pycurl.E_OK:
            if transfer.status is None:
                transfer.break_off("the connection closed within the headers")
            return
        message = (decode_field(message) if isinstance(message, bytes) else message) or f"libcurl error {code}"
        transfer.tunnel_status = self.curl.getinfo(pycurl.HTTP_CONNECTCODE) or None
        transfer.is_unconnected = code in _UNCONNECTED and not (transfer.sent or transfer.tunnel_status)
        if "close_notify" in message and _ends_with_connection(transfer):
            return  # Many servers leave out TLS's closing alert, and the body is whole all the same.
        if code == pycurl.E_OPERATION_TIMEDOUT:
            transfer.time_out(self._timeout)
        elif code in _TLS_ERRORS and not transfer.sent:
            transfer.fail(Outcome.TLS_ERROR, message)
        elif not transfer.sent or (code in _BROKEN_OFF and (transfer.status or not self._lines)):
            transfer.break_off(message)
        else:
            transfer.fail(Outcome.BAD_RESPONSE, message)

    def read_head(self) -> None:
        """Give the transfer its status and headers, once they are whole. Any 1xx responses before them are dropped."""
        transfer, lines = self._transfer, self._lines
        if transfer is None or not transfer.sent or transfer.status is not None or not lines or lines[-1].strip():
            return
        head = b"".join(lines).replace(b"\r\n", b"\n").rstrip().rpartition(b"\n\n")[2]
        if status_line := _STATUS_LINE.match(head):
            transfer.begin_body(int(status_line[2]), status_line[1].decode(), fields_of(head.partition(b"\n")[2]))

    def _set_method(self, method: str, body: bytes | None) -> None:
        if method == "HEAD":
            self.curl.setopt(pycurl.NOBODY, 1)
        elif method != "GET" or body is not None:
            self.curl.setopt(pycurl.POSTFIELDS, body or b"")
            self.curl.setopt(pycurl.CUSTOMREQUEST, method)
            # Otherwise libcurl asks before it sends a large body, and sends the request again if the answer is 417.
            self._suppressed = [b"Expect:"]

    def _set_headers(self, cookie: str | None, own: tuple[tuple[str, str], ...]) -> None:
        self._own_headers = cookie, own
        headers = merged_headers(self._headers, cookie, own)
        lines = (f"{k}: {v}" if v else f"{k};" for k, v in headers.items())
        encoded = [line.encode("latin-1") for line in lines]  # A cookie may hold any byte.
        self.curl.setopt(pycurl.HTTPHEADER, encoded + self._suppressed)

    def _on_connected(self, *_addresses: object) -> int:
        """libcurl calls this just before it sends a request, which is the last chance to stop it."""
        transfer = self._transfer
        assert transfer is not None
        if transfer.sent:
            # libcurl resends at once when a kept connection dies, but the server may have seen the first request.
            transfer.break_off("the connection closed with no response")
            self.was_to_be_resent = True
            return int(pycurl.PREREQFUNC_ABORT)
        if transfer.is_overdue:
            transfer.time_out(self._timeout)
            return int(pycurl.PREREQFUNC_ABORT)
        transfer.sent = True
        self._lines.clear()  # Any lines so far are a proxy's answer to CONNECT.
        if transfer.on_sent:
            asyncio.get_running_loop().call_soon(transfer.on_sent)  # libcurl sends before the loop runs again.
        return int(pycurl.PREREQFUNC_OK)

    def _on_body(self, chunk: bytes) -> int | None:
        transfer = self._transfer
        assert transfer is not None
        if transfer.status is None:
            self.read_head()
            if transfer.status is None:
                transfer.fail(Outcome.BAD_RESPONSE, "no status line")
                return 0
        return None if transfer.receive(chunk) else 0
