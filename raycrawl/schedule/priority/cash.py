"""How much cash a page passes on, and how a page or a sitemap divides it.

The shares are stored with the row, so that a resumed crawl gives each waiting URL the cash that it had.
"""

from collections.abc import Sequence
from typing import NamedTuple

from raycrawl.records.links import Links, SitemapEntry


class CashFlow(NamedTuple):
    """How much cash a fetched page divides among its links: its own cash times `factor`, plus `bonus`."""

    factor: float = 1.0
    bonus: float = 0.0

    def passed_on(self, cash: float) -> float:
        return self.factor * cash + self.bonus


def cash_flow(order: str) -> CashFlow:
    """Under the order `pagerank`, cash is passed on with PageRank's damping of 0.85."""
    return CashFlow(0.85, 0.85 * 0.15) if order == "pagerank" else CashFlow()


def link_share(links: Links) -> float:
    """Return the fraction that each link gets. A nofollow link gets nothing, and the others get equal shares."""
    followed = len(links.anchors) - len(links.nofollow)
    return 1 / max(followed, 1)


def entry_shares(entries: Sequence[SitemapEntry]) -> list[float]:
    """Return the fraction that each entry gets. They add up to 1, so a site gains nothing by raising all priorities."""
    weights = [0.1 + (0.5 if entry.priority is None else entry.priority) for entry in entries]
    total = sum(weights)
    return [weight / total for weight in weights]
