"""Computes the PageRank of a graph in memory, by power iteration."""

import numpy as np
from numpy.typing import NDArray

DAMPING = 0.85

_TOLERANCE = 1e-6
_MAX_STEPS = 100


def pagerank(sources: NDArray[np.int32], targets: NDArray[np.int32], nodes: int) -> NDArray[np.float64]:
    """The rank of each node, for a graph with a link from each `sources[i]` to `targets[i]`.

    Ranks are scaled so that a node with no link to it has 0.15. Divided by their sum, they are the usual probabilities.
    """
    shares = DAMPING / np.maximum(np.bincount(sources, minlength=nodes), 1)
    ranks = np.full(nodes, 1 - DAMPING)
    for _ in range(_MAX_STEPS):
        before = ranks
        ranks = 1 - DAMPING + np.bincount(targets, (ranks * shares)[sources], nodes)
        if np.abs(ranks - before).sum() <= _TOLERANCE * ranks.sum():
            break
    return ranks
