"""URLs that a guess has refused. They stay on the shard's disk, in case the guess turns out to be wrong."""

import pickle
from collections.abc import Sequence

from raycrawl.records.decisions import Requeued
from raycrawl.records.requests import Request
from raycrawl.schedule.queues.spill_store import SpillStore


class RefusedUrls:
    """Refused requests, grouped by the rule that refused them. They take no memory, and do not count as waiting."""

    def __init__(self, spill_store: SpillStore) -> None:
        self._spill_store = spill_store

    def keep(self, rule: str, requests: Sequence[Request]) -> None:
        if requests:
            self._spill_store.put_bundle(f"refused by {rule}", pickle.dumps(requests))

    def take(self, rule: str) -> list[Request]:
        """Remove and return all that the rule has refused."""
        bundles = self._spill_store.take_bundles(f"refused by {rule}")
        return [request for bundle in bundles for request in pickle.loads(bundle)]


def second_chance(request: Request) -> Requeued:
    """The decision that a refused URL is waiting again, because the rule that refused it was lifted."""
    return Requeued(request.url, "rule_lifted", request.depth, request.via)
