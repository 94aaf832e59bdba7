"""Sharing `limits.max_pages` between shards, so that the limit is exact and no page waits on a central counter."""

from collections.abc import Sequence
from typing import NamedTuple


class PageQuota(NamedTuple):
    cap: int  # what the shard has confirmed that it may use
    used: int  # pages fetched, and pages out on lease
    need: int  # 2 with a host that is ready, 1 with URLs waiting, else 0


def next_caps(limit: int, claims: Sequence[PageQuota]) -> list[int]:
    """New caps. Only what no shard holds is given out, so a share taken from one reaches another a round later."""
    spare = max(limit - sum(claim.used for claim in claims), 0)
    takers = sorted(range(len(claims)), key=lambda i: -claims[i].need)
    takers = [i for i in takers if claims[i].need] or takers
    fair = [claim.used for claim in claims]
    for place, i in enumerate(takers):
        fair[i] += spare // len(takers) + (place < spare % len(takers))
    free = max(limit - sum(claim.cap for claim in claims), 0)
    caps = [min(share, claim.cap) for share, claim in zip(fair, claims, strict=True)]
    for i in takers:
        raised = min(fair[i] - caps[i], free)
        caps[i] += raised
        free -= raised
    return caps
