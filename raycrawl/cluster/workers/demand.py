"""Asks the autoscaler for CPUs, in a way that lapses when a crawl dies.

Fetch tasks are started only where there is room, so the autoscaler sees no queue, and has to be told. But a cluster has
only one `request_resources`, and that outlives its caller. So no crawl calls it. Each crawl keeps renewing its demand
with one actor, the keeper, which requests the sum of those that have not lapsed. The keeper ends when none is left.
"""

import secrets
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

_RENEWAL_GAP = 5.0
_LIFETIME = 20.0  # A demand that is not renewed lapses after this many seconds.
_CHECK_GAP = 0.5


class Demand:
    """One run's demand. It never waits for the keeper, since a renewal or a lapse makes up for a lost message."""

    def __init__(self) -> None:
        self._id = secrets.token_hex(8)
        self._keeper: Any = None
        self._renew_at = time.monotonic() + _RENEWAL_GAP  # A run that ends sooner than this needs no keeper.

    def ask(self, cpus: int) -> None:
        """Ask for this many CPUs. Call this at least every few seconds, for as long as they are wanted."""
        if time.monotonic() < self._renew_at:
            return
        self._renew_at = time.monotonic() + _RENEWAL_GAP
        with suppress(ValueError):  # Ray raises this if the keeper ends while it is being looked up.
            self._keeper = _get_or_start_keeper(self._id)
            self._keeper.renew.remote(self._id, cpus)

    def clear(self) -> None:
        """Withdraw the demand now. A later `ask` makes it again."""
        if self._keeper is not None:
            self._keeper.withdraw.remote(self._id)
            self._keeper = None


def _get_or_start_keeper(demand_id: str) -> Any:
    keeper: Any = ray.remote(_Keeper)
    return keeper.options(
        name="demand-keeper",
        namespace="raycrawl",
        get_if_exists=True,
        lifetime="detached",
        max_restarts=-1,  # If it is killed, its successor withdraws what it had requested.
        num_cpus=0,
        resources={"node:__internal_head__": 0.001},  # On a worker, it would keep that node from being given back.
    ).remote(demand_id)


class _Wanted(NamedTuple):
    cpus: int
    lapses_at: float


class _Keeper:
    """The actor that holds the demands of all the crawls on a cluster, by their ids."""

    def __init__(self, first_id: str) -> None:
        self._demands: dict[str, _Wanted] = {}
        self._lock = threading.Lock()
        self.renew(first_id, 0)  # This keeps it from ending before its first message has arrived.
        threading.Thread(target=self._keep, args=[ray.get_runtime_context().current_actor], daemon=True).start()

    def renew(self, demand_id: str, cpus: int) -> None:
        with self._lock:
            self._demands[demand_id] = _Wanted(cpus, time.monotonic() + _LIFETIME)

    def withdraw(self, demand_id: str) -> None:
        with self._lock:
            self._demands.pop(demand_id, None)

    def _keep(self, own_handle: Any) -> None:
        # This module is slow to import, and a driver never needs it.
        from ray.autoscaler.sdk import request_resources

        requested = None
        while True:
            demands = self._drop_lapsed()
            total = sum(wanted.cpus for wanted in demands)
            with suppress(RayError):  # If the head is too busy to answer, the next turn tries again.
                if total != requested:
                    requested = None
                    request_resources(num_cpus=total)
                    requested = total
                if not demands:
                    ray.kill(own_handle)
            time.sleep(_CHECK_GAP)

    def _drop_lapsed(self) -> list[_Wanted]:
        """Forget the demands that have lapsed, and return the others."""
        with self._lock:
            now = time.monotonic()
            self._demands = {key: wanted for key, wanted in self._demands.items() if wanted.lapses_at > now}
            return list(self._demands.values())
