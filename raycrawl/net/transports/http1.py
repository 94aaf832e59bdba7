"""The head of an HTTP/1 response, read as browsers read it.

http.client takes the first line that is no field for the end of the head, stops at 100 fields, and takes a 103 for
the final response. So the head is read here, and http.client is shown only what frames the body.
"""

import io
import re
from http.client import HTTPException, HTTPResponse, RemoteDisconnected
from typing import Any

from raycrawl.web.http.headers import fields_of

MAX_HEAD_BYTES = 300 * 1024  # as in libcurl

_STATUS_LINE = re.compile(rb".{0,4}?HTTP/(\d(?:\.\d)?)\s+([1-9]\d\d)\b", re.IGNORECASE)


class LenientResponse(HTTPResponse):
    fields: dict[str, str]
    fp: Any
    _room = MAX_HEAD_BYTES

    def begin(self) -> None:
        status = 100
        while status < 200:
            version, status = self._status_line()
            self.fields = fields_of(b"\n".join(iter(self._line, b"")))
        head = f"HTTP/{'1.0' if version == b'1.0' else '1.1'} {status} -\r\n{_framing(self.fields)}\r\n"
        stream, self.fp = self.fp, io.BytesIO(head.encode())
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
        line: bytes = self.fp.readline(self._room + 1)
        is_first, self._room = self._room == MAX_HEAD_BYTES, self._room - len(line)
        if self._room < 0:
            raise HTTPException(f"the headers are over {MAX_HEAD_BYTES} bytes")
        if not line.endswith(b"\n") and not (is_first and line):
            raise RemoteDisconnected("the connection closed " + ("with no response" if is_first else "in the headers"))
        return line.rstrip(b"\r\n")


def _framing(fields: dict[str, str]) -> str:
    """RFC 9112 §6.3. With neither chunks nor a length that can be read, the body ends with the connection."""
    connection = fields.get("connection", "").lower()
    lines = [f"Connection: {wish}" for wish in ("close", "keep-alive") if wish in connection][:1]
    lengths = set(re.split(r"[,\s]+", fields.get("content-length", "")))
    if "chunked" in fields.get("transfer-encoding", "").lower():
        lines.append("Transfer-Encoding: chunked")
    elif all(re.fullmatch(r"[0-9]{1,18}", length) for length in lengths):
        if len(lengths) > 1:
            raise HTTPException("the Content-Length fields disagree")
        lines.append(f"Content-Length: {lengths.pop()}")
    return "".join(line + "\r\n" for line in lines)
