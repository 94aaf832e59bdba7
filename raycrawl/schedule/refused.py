"""URLs that a guess has refused. They wait on the shard's disk, in case the guess turns out to be wrong."""

import pickle
from collections.abc import Sequence

from raycrawl.records import Decision, Target
from raycrawl.schedule.shelf import Shelf


class RefusedUrls:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf

    def keep(self, rule: str, targets: Sequence[Target]) -> None:
        if targets:
            self._shelf.put_bundle(f"refused by {rule}", pickle.dumps(targets), 0)

    def take(self, rule: str) -> list[Target]:
        return [target for kept in self._shelf.take_bundles(f"refused by {rule}", 0) for target in pickle.loads(kept)]


def second_chance(target: Target) -> Decision:
    """The record that a refused URL is waiting again."""
    return Decision("queue", target.url, "rule_lifted", None, target.depth, target.via)
