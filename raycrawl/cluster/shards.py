"""The driver's handle on the shard and dedup actors."""

import secrets
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import ray

from raycrawl.cluster.shard import Shard
from raycrawl.schedule.partition import shard_of_host, shard_of_url
from raycrawl.store.folder import Run
from raycrawl.store.journal import Journal
from raycrawl.store.seen import SeenSet

T = TypeVar("T")


class Shards:
    def __init__(self, run: Run, count: int, home: str | None) -> None:
        self._run = run
        label = secrets.token_hex(3)  # names must be unique, and a Ray session may hold several crawls
        self._dedups: list[Any] = []
        self.actors: list[Any] = []
        for index in range(count):
            dedup = ray.remote(SeenSet).options(name=f"dedup-{index}-{label}", num_cpus=0).remote()
            shard = ray.remote(Shard).options(name=f"shard-{index}-{label}", num_cpus=0, scheduling_strategy="SPREAD")
            self._dedups.append(dedup)
            self.actors.append(shard.remote(run, index, count, dedup, home))

    def load(self, journal: Journal, should_stop: Callable[[], bool]) -> None:
        """Rebuild the shards from the output. A first run has only its seeds there."""
        count = len(self.actors)
        for refused in (False, True):
            for urls in journal.settled(refused=refused):
                self._deal("remember", urls, lambda url: shard_of_url(url, count), refused)
                if should_stop():
                    return
        for hosts in journal.hosts(self._run.job.politeness.delay):
            self._deal("restore_hosts", hosts, lambda history: shard_of_host(history.host, count))
        for targets in journal.targets():
            self._deal("offer", targets, lambda target: shard_of_url(target.url, count))
            if should_stop():
                return
        self.call("open", self.actors)

    def call(self, method: str, *arguments: Any) -> list[Any]:
        return ray.get([getattr(actor, method).remote(*arguments) for actor in self.actors])

    def kill(self) -> None:
        for actor in (*self.actors, *self._dedups):
            ray.kill(actor)

    def _deal(self, method: str, items: Iterable[T], owner: Callable[[T], int], *arguments: Any) -> None:
        parts: list[list[T]] = [[] for _ in self.actors]
        for item in items:
            parts[owner(item)].append(item)
        ray.get(
            [getattr(actor, method).remote(part, *arguments) for actor, part in zip(self.actors, parts, strict=True)]
        )
