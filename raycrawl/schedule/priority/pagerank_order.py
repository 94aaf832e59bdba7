"""The order `pagerank`: now and then, PageRank on the graph so far corrects the cash that links have brought."""

import numpy as np
from numpy.typing import NDArray

from raycrawl.web.pagerank import DAMPING, pagerank

_GROWTH, _FEWEST_NEW_PAGES = 1.1, 20


def is_time_to_rerank(pages: int, pages_when_ranked: int) -> bool:
    return pages >= max(_GROWTH * pages_when_ranked, pages_when_ranked + _FEWEST_NEW_PAGES)


def cash_by_pagerank(sources: NDArray[np.int32], requests: NDArray[np.int32], nodes: int) -> NDArray[np.float64]:
    """Cash is the part of a page's PageRank that comes by links."""
    return pagerank(sources, requests, nodes) - (1 - DAMPING)
