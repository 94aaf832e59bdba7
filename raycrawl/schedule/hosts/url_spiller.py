"""Keeping the requests that a shard has in memory within `store.urls_in_memory`."""

from collections.abc import Callable, Collection, Mapping

from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.hosts.states import State
from raycrawl.schedule.queues.spill_store import REQUEST, SpillStore
from raycrawl.web.urls import origin_of

_SHORT_TAIL = 16  # Loading a tail of this length costs little more than keeping a note about it.


class UrlSpiller:
    """Moves requests between the origins' containers and the disk, in both directions.

    The requests that will not be needed soon go first: held URLs, background requests, and the queues of origins that
    are set aside. If that is not enough, the longest queues are cut to an equal share of half the limit.
    """

    def __init__(
        self, origins: Mapping[str, Origin], spill_store: SpillStore, most: int, count_in_memory: Callable[[], int]
    ) -> None:
        self._origins, self._spill_store = origins, spill_store
        self._most, self._count_in_memory = most, count_in_memory
        self._spill_at = most
        self._notes = 0  # The tails of the queues have at most this many notes in memory.

    def load(self, urls: Collection[str], origin_names: list[str], *, accepts_delay: bool) -> None:
        """Bring waiting pages into memory, because their ranks may be about to change.

        `origin_names` has the origin of each URL. With `accepts_delay`, a short tail stays on disk, and the change is
        applied to it later, through its notes: see queues/tail.py.
        """
        queues = {name: origin.queue for name in dict.fromkeys(origin_names) if (origin := self._origins.get(name))}
        for queue in queues.values():
            if not queue.is_indexed and not (accepts_delay and queue.spilled > _SHORT_TAIL):
                queue.load_all()
        if indexed := {name for name, queue in queues.items() if queue.is_indexed}:
            wanted = (url for url, name in zip(urls, origin_names, strict=True) if name in indexed)
            for entry in self._spill_store.take_urls(wanted):
                queues[origin_of(entry[REQUEST].url)].load([entry])
        if accepts_delay:
            self._notes += len(urls)

    def spill_excess(self) -> None:
        if self._notes > self._most:
            self._notes = 0
            for origin in self._origins.values():
                origin.queue.spill_notes()
        if self._count_in_memory() <= self._spill_at:
            return
        queues = []
        for origin in self._origins.values():
            if origin.state is State.SET_ASIDE:
                origin.queue.spill(keep=0)
            elif origin.queue:
                queues.append(origin.queue)
            if origin.held or origin.background or origin.abandoned:
                for request_list in origin.lists():
                    request_list.spill()
        for queue in sorted(queues, key=lambda queue: -queue.in_memory):
            if self._count_in_memory() <= 0.95 * self._most:
                break
            queue.spill(keep=max(self._most // 2 // len(queues), 1))
        # Each queue keeps at least one URL, so the limit can be out of reach. Do not try again at every link then.
        self._spill_at = max(self._most, 21 * self._count_in_memory() // 20)
