"""The DevTools protocol over Chromium's pipe: JSON messages, each ended by a zero byte.

Playwright is not used because of what it costs for each page: see tests/benchmarks/browser_drivers.py.
"""

import asyncio
import json
from collections.abc import Callable
from typing import Any, cast

Message = dict[str, Any]
Listener = Callable[[str, Message], None]


class CommandFailed(Exception):
    """The browser answered a command with an error."""


class Disconnected(Exception):
    """The browser has ended."""


class Connection(asyncio.Protocol):
    """Sends commands, and gives each event to the listener of its session. A session is one tab or one worker."""

    def __init__(self) -> None:
        self.listeners: dict[str, Listener] = {}
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._transport: asyncio.Transport | None = None
        self._replies: dict[int, asyncio.Future[Message]] = {}
        self._last_id = 0
        self._partial = bytearray()

    def send(self, method: str, params: Message | None = None, session: str | None = None) -> None:
        """Send a command whose answer does not matter."""
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": params or {}}
        if session:
            message["sessionId"] = session
        if self._transport and not self._transport.is_closing():
            self._transport.write(json.dumps(message).encode() + b"\0")

    async def call(self, method: str, params: Message | None = None, session: str | None = None) -> Message:
        """Send a command and return its result. A tab that hangs or has crashed never answers."""
        if self.closed.done():
            raise Disconnected
        self.send(method, params, session)
        number = self._last_id
        reply: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._replies[number] = reply
        try:
            return await reply
        finally:
            del self._replies[number]

    def close(self) -> None:
        if self._transport:
            self._transport.abort()
        self.connection_lost(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        if self.closed.done():
            return
        self._transport = None
        self.closed.set_result(None)
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(Disconnected())

    def data_received(self, data: bytes) -> None:
        *ends, rest = data.split(b"\0")
        for end in ends:
            text = (self._partial + end).decode(errors="replace")
            self._partial.clear()
            self._dispatch(json.loads(text))
        self._partial += rest

    def _dispatch(self, message: Message) -> None:
        if "id" not in message:
            if listener := self.listeners.get(message.get("sessionId", "")):
                listener(message["method"], message.get("params", {}))
        elif (reply := self._replies.get(message["id"])) and not reply.done():
            if "error" in message:
                reply.set_exception(CommandFailed(message["error"].get("message")))
            else:
                reply.set_result(message["result"])
