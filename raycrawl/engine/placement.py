"""Which of a cluster's nodes a crawl uses, how many shards it has, and on which node each of them runs.

A node is used from the moment that it joins. It is *given back* when the crawl has had no need of it for a while: it
then gets no task and no shard, so the autoscaler finds it idle. It is used again as soon as the crawl needs it.

Moving a shard stops its hosts for some seconds, and changing the number of shards stops them all. So a shard moves at
once only if its node is no longer in use. Any other change waits until nodes have stopped joining.
"""

import math
from collections import Counter
from collections.abc import Collection, Container, Mapping, Sequence

from raycrawl.schedule.partition import shard_count

GIVE_BACK_AFTER = 60.0
STEADY_SECONDS = 10.0  # A change of the shards waits until the nodes have been the same for this long.
LONGEST_DELAY = 30.0  # If nodes keep joining, the change is made all the same once it has been due for this long.
# The number of shards changes when the best number is at least _GROWTH times it, or at most _SHRINKAGE times it.
_GROWTH, _SHRINKAGE = 1.25, 0.5


class NodeChoice:
    """Decides which nodes are `given_back`. One choice serves all the runs of a command."""

    def __init__(self) -> None:
        self.given_back: set[str] = set()
        self._known: set[str] = set()
        self._spare_since = math.inf  # Some nodes have been spare since this time.
        self._most_wanted = 0  # This is the highest demand since then.

    def update(self, cpus: Mapping[str, int], wanted: int, now: float, *, may_give_back: bool = True) -> None:
        """`cpus` has the nodes that could be used, with those first that are best kept. `wanted` is at least 1."""
        if not (may_give_back and cpus.keys() <= self._known):
            self._spare_since = math.inf
        self._known = set(cpus)
        self.given_back &= self._known
        for node in cpus:
            if sum(count for each, count in cpus.items() if each not in self.given_back) >= wanted:
                break
            self.given_back.discard(node)
        self._most_wanted = max(self._most_wanted, wanted) if self._spare_since < math.inf else wanted
        spare = _spare_nodes({node: cpus[node] for node in cpus if node not in self.given_back}, self._most_wanted)
        self._spare_since = min(self._spare_since, now) if spare else math.inf
        if now >= self._spare_since + GIVE_BACK_AFTER:
            self.given_back.update(spare)
            self._spare_since = math.inf


def _spare_nodes(cpus: Mapping[str, int], wanted: int) -> list[str]:
    """Return the nodes that are left over once the first ones have this many CPUs together."""
    spare, kept = [], 0
    for node, count in cpus.items():
        if kept >= wanted:
            spare.append(node)
        kept += count
    return spare


class Placement:
    """Decides where the shards of one run should be. `fixed` is the job's `shards`.

    In each method `cpus` has the nodes in use. If none of them has a CPU, there is one shard, which only waits.
    """

    def __init__(self, fixed: int | None) -> None:
        self._fixed = fixed
        self._nodes: set[str] = set()
        self._changed_at, self._due_since = -math.inf, math.inf

    def first(self, cpus: Mapping[str, int]) -> list[str]:
        """Return the node of each shard, for a run that begins."""
        self._nodes = set(cpus)
        return _spread([None] * self._ideal_count(cpus), cpus)

    def next(
        self, nodes: Sequence[str], cpus: Mapping[str, int], now: float, dead: Container[int], avoided: Container[str]
    ) -> list[str]:
        """Return where the shards that are on `nodes` should be now. The number of shards may differ.

        The shards whose indexes are in `dead` need a new place anyway. A node in `avoided` may be dead too, unknown to
        Ray, so it gets a shard only if all nodes are avoided.
        """
        if cpus.keys() != self._nodes:
            self._nodes, self._changed_at = set(cpus), now
        targets = [node for node in cpus if node not in avoided] or list(cpus)
        staying = [node if node in cpus and index not in dead else None for index, node in enumerate(nodes)]
        ideal = self._ideal_count(cpus)
        keeps_count = len(nodes) == ideal or (not self._fixed and _SHRINKAGE < ideal / len(nodes) < _GROWTH)
        best = _balanced(_spread(staying, targets), targets) if keeps_count else _spread([None] * ideal, targets)
        self._due_since = math.inf if best == list(nodes) else min(self._due_since, now)
        is_time = now >= min(self._changed_at + STEADY_SECONDS, self._due_since + LONGEST_DELAY)
        if is_time or not any(staying):
            self._due_since = math.inf
            return best
        return _spread(staying, targets)

    def _ideal_count(self, cpus: Mapping[str, int]) -> int:
        if not any(cpus.values()):
            return 1
        return self._fixed or shard_count(sum(cpus.values()), len(cpus))


def _spread(nodes: Sequence[str | None], targets: Collection[str]) -> list[str]:
    """Give each shard that has no node the target with the fewest shards."""
    shards_on, placed = Counter(nodes), []
    for node in nodes:
        if node is None:
            node = min(targets, key=shards_on.__getitem__)
            shards_on[node] += 1
        placed.append(node)
    return placed


def _balanced(nodes: list[str], targets: Collection[str]) -> list[str]:
    """Move shards from the fullest node to the emptiest target, for as long as those differ by two or more."""
    while True:
        shards_on = Counter(nodes)
        fullest = max(nodes, key=shards_on.__getitem__)
        emptiest = min(targets, key=shards_on.__getitem__)
        if shards_on[fullest] - shards_on[emptiest] < 2:
            return nodes
        nodes[nodes.index(fullest)] = emptiest
