"""Hosts that wait on the shard's shelf, with all that is known of them, so that their number costs no memory."""

import pickle
from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter

from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.priority.domain_budgets import DomainBudgets
from raycrawl.schedule.priority.order import Order
from raycrawl.schedule.queues.spill_store import HostPlace, SpillStore
from raycrawl.schedule.queues.url_queue import UrlQueue

_URLS_WITH_A_HOST = 32  # its best; any others are on the shelf one by one

# The first three fields of each refer to other objects.
_host_state = attrgetter(*(field.name for field in fields(Host)[3:]))
_origin_state = attrgetter(*(field.name for field in fields(Origin)[3:]))


class SpilledHosts:
    def __init__(self, spill_store: SpillStore, order: Order, budgets: DomainBudgets) -> None:
        self._spill_store, self._order, self._budgets = spill_store, order, budgets
        self._best: HostPlace | None = None
        self._count = 0
        self.with_work = 0
        self.urls = 0  # waiting, and kept with their hosts

    def __len__(self) -> int:
        return self._count

    def best(self) -> HostPlace | None:
        if self._best is None and self.with_work:
            self._best = self._spill_store.best_host()
        return self._best

    def put(self, host: Host, place: HostPlace) -> None:
        """The object is of no use afterwards."""
        origins = [(each.name, each.queue.packed(_URLS_WITH_A_HOST), _origin_state(each)) for each in host.origins]
        state = host.name, origins, host.domain and host.domain.name, _host_state(host)
        self._spill_store.put_host(place, pickle.dumps(state, pickle.HIGHEST_PROTOCOL))
        self._tally(host, 1)
        host.origins = []  # without the cycle they are freed at once

    def take(self, names: Iterable[str]) -> list[Host]:
        """Those of them that are here."""
        return list(map(self._unpacked, self._spill_store.take_hosts(names))) if self._count else []

    def _unpacked(self, packed: bytes) -> Host:
        name, origins, domain, state = pickle.loads(packed)
        host = Host(name, [], domain and self._budgets.domain(domain), *state)
        for name, queue, state in origins:
            host.origins.append(Origin(name, host, UrlQueue(name, self._order, self._spill_store, queue), *state))
        self._tally(host, -1)
        return host

    def _tally(self, host: Host, sign: int) -> None:
        self._count += sign
        if host.work:
            self._best = None
            self.with_work += sign
            self.urls += sign * (host.work - sum(origin.queue.spilled for origin in host.origins))
