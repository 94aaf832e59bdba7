"""leases"""

from http.cookiejar import Cookie
from typing import NamedTuple

from raycrawl.records.fetches import Result, TransportOptions
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request

LOSSES_OF_A_SUSPECT, LOSSES_OF_A_CULPRIT = 2, 3  # see schedule/failures/crash_suspects.py


class Lookup(NamedTuple):
    """The addresses of a host that may be connected to, or why there are none."""

    outcome: Outcome
    addresses: tuple[str, ...] = ()
    ttl: float = 0.0
    error: str | None = None
    from_dns: bool = False
    has_www: bool = False  # the host has no address, but its `www.` twin has


class Lease(NamedTuple):
    """The sole right to request from a host for a while. With no address, the job is to look one up."""

    id: int
    origin: str
    address: str | None
    requests: tuple[Request, ...]
    delay: float
    wait: float  # before the first request, counted from when the lease arrives
    duration: float  # in which requests may start, counted from when the task asked
    trusted: bool = False  # a seed named this origin by its address
    cookies: tuple[Cookie, ...] = ()
    transport_options: TransportOptions = TransportOptions()
    is_seeds_host: bool = False  # it gets the credentials of `fetch.headers`
    losses: int = 0  # the tasks that have died with its only target: see schedule/failures/crash_suspects.py
    tries_www: bool = False  # if the host has no address, look up its `www.` twin too


class LeaseReport(NamedTuple):
    """The end of a lease. Results match the first targets in order; the others were not started."""

    lease_id: int
    results: tuple[Result, ...] = ()
    idle: float = 0.0  # since the last response ended
    lookup: Lookup | None = None
    cookies: tuple[Cookie, ...] = ()
    file_number: int = 0  # the task's last file that may hold these results
    unprocessed: tuple[int, ...] = ()  # The results at these places have no row yet. A `ProcessingReport` follows.


class ProcessingReport(NamedTuple):
    """The end of the processing of a response that its lease's report listed as unprocessed."""

    lease_id: int
    position: int  # This is the request's place in its lease.
    result: Result | None  # None means that the response was dropped with no final row, so the URL waits again.
    file_number: int = 0  # This file of the task, or an earlier one, holds the row.


class AddressTurn(NamedTuple):
    """The sole right to start requests to an address. `wait` and `duration` count as in a lease."""

    address: str
    wait: float
    duration: float
    contended: bool
