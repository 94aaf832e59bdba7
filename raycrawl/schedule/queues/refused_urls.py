"""URLs that a guess has refused. They wait on the shard's disk, in case the guess turns out to be wrong."""

import pickle
from collections.abc import Sequence

from raycrawl.records.decisions import Decision, Requeued
from raycrawl.records.requests import Request
from raycrawl.schedule.queues.spill_store import SpillStore


class RefusedUrls:
    def __init__(self, spill_store: SpillStore) -> None:
        self._spill_store = spill_store

    def keep(self, rule: str, requests: Sequence[Request]) -> None:
        if requests:
            self._spill_store.put_bundle(f"refused by {rule}", pickle.dumps(requests), 0)

    def take(self, rule: str) -> list[Request]:
        return [
            request
            for kept in self._spill_store.take_bundles(f"refused by {rule}", 0)
            for request in pickle.loads(kept)
        ]


def second_chance(request: Request) -> Decision:
    """The record that a refused URL is waiting again."""
    return Requeued(request.url, "rule_lifted", request.depth, request.via)
