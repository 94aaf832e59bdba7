"""The links that reach a shard before it has loaded their partitions."""

import pickle
from collections import defaultdict, deque
from itertools import count

from raycrawl.records.links import FoundUrls, LinkScores
from raycrawl.schedule.queues.spill_store import SpillStore

_MOST_IN_MEMORY = 50_000

Links = tuple[FoundUrls, list[LinkScores]]


class EarlyLinks:
    """Keeps links by partition, in their order of arrival. A shard may load for minutes, so they spill to its disk."""

    def __init__(self, spill_store: SpillStore) -> None:
        self._spill_store, self._bundle_numbers = spill_store, count()
        self._recent: dict[int, Links] = {}
        self._spilled: defaultdict[int, deque[str]] = defaultdict(deque)  # These name each partition's bundles.
        self._added = 0  # This many links have come since the last spill.

    def __bool__(self) -> bool:
        return bool(self._recent or self._spilled)

    def add(self, partition: int, found_urls: FoundUrls, scores: LinkScores) -> None:
        kept_urls, kept_scores = self._recent.setdefault(partition, (FoundUrls([], []), []))
        kept_urls.add(found_urls)
        if any(scores):
            kept_scores.append(scores)
        self._added += found_urls.count_urls() + len(scores.cash) + len(scores.relevance) + len(scores.votes)
        if self._added > _MOST_IN_MEMORY:
            self._spill()

    def take_some(self, below: int) -> Links:
        """Remove and return links of the partitions below this one: all of them, or as many as memory may hold."""
        found_urls, scores, taken = FoundUrls([], []), list[LinkScores](), 0
        for partition in sorted(each for each in self._spilled.keys() | self._recent.keys() if each < below):
            while partition in self._spilled or partition in self._recent:
                if taken > _MOST_IN_MEMORY:
                    return found_urls, scores
                more_urls, more_scores = self._take_oldest(partition)
                found_urls.add(more_urls)
                scores += more_scores
                taken += more_urls.count_urls()
        return found_urls, scores

    def _take_oldest(self, partition: int) -> Links:
        if partition not in self._spilled:
            return self._recent.pop(partition)
        (bundle,) = self._spill_store.take_bundles(self._spilled[partition].popleft())
        if not self._spilled[partition]:
            del self._spilled[partition]
        links: Links = pickle.loads(bundle)
        return links

    def _spill(self) -> None:
        for partition, links in self._recent.items():
            name = f"early links {next(self._bundle_numbers)}"
            self._spill_store.put_bundle(name, pickle.dumps(links, pickle.HIGHEST_PROTOCOL))
            self._spilled[partition].append(name)
        self._recent, self._added = {}, 0
