"""history"""

from collections.abc import Sequence
from typing import NamedTuple

StoredPage = tuple[str, str | None, bytes | None]  # its URL, its title and its sketch


class HostHistory(NamedTuple):
    """What earlier runs left a host with."""

    host: str
    pages: int
    delay: float
    retry_in: float  # what is left of a Retry-After
    last_duration: float
    bytes: int = 0
    ignored: Sequence[Sequence[str]] = ()  # the name, the path pattern and the kind of each parameter that was learned
    requests: int = 0  # for pages, in this round of a recrawl
    witness: StoredPage | None = None
