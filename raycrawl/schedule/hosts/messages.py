"""What one shard sends to another. A redirect of robots.txt or a missing certificate can lie on any host."""

from typing import NamedTuple

from raycrawl.records.forms import FormSighting
from raycrawl.records.requests import Request
from raycrawl.schedule.hosts.robots_fetch import RobotsAnswer


class IssuerRequest(NamedTuple):
    """An origin lacks the certificate at `url`, and asks the shard that owns that URL to fetch it."""

    url: str
    asker: str  # This is the origin that waits for the answer.
    hops: int = 0


class IssuerAnswer(NamedTuple):
    certificates: tuple[bytes, ...] = ()


class ShardMessage(NamedTuple):
    """Something for the shard that owns `origin`, which may be the sender itself. A request is to be queued there."""

    origin: str
    content: Request | RobotsAnswer | IssuerRequest | IssuerAnswer | FormSighting
