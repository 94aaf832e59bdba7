"""Hosts that wait on the shard's disk with all that is known of them, so that their number costs no memory."""

import math
import pickle
from collections.abc import Sequence
from dataclasses import fields
from itertools import starmap
from operator import attrgetter

from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.priority.domain_budgets import DomainBudgets
from raycrawl.schedule.priority.order import Order
from raycrawl.schedule.queues.spill_store import Clock, HostPlace, SpillStore, Wait
from raycrawl.schedule.queues.url_queue import UrlQueue

# The fields that are left out refer to objects that stay in memory, so they are packed by hand.
_HOST_FIELDS = [field.name for field in fields(Host) if field.name not in ("origins", "domain")]
_ORIGIN_FIELDS = [field.name for field in fields(Origin) if field.name not in ("host", "queue")]
_values_of_host, _values_of_origin = attrgetter(*_HOST_FIELDS), attrgetter(*_ORIGIN_FIELDS)

_MOST_WAITS_AT_ONCE = 1000  # A new cycle can end a million waits, and one call must not take long.


class SpilledHosts:
    """The hosts that are on disk. Loading one gives a new `Host` object, so no reference to the old one may be kept.

    A host that has work is in line for its turn, or first waits for a time or for the next cycle of the domain budgets.
    `waiting` counts the latter, and `earliest_waits` has for each clock a reading before which no wait runs out.
    """

    def __init__(self, spill_store: SpillStore, order: Order, budgets: DomainBudgets) -> None:
        self._spill_store, self._order, self._budgets = spill_store, order, budgets
        self._best: HostPlace | None = None
        self._count = 0
        self.with_work = self.in_line = 0
        self.waiting, self.earliest_waits = dict.fromkeys(Clock, 0), dict.fromkeys(Clock, math.inf)
        self.requests = 0  # This many requests were pickled with the hosts, so the spill store does not count them.

    def __len__(self) -> int:
        return self._count

    def best(self) -> HostPlace | None:
        """The place of the best spilled host in line."""
        if self._best is None and self.in_line:
            self._best = self._spill_store.best_hosts(1)[0]
        return self._best

    def best_names(self, most: int) -> list[str]:
        return [place.name for place in self._spill_store.best_hosts(most)]

    def name_with_background_work(self) -> str | None:
        return self._spill_store.host_with_background_work() if self.with_work else None

    def end_waits(self, clock: Clock, reading: float) -> None:
        """Put hosts in line whose waits have run out. If they are many, later calls do so for the rest."""
        if reading >= self.earliest_waits[clock]:
            ended = self._spill_store.end_waits(clock, reading, _MOST_WAITS_AT_ONCE)
            self.waiting[clock] -= ended
            self.in_line, self._best = self.in_line + ended, None
            self.earliest_waits[clock] = self._spill_store.earliest_wait(clock)

    def cancel_waits(self, clock: Clock) -> None:
        if self.waiting[clock]:
            self._spill_store.cancel_waits(clock)
            self.earliest_waits[clock] = -math.inf

    def put(self, host: Host, place: HostPlace, wait: Wait | None) -> None:
        for origin in host.origins:
            origin.spill_lists()
        origins = [(origin.queue.packed(), _values_of_origin(origin)) for origin in host.origins]
        state = _values_of_host(host), host.domain and host.domain.name, origins
        packed = pickle.dumps(state, pickle.HIGHEST_PROTOCOL)
        self._spill_store.put_host(place, wait, packed, has_background_work=host.background_work > 0)
        self._count_in(host, wait.clock if wait else None, 1)
        if wait:
            self.earliest_waits[wait.clock] = min(self.earliest_waits[wait.clock], wait.until)
        host.origins = []  # This breaks the cycle of references, so that the objects are freed at once.

    def take(self, names: Sequence[str]) -> list[Host]:
        """Load the hosts of these names that are on disk."""
        return list(starmap(self._unpacked, self._spill_store.take_hosts(names))) if self._count and names else []

    def _unpacked(self, packed: bytes, clock: Clock | None) -> Host:
        host_values, domain, origins = pickle.loads(packed)
        host = Host(domain=domain and self._budgets.domain(domain), **dict(zip(_HOST_FIELDS, host_values, strict=True)))
        for packed_queue, origin_values in origins:
            values = dict(zip(_ORIGIN_FIELDS, origin_values, strict=True))
            queue = UrlQueue(values["name"], self._order, self._spill_store, packed_queue)
            host.origins.append(origin := Origin(host=host, queue=queue, **values))
            for request_list in origin.lists():
                request_list.spill_store = self._spill_store
        self._count_in(host, clock, -1)
        return host

    def _count_in(self, host: Host, clock: Clock | None, sign: int) -> None:
        self._count += sign
        spilled = sum(origin.queue.spilled + sum(each.spilled for each in origin.lists()) for origin in host.origins)
        self.requests += sign * (host.requests_kept - spilled)
        if host.work:
            self.with_work += sign
        if clock:
            self.waiting[clock] += sign
        elif host.work:
            self.in_line, self._best = self.in_line + sign, None
