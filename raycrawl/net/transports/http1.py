"""The head (status line and headers) of an HTTP/1 response, read as leniently as browsers read it.

http.client ends the head at the first line that is not a field, stops at 100 fields, and treats a 103 as the final
response. So the head is read here, and http.client is shown only the fields that say where the body ends.
"""

import io
import re
from http.client import HTTPException, HTTPResponse, RemoteDisconnected
from typing import Any

from raycrawl.web.http.headers import fields_of

MAX_HEAD_BYTES = 300 * 1024  # libcurl has the same limit.

_STATUS_LINE = re.compile(rb".{0,4}?HTTP/(\d(?:\.\d)?)\s+([1-9]\d\d)\b", re.IGNORECASE)


class LenientResponse(HTTPResponse):
    """A response of http.client that reads its own head.

    After `begin`, `fields` holds all the headers, while the inherited `headers` holds only the framing ones.
    """

    fields: dict[str, str]
    fp: Any
    _bytes_left = MAX_HEAD_BYTES

    def begin(self) -> None:
        status = 100
        while status < 200:
            version, status = self._status_line()
            self.fields = fields_of(b"\n".join(iter(self._line, b"")))
        head = f"HTTP/{'1.0' if version == b'1.0' else '1.1'} {status} -\r\n{_framing(self.fields)}\r\n"
        stream = self.fp
        self.fp = io.BytesIO(head.encode())
        try:
            super().begin()
        finally:
            self.fp = stream

    def _status_line(self) -> tuple[bytes, int]:
        while not (line := self._line()):
            pass
        if match := _STATUS_LINE.match(line):
            return match[1], int(match[2])
        raise HTTPException(f"no status line: {line[:100]!r}")

    def _line(self) -> bytes:
        line: bytes = self.fp.readline(self._bytes_left + 1)
        is_first = self._bytes_left == MAX_HEAD_BYTES
        self._bytes_left -= len(line)
        if self._bytes_left < 0:
            raise HTTPException(f"the headers are over {MAX_HEAD_BYTES} bytes")
        if not line.endswith(b"\n") and not (is_first and line):
            raise RemoteDisconnected("the connection closed " + ("with no response" if is_first else "in the headers"))
        return line.rstrip(b"\r\n")


def _framing(fields: dict[str, str]) -> str:
    """Return the header lines that say where the body ends, and whether the connection stays open (RFC 9112 §6.3).

    With neither chunks nor a length that can be read, the body ends with the connection.
    """
    connection = fields.get("connection", "").lower()
    lines = [f"Connection: {option}" for option in ("close", "keep-alive") if option in connection][:1]
    lengths = set(re.split(r"[,\s]+", fields.get("content-length", "")))
    if "chunked" in fields.get("transfer-encoding", "").lower():
        lines.append("Transfer-Encoding: chunked")
    elif all(re.fullmatch(r"[0-9]{1,18}", length) for length in lengths):
        if len(lengths) > 1:
            raise HTTPException("the Content-Length fields disagree")
        lines.append(f"Content-Length: {lengths.pop()}")
    return "".join(line + "\r\n" for line in lines)
