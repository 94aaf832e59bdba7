"""The calculations behind the order `pagerank`.

The order ranks URLs by their cash, which links bring as in the order `opic`. Now and then a task computes PageRank
on the graph so far, and corrects the cash of the waiting URLs with it.
"""

import numpy as np
from numpy.typing import NDArray

from raycrawl.web.pagerank import DAMPING, pagerank

_GROWTH, _FEWEST_NEW_PAGES = 1.1, 20


def is_time_to_rerank(pages: int, pages_when_ranked: int) -> bool:
    """Whether the crawl has grown by a tenth, and by a least number of pages, since PageRank was last computed."""
    return pages >= max(_GROWTH * pages_when_ranked, pages_when_ranked + _FEWEST_NEW_PAGES)


def cash_by_pagerank(sources: NDArray[np.int32], targets: NDArray[np.int32], nodes: int) -> NDArray[np.float64]:
    """The cash of each node, which is the part of its PageRank that comes through links."""
    return pagerank(sources, targets, nodes) - (1 - DAMPING)
