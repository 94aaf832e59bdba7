"""From fetched pages to what the shards need to hear of their links."""

from collections import defaultdict
from collections.abc import Container, Iterable

from raycrawl.records import Fetch, Target

_MAX_KNOWN = 200_000


class LinkBatch:
    """Links on their way to the shards.

    Most links repeat. Repeats within a batch are merged, and of a URL that a shard has lately admitted only the cash
    is sent, which spares it the scope and the seen test.
    """

    def __init__(self) -> None:
        self._targets: dict[tuple[str, bool], Target] = {}
        self._credits: defaultdict[str, float] = defaultdict(float)
        self._known_depths: dict[str, int] = {}

    def add(self, fetch: Fetch) -> None:
        source, (anchors, nofollow) = fetch.target, fetch.links
        # A redirect is the same page under another name, so it is no deeper.
        depth, hops = (source.depth, source.hops + 1) if fetch.result.location else (source.depth + 1, 0)
        share = source.cash / max(len(anchors) - len(nofollow), 1)
        known_depths, credits, deeper = self._known_depths, self._credits, depth + 1
        for url in anchors:
            is_nofollow = url in nofollow
            if known_depths.get(url, deeper) > depth:
                earlier = self._targets.get((url, is_nofollow))
                if earlier is None or depth < earlier.depth:
                    self._targets[url, is_nofollow] = Target(url, depth, source.url, 0.0, hops, is_nofollow)
            if not is_nofollow:
                credits[url] += share

    def take(self) -> tuple[list[Target], dict[str, float]]:
        """The targets, which carry no cash, and the cash for each URL, to be credited after they are offered."""
        taken = list(self._targets.values()), dict(self._credits)
        self._targets.clear()
        self._credits.clear()
        return taken

    def confirm(self, offered: Iterable[Target], refused: Container[str]) -> None:
        if len(self._known_depths) > _MAX_KNOWN:
            self._known_depths.clear()
        self._known_depths.update((target.url, target.depth) for target in offered if target.url not in refused)
