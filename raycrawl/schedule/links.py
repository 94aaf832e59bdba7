"""From fetched pages to what the shards need to hear of their links."""

from collections import defaultdict
from collections.abc import Container, Iterable

from raycrawl.records import Fetch, Target
from raycrawl.web.responses import speaks_for

_MAX_KNOWN = 200_000


class LinkBatch:
    """Links on their way to the shards.

    Most links repeat. Repeats within a batch are merged, and of a URL that a shard has lately admitted only the cash
    is sent, which spares it the scope and the seen test.
    """

    def __init__(self) -> None:
        self._targets: dict[tuple[str, bool], Target] = {}
        self._unmerged: list[Target] = []
        self._credits: defaultdict[str, float] = defaultdict(float)
        self._known_depths: dict[str, int] = {}

    def add(self, fetch: Fetch) -> None:
        source, (anchors, nofollow) = fetch.target, fetch.links
        if source.kind == "sitemap":
            return self._add_entries(fetch)
        if location := fetch.result.location:  # the same page under another name, so it is no deeper
            trail = (*source.trail, source.url)
            self._unmerged.append(Target(location, source.depth, source.url, 0.0, source.hops + 1, trail=trail))
            self._credits[location] += source.cash
            return None
        depth, share = source.depth + 1, source.cash / max(len(anchors) - len(nofollow), 1)
        known_depths, credits, deeper = self._known_depths, self._credits, depth + 1
        for url in anchors:
            is_nofollow = url in nofollow
            if known_depths.get(url, deeper) > depth:
                earlier = self._targets.get((url, is_nofollow))
                if earlier is None or depth < earlier.depth:
                    self._targets[url, is_nofollow] = Target(url, depth, source.url, 0.0, 0, is_nofollow)
            if not is_nofollow:
                credits[url] += share
        return None

    def _add_entries(self, fetch: Fetch) -> None:
        """Priorities only divide the sitemap's own cash, so a site gains nothing by raising them all."""
        source, entries = fetch.target, fetch.entries
        weights = [0.1 + (0.5 if entry.priority is None else entry.priority) for entry in entries]
        share, origin = source.cash / (sum(weights) or 1), speaks_for(source)
        for entry, weight in zip(entries, weights, strict=True):
            if entry.is_sitemap:
                target = Target(entry.url, 1, origin, share * weight, source.hops + 1, kind="sitemap")
            else:
                target = Target(entry.url, 1, source.url, 0.0)
                self._credits[entry.url] += share * weight
            self._unmerged.append(target._replace(foreign=True) if entry.is_foreign else target)

    def take(self) -> tuple[list[Target], dict[str, float]]:
        """The targets, which carry no cash, and the cash for each URL, to be credited after they are offered."""
        taken = [*self._unmerged, *self._targets.values()], dict(self._credits)
        self._unmerged.clear()
        self._targets.clear()
        self._credits.clear()
        return taken

    def confirm(self, offered: Iterable[Target], refused: Container[str]) -> None:
        if len(self._known_depths) > _MAX_KNOWN:
            self._known_depths.clear()
        pages = (target for target in offered if target.kind == "page" and target.url not in refused)
        self._known_depths.update((target.url, target.depth) for target in pages)
