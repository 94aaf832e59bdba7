"""libcurl's multi interface on the event loop.

pycurl's own AsyncCurlMulti adds and removes a loop reader and two timers for each request. Here the loop watches
one selector, and a timer that would fire too early is left alone.
"""

import asyncio
import math
import selectors

import pycurl

_EVENTS = {
    pycurl.POLL_IN: selectors.EVENT_READ,
    pycurl.POLL_OUT: selectors.EVENT_WRITE,
    pycurl.POLL_INOUT: selectors.EVENT_READ | selectors.EVENT_WRITE,
}
_READINESS = {
    selectors.EVENT_READ: pycurl.CSELECT_IN,
    selectors.EVENT_WRITE: pycurl.CSELECT_OUT,
    selectors.EVENT_READ | selectors.EVENT_WRITE: pycurl.CSELECT_IN | pycurl.CSELECT_OUT,
}

Completion = tuple[int, str | bytes]  # A transfer ends with libcurl's error code and message.


class CurlMulti:
    """Runs easy handles side by side, and owns the pool of connections that they share."""

    def __init__(self, connections: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._selector = selectors.DefaultSelector()
        self._watched: set[int] = set()
        self._completions: dict[pycurl.Curl, asyncio.Future[Completion]] = {}
        self._timer: asyncio.Handle | None = None
        self._timer_due = math.inf
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, connections)
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._multi.setopt(pycurl.M_TIMERFUNCTION, self._set_timer)
        self._loop.add_reader(self._selector.fileno(), self._on_sockets)

    def start(self, curl: pycurl.Curl) -> asyncio.Future[Completion]:
        """Begin the handle's transfer. If the future is cancelled, the caller must `remove` the handle."""
        self._multi.add_handle(curl)
        completion = self._completions[curl] = self._loop.create_future()
        return completion

    def remove(self, curl: pycurl.Curl, completion: Completion | None = None) -> None:
        if future := self._completions.pop(curl, None):
            self._multi.remove_handle(curl)
            if completion and not future.done():
                future.set_result(completion)

    def close(self) -> None:
        self._loop.remove_reader(self._selector.fileno())
        self._multi.close()
        self._selector.close()
        if self._timer:
            self._timer.cancel()

    def _watch(self, wanted: int, socket: int, *_context: object) -> None:
        if socket in self._watched:
            self._watched.remove(socket)
            self._selector.unregister(socket)
        if wanted in _EVENTS:
            self._watched.add(socket)
            self._selector.register(socket, _EVENTS[wanted])

    def _set_timer(self, milliseconds: int) -> None:
        due = self._loop.time() + milliseconds / 1000
        if milliseconds >= 0 and due < self._timer_due:
            if self._timer:
                self._timer.cancel()
            self._timer = self._loop.call_later(milliseconds / 1000, self._on_timer)
            self._timer_due = due

    def _on_timer(self) -> None:
        self._timer, self._timer_due = None, math.inf
        self._multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        self._collect()
        self._set_timer(self._multi.timeout())

    def _on_sockets(self) -> None:
        for key, events in self._selector.select(0):
            self._multi.socket_action(key.fd, _READINESS[events])
        self._collect()

    def _collect(self) -> None:
        _, done, failed = self._multi.info_read()
        for curl in done:
            self.remove(curl, (pycurl.E_OK, ""))
        for curl, code, message in failed:
            self.remove(curl, (code, message))
