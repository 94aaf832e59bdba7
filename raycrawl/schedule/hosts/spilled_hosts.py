"""Hosts that wait on the shard's disk with all that is known of them, so that their number costs no memory."""

import pickle
from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter

from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.priority.domain_budgets import DomainBudgets
from raycrawl.schedule.priority.order import Order
from raycrawl.schedule.queues.spill_store import HostPlace, SpillStore
from raycrawl.schedule.queues.url_queue import UrlQueue

# The fields that are left out refer to objects that stay in memory, so they are packed by hand.
_HOST_FIELDS = [field.name for field in fields(Host) if field.name not in ("origins", "domain")]
_ORIGIN_FIELDS = [field.name for field in fields(Origin) if field.name not in ("host", "queue")]
_values_of_host, _values_of_origin = attrgetter(*_HOST_FIELDS), attrgetter(*_ORIGIN_FIELDS)


class SpilledHosts:
    """The hosts that are on disk. Loading one gives a new `Host` object, so no reference to the old one may be kept."""

    def __init__(self, spill_store: SpillStore, order: Order, budgets: DomainBudgets) -> None:
        self._spill_store, self._order, self._budgets = spill_store, order, budgets
        self._best: HostPlace | None = None
        self._count = 0
        self.with_work = 0
        self.with_background_work: dict[str, None] = {}  # These names are in the order of their spilling.
        self.requests = 0  # This many requests were pickled with the hosts, so the spill store does not count them.

    def __len__(self) -> int:
        return self._count

    def best(self) -> HostPlace | None:
        """The place of the best spilled host that has work."""
        if self._best is None and self.with_work:
            self._best = self._spill_store.best_hosts(1)[0]
        return self._best

    def best_names(self, most: int) -> list[str]:
        return [place.name for place in self._spill_store.best_hosts(most)]

    def put(self, host: Host, place: HostPlace) -> None:
        for origin in host.origins:
            origin.spill_lists()
        origins = [(origin.queue.packed(), _values_of_origin(origin)) for origin in host.origins]
        state = _values_of_host(host), host.domain and host.domain.name, origins
        self._spill_store.put_host(place, pickle.dumps(state, pickle.HIGHEST_PROTOCOL))
        self._count_in(host, 1)
        if host.background_work:
            self.with_background_work[host.name] = None
        host.origins = []  # This breaks the cycle of references, so that the objects are freed at once.

    def take(self, names: Sequence[str]) -> list[Host]:
        """Load the hosts of these names that are on disk."""
        return list(map(self._unpacked, self._spill_store.take_hosts(names))) if self._count and names else []

    def _unpacked(self, packed: bytes) -> Host:
        host_values, domain, origins = pickle.loads(packed)
        host = Host(domain=domain and self._budgets.domain(domain), **dict(zip(_HOST_FIELDS, host_values, strict=True)))
        for packed_queue, origin_values in origins:
            values = dict(zip(_ORIGIN_FIELDS, origin_values, strict=True))
            queue = UrlQueue(values["name"], self._order, self._spill_store, packed_queue)
            host.origins.append(origin := Origin(host=host, queue=queue, **values))
            for request_list in origin.lists():
                request_list.spill_store = self._spill_store
        self._count_in(host, -1)
        self.with_background_work.pop(host.name, None)
        return host

    def _count_in(self, host: Host, sign: int) -> None:
        self._count += sign
        spilled = sum(origin.queue.spilled + sum(each.spilled for each in origin.lists()) for origin in host.origins)
        self.requests += sign * (host.requests_kept - spilled)
        if host.work:
            self._best = None
            self.with_work += sign
