"""Keeping the requests that a shard has in memory within `store.urls_in_memory`."""

from collections.abc import Callable, Mapping

from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.hosts.states import State


class UrlSpiller:
    """Moves requests from the origins' containers to the disk. The containers load them again as they need them.

    The requests that will not be needed soon go first: held URLs, background requests, and the queues of origins that
    are set aside. If that is not enough, the longest queues are cut to an equal share of half the limit.
    """

    def __init__(self, origins: Mapping[str, Origin], most: int, count_in_memory: Callable[[], int]) -> None:
        self._origins, self._most, self._count_in_memory = origins, most, count_in_memory
        self._spill_at = most

    def spill_excess(self) -> None:
        if self._count_in_memory() <= self._spill_at:
            return
        queues = []
        for origin in self._origins.values():
            if origin.state is State.SET_ASIDE:
                origin.queue.spill(keep=0)
            elif origin.queue:
                queues.append(origin.queue)
            if origin.held or origin.background or origin.abandoned:
                origin.spill_lists()
        for queue in sorted(queues, key=lambda queue: -queue.in_memory):
            if self._count_in_memory() <= 0.9 * self._most:
                break
            queue.spill(keep=max(self._most // 2 // len(queues), 1))
        # Each queue keeps at least one URL, so the limit can be out of reach. Do not try again at every link then.
        self._spill_at = max(self._most, 21 * self._count_in_memory() // 20)
