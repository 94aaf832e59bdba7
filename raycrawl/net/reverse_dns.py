"""Forward-confirmed reverse DNS, which tells whether a client in an access log is the crawler that it claims to be.

Whoever holds an address can give it any reverse name, so a name counts only if it resolves back to that address.
"""

from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from ipaddress import ip_address
from typing import Any

import pycares

from raycrawl.net.dns_client import NO_SUCH_NAME

_AT_ONCE, _MOST_NAMES = 50, 3


class _NoAnswer(Exception):
    """DNS failed, so it is not known whether the name exists."""


def confirmed_names(addresses: Collection[str], nameservers: list[str]) -> dict[str, list[str] | None]:
    """Return the confirmed names of each address, or None for an address about which DNS gave no answer either way.

    If it gives no answer for any of the first batch, the resolver is taken to be down, and no more are asked.
    """
    channel = pycares.Channel(timeout=2, tries=2, servers=nameservers or None)
    listed = sorted(addresses)
    answers = dict[str, list[str] | None].fromkeys(addresses)
    try:
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            for part in (listed[: 2 * _AT_ONCE], listed[2 * _AT_ONCE :]):
                answers.update(zip(part, threads.map(lambda each: _confirmed(channel, each), part), strict=True))
                if all(names is None for names in answers.values()):
                    break
    finally:
        channel.close()
    return answers


def _confirmed(channel: pycares.Channel, text: str) -> list[str] | None:
    try:
        address = ip_address(text.partition("%")[0])
        kind = pycares.QUERY_TYPE_A if address.version == 4 else pycares.QUERY_TYPE_AAAA
        names = [record.dname for record in _ask(channel, address.reverse_pointer, pycares.QUERY_TYPE_PTR)]
        return [
            name.lower().rstrip(".")
            for name in names[:_MOST_NAMES]
            if address in (ip_address(record.addr) for record in _ask(channel, name, kind))
        ]
    except (_NoAnswer, ValueError):  # Some logs have names in place of addresses.
        return None


def _ask(channel: pycares.Channel, name: str, kind: int) -> list[Any]:
    future: Future[tuple[Any, int | None]] = Future()
    channel.query(name, kind, callback=lambda answer, error: future.set_result((answer, error)))
    answer, error = future.result()
    if error is not None and error not in NO_SUCH_NAME:
        raise _NoAnswer
    return [] if error is not None else [record.data for record in answer.answer if record.type == kind]
