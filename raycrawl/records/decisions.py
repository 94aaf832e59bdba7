"""decisions"""

from typing import Literal, NamedTuple


class Decision(NamedTuple):
    """Something settled without a request."""

    kind: Literal[
        "seed",
        "skip",
        "queue",
        "robots",
        "set_aside",
        "run",
        "order",
        "sitemap",
        "parameter",
        "duplicate",
        "round",
        "edit",
        "noise",
        "wall",
        "scope",
    ]
    url: str | None
    reason: str | None = None
    detail: str | None = None
    depth: int | None = None
    via: str | None = None
    seconds: float | None = None
