"""Sends DNS queries, within the machine's budget of packets."""

import asyncio
import os
import re
import socket
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

import pycares

from raycrawl.net.dns_budget import MachineBudget, is_on_this_machine

# With one of these errors, DNS has answered that there is no such name. Any other leaves the question open.
NO_SUCH_NAME = (pycares.errno.ARES_ENOTFOUND, pycares.errno.ARES_ENODATA, pycares.errno.ARES_EBADNAME)

_ARES_AI_NOSORT = 1 << 7  # Sorting would connect a socket to each address before the guard has seen it.
_TRIES = 2
_RECORD_TYPES = 2  # A query sends one packet for A, and one for AAAA.
_EARLIEST_RETRY = 0.25  # c-ares shortens its timeout for a quick server, but not below this.


class DnsClient:
    """Sends queries with c-ares. Unless every server is on this machine, they keep to the machine's budget."""

    def __init__(self, servers: list[str]) -> None:
        # With ndots=1 a name that has a dot is asked for as it is, before the search list is tried.
        self._channel = pycares.Channel(timeout=2, tries=_TRIES, ndots=1, servers=servers or None)
        servers = self._channel.servers
        self._budget = None if all(map(is_on_this_machine, servers)) else MachineBudget()
        self._most_packets = _RECORD_TYPES * (_TRIES * len(servers) + len(_search_list()))

    @property
    def has_budget(self) -> bool:
        return self._budget is not None

    async def query(self, name: str) -> tuple[Any, int | None]:
        """Return c-ares's answer and its error code, which is None on success. Its timeout starts when it is sent."""
        if self._budget is None:
            return await self._send(name)
        # c-ares does not tell what it sends. So its retries and the search list are paid for in advance.
        await self._budget.take(self._most_packets)
        sent_at = monotonic()
        answer, error = await self._send(name)
        if error is None and monotonic() - sent_at < _EARLIEST_RETRY:
            self._budget.give_back(self._most_packets - _RECORD_TYPES)
        return answer, error

    def close(self) -> None:
        self._channel.close()
        if self._budget:
            self._budget.close()

    async def _send(self, name: str) -> tuple[Any, int | None]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[tuple[Any, int | None]] = loop.create_future()

        def settle(answer: Any, error: int | None) -> None:
            if not future.done():
                future.set_result((answer, error))

        def deliver(answer: Any, error: int | None) -> None:
            # c-ares calls this on its own thread, perhaps after the task has ended.
            if not loop.is_closed():
                loop.call_soon_threadsafe(settle, answer, error)

        try:
            self._channel.getaddrinfo(name, None, type=socket.SOCK_STREAM, flags=_ARES_AI_NOSORT, callback=deliver)
        except (ValueError, RuntimeError):
            return None, pycares.errno.ARES_EBADNAME
        return await future


def _search_list() -> list[str]:
    """Return the domains under which c-ares also tries a name that does not exist."""
    lines = []
    with suppress(OSError):
        lines = re.findall(r"^(?:search|domain)\b(.*)", Path("/etc/resolv.conf").read_text("latin-1"), re.MULTILINE)
    return os.environ.get("LOCALDOMAIN", lines[-1] if lines else "").split()
