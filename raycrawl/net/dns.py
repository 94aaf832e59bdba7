"""Resolves a host name to the addresses that may be connected to. The shards keep each answer for its TTL."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from fnmatch import fnmatchcase

import pycares

from raycrawl.config.job import Job
from raycrawl.net.dns_budget import PACKETS_A_SECOND
from raycrawl.net.dns_client import NO_SUCH_NAME, DnsClient
from raycrawl.net.guard import is_allowed, plain_address
from raycrawl.records.leases import Lookup
from raycrawl.records.outcomes import Outcome
from raycrawl.web.urls import ascii_name, is_address

_FIXED_TTL = 3600.0
_MAX_QUERIES_AT_ONCE = 100  # A home router drops queries if it gets many more at once.
_CONTROL_ZONE = "com"  # A random name in this zone tests whether the resolver works.


class Resolver:
    """Looks up names, first in `network.hosts` and then in DNS, and applies the address guard. It caches nothing."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._fixed = {ascii_name(name): list(map(str, addresses)) for name, addresses in job.network.hosts.items()}
        self._patterns = [name for name in self._fixed if any(wildcard in name for wildcard in "*?[")]
        self._client: DnsClient | None = None
        self._query_slots = asyncio.Semaphore(_MAX_QUERIES_AT_ONCE)
        # With this many turns for each CPU's task, a query waits only a few seconds for the machine's budget.
        self._turns = asyncio.Semaphore(max(PACKETS_A_SECOND // (os.cpu_count() or 1), 1))

    @asynccontextmanager
    async def turn(self, host: str, seconds: float) -> AsyncIterator[bool]:
        """Hold a turn for a host's lookups, so that they cannot pile up behind the budget until their leases expire.

        This yields False if no turn came within `seconds`. The host must then be left for later.
        """
        if self._fixed_addresses(host) or self._job.fetch.proxy or not self._dns.has_budget:
            yield True
            return
        has_turn = False
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                has_turn = await self._turns.acquire()
        try:
            yield has_turn
        finally:
            if has_turn:
                self._turns.release()

    async def look_up(self, host: str, *, trusted: bool = False) -> Lookup:
        """Return the allowed addresses, or the reason why there are none. A `trusted` host skips the guard."""
        if fixed := self._fixed_addresses(host):
            lookup = Lookup(Outcome.OK, tuple(fixed), _FIXED_TTL)
        elif self._job.fetch.proxy:
            return Lookup(Outcome.OK, (host,), _FIXED_TTL)  # The proxy resolves the name, so it serves as the address.
        else:
            async with self._query_slots:
                lookup = await self._ask_dns(host)
        if not lookup.addresses:
            return lookup
        # IPv4 comes first, since many machines have no route for IPv6. Sorting makes all tasks agree on the order.
        distinct = set(map(plain_address, lookup.addresses))
        found = [str(address) for address in sorted(distinct, key=lambda each: (each.version, each.packed))]
        allowed = tuple(address for address in found if trusted or is_allowed(address, self._job.network.allow))
        if not allowed:
            error = f"{found[0]} is not a public address, and network.allow does not cover it"
            return Lookup(Outcome.PRIVATE_ADDRESS, error=error, from_dns=lookup.from_dns)
        return lookup._replace(addresses=allowed)

    def close(self) -> None:
        if self._client:
            self._client.close()

    @property
    def _dns(self) -> DnsClient:
        self._client = self._client or DnsClient(self._job.network.nameservers)
        return self._client

    def _fixed_addresses(self, host: str) -> list[str] | None:
        """Return the addresses of a host that needs no DNS, or None if it does."""
        if is_address(host):
            return [host]
        name = host if host in self._fixed else next((p for p in self._patterns if fnmatchcase(host, p)), None)
        if name:
            return self._fixed[name]
        return ["127.0.0.1", "::1"] if f".{host}".endswith(".localhost") else None

    async def _ask_dns(self, host: str) -> Lookup:
        answer, error = await self._dns.query(host)
        if error is None and answer.nodes:
            addresses = tuple(_text(node.addr[0]) for node in answer.nodes)
            return Lookup(Outcome.OK, addresses, min(node.ttl for node in answer.nodes), from_dns=True)
        if error is None or error in NO_SUCH_NAME:
            from_dns = error != pycares.errno.ARES_EBADNAME
            return Lookup(Outcome.DNS_NOT_FOUND, error=f"DNS has no address for {host}", from_dns=from_dns)
        cause = _text(pycares.errno.strerror(error))
        if await self._resolver_works(host):
            return Lookup(Outcome.DNS_ERROR, error=f"DNS failed for {host}: {cause}", from_dns=True)
        return Lookup(Outcome.RESOLVER_DOWN, error=f"the DNS resolver does not answer: {cause}")

    async def _resolver_works(self, host: str) -> bool:
        """Whether the resolver can answer for a random name, which no cache holds, after it failed for `host`.

        The name is not under a reserved ending such as `.invalid`, since a stub resolver answers for those by itself.
        A resolver that serves only an intranet cannot reach `.com`, so a name beside the host is tried next.
        """
        for zone in dict.fromkeys([_CONTROL_ZONE, host.partition(".")[2] or _CONTROL_ZONE]):
            _, error = await self._dns.query(f"{secrets.token_hex(10)}.{zone}.")
            if error in (None, pycares.errno.ARES_ENOTFOUND, pycares.errno.ARES_ENODATA):
                return True
        return False


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value
