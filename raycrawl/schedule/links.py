"""From a fetched page to the targets that it offers."""

from raycrawl.records import Fetch, Target


class LinkBatch:
    """Links on their way to the shards. Repeats are merged here, their cash summed, to keep the shards' work small."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, bool], Target] = {}
        self._cash: dict[tuple[str, bool], float] = {}

    def __bool__(self) -> bool:
        return bool(self._first)

    def add(self, fetch: Fetch) -> None:
        source = fetch.target
        followed = sum(not link.nofollow for link in fetch.links)
        share = source.cash / max(followed, 1)
        first, cash = self._first, self._cash
        for url, _, nofollow, kind in fetch.links:
            # A redirect is the same page under another name, so it is no deeper.
            depth, hops = (source.depth, source.hops + 1) if kind == "redirect" else (source.depth + 1, 0)
            key = (url, nofollow)
            known = first.get(key)
            if known is None or depth < known.depth:
                first[key] = Target(url, depth, source.url, share, hops, nofollow)
            cash[key] = cash.get(key, 0.0) + share

    def take(self) -> list[Target]:
        first, cash = self._first, self._cash
        self._first, self._cash = {}, {}
        return [
            target if target.cash == cash[key] else target._replace(cash=cash[key]) for key, target in first.items()
        ]
