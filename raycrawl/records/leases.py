"""What a shard grants to a fetch task, and what the task reports back: leases on hosts, and turns at addresses.

Machines do not share a clock, so every time here is a number of seconds from a stated event.
"""

from collections.abc import Mapping
from http.cookiejar import Cookie
from typing import NamedTuple

from raycrawl.records.fetches import Result, TransportOptions
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import Trial
from raycrawl.records.requests import Request

REPORT_GRACE = 30.0  # A lease is taken back if it is not reported this long after its last request must have ended.

# A request is a suspect when this many tasks have died holding it, and fails without being sent after one more death.
# schedule/failures/crash_suspects.py has the rule.
LOSSES_OF_A_SUSPECT, LOSSES_OF_A_CULPRIT = 2, 3


class Lookup(NamedTuple):
    """The addresses of a host that may be connected to, or why there are none."""

    outcome: Outcome
    addresses: tuple[str, ...] = ()
    ttl: float = 0.0
    error: str | None = None
    from_dns: bool = False
    has_www: bool = False  # The host has no address, but the same name with `www.` in front has one.


class Lease(NamedTuple):
    """The sole right to make requests to a host for a while. A lease with no address asks for a name lookup."""

    id: int
    origin: str
    address: str | None
    requests: tuple[Request, ...]
    delay: float  # This is the least time from the end of one response to the next request.
    wait: float  # The first request may start this long after the lease has arrived.
    duration: float  # No request may start later than this after the task asked for the lease.
    trusted: bool = False  # A seed named this origin by its address, so the address may be a private one.
    cookies: tuple[Cookie, ...] = ()  # These are the cookies of the host's registrable domain.
    transport_options: TransportOptions = TransportOptions()
    is_seeds_host: bool = False  # The host is a seed's, so it gets the credentials in `fetch.headers`.
    losses: int = 0  # This many tasks have died while they held the lease's only request.
    tries_www: bool = False  # If the host has no address, the task also looks up its name with `www.` in front.
    trials: Mapping[str, Trial] = {}  # These are the host's trials of rendering, by the patterns of the requests.


class LeaseReport(NamedTuple):
    """The end of a lease. The results belong to its first requests, in order, and the others were not started."""

    lease_id: int
    results: tuple[Result, ...] = ()
    idle: float = 0.0  # This much time has passed since the last response ended.
    lookup: Lookup | None = None
    cookies: tuple[Cookie, ...] = ()  # These are the lease's cookies, as the responses have changed them.
    file_number: int = 0  # This file of the task, or an earlier one, holds the rows of the results.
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
    contended: bool  # Other tasks are waiting for a turn, so this one is handed back as soon as it is not in use.
    max_in_flight: int  # The task may have this many requests in flight to the address, its earlier ones included.


class AddressReport(NamedTuple):
    """What a task tells an address's owner when it hands a turn back, and again as its requests end."""

    address: str
    in_flight: int  # The task has this many requests to the address that have started and not ended.
    wait: float | None = None  # If this is set, the turn is handed back, and the next request must wait this long.
