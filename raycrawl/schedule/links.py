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
        source = fetch.target
        share = source.cash / max(sum(not link.nofollow for link in fetch.links), 1)
        for url, _, nofollow, kind in fetch.links:
            # A redirect is the same page under another name, so it is no deeper.
            depth, hops = (source.depth, source.hops + 1) if kind == "redirect" else (source.depth + 1, 0)
            if self._known_depths.get(url, depth + 1) > depth:
                earlier = self._targets.get((url, nofollow))
                if earlier is None or depth < earlier.depth:
                    self._targets[url, nofollow] = Target(url, depth, source.url, 0.0, hops, nofollow)
            if not nofollow:
                self._credits[url] += share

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
