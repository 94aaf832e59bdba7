"""HTTP/2 for the requests transport, one stream at a time.

It is needed even under default settings. libcurl rejects an HTTP/2 response that has a field such as `Connection` or
`Upgrade`, and the origin then moves to the requests transport. If that server also refuses HTTP/1.1, only this module
can read it. urllib3's own HTTP/2 cannot be used: it cannot fall back to HTTP/1.1, and it buffers a body without limit.
"""

import io
import socket
from collections import deque
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any

import urllib3
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error
from h2.settings import SettingCodes

_WINDOW = 2**22


class Http1Required(ConnectionError):
    """The server answered with the error HTTP_1_1_REQUIRED (RFC 9113 §7)."""


class Http2Connection:
    """Sends GET requests on a TLS socket that has agreed on HTTP/2. Each response must be read before the next."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._state = H2Connection(H2Configuration(header_encoding="latin-1", validate_inbound_headers=False))
        self._state.initiate_connection()
        self._state.update_settings({SettingCodes.ENABLE_PUSH: 0, SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW})
        self._state.increment_flow_control_window(_WINDOW)
        self._events: deque[events.Event] = deque()
        self._stream = 0

    def request(self, authority: str, path: str, headers: Mapping[str, str]) -> None:
        fields = [(":method", "GET"), (":scheme", "https"), (":authority", authority), (":path", path)]
        # h2 would send text as UTF-8, and a cookie has a character for each of its bytes.
        encoded = [(name, value.encode("latin-1")) for name, value in [*fields, *headers.items()]]
        try:
            self._stream = self._state.get_next_available_stream_id()
            self._state.send_headers(self._stream, encoded, end_stream=True)
        except H2Error as error:
            raise ConnectionError(f"HTTP/2: {error}") from None
        self._socket.sendall(self._state.data_to_send())

    def response(self) -> urllib3.HTTPResponse:
        while not isinstance(event := self._next_event(), events.ResponseReceived):
            pass
        fields = [(str(name), str(value)) for name, value in event.headers]
        return urllib3.HTTPResponse(
            body=_Body(self),
            headers=urllib3.HTTPHeaderDict([(name, value) for name, value in fields if not name.startswith(":")]),
            status=int(dict(fields).get(":status", "")),
            version=20,
            preload_content=False,
            decode_content=False,
            enforce_content_length=False,  # h2 checks the length, and the stream must be read to its end.
        )

    def read(self) -> bytes:
        """Return the next part of the body, or nothing at its end."""
        while not isinstance(event := self._next_event(), events.StreamEnded):
            if isinstance(event, events.DataReceived):
                self._state.acknowledge_received_data(event.flow_controlled_length, self._stream)
                if event.data:
                    return event.data
        return b""

    def _next_event(self) -> events.Event:
        while not self._events:
            if pending := self._state.data_to_send():
                self._socket.sendall(pending)
            data = self._socket.recv(2**16)
            if not data:
                raise ConnectionError("the connection closed")
            try:
                self._events.extend(self._state.receive_data(data))
            except H2Error as error:
                raise HTTPException(f"HTTP/2: {error}") from None
        event = self._events.popleft()
        # This error may end the stream or the connection.
        if getattr(event, "error_code", None) == ErrorCodes.HTTP_1_1_REQUIRED:
            raise Http1Required("the server requires HTTP/1.1")
        if isinstance(event, events.StreamReset) and event.stream_id == self._stream:
            raise ConnectionError("the server reset the stream")
        return event


class _Body(io.BufferedIOBase):
    def __init__(self, connection: Http2Connection) -> None:
        self._connection = connection

    def read1(self, size: Any = -1) -> bytes:
        """Return one frame's data, whatever `size` is. A frame never holds more than 16 KiB."""
        if not (chunk := self._connection.read()):
            self.close()
        return chunk
