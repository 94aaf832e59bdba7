"""What earlier runs of a crawl have learned about a host. A shard is told this when a run resumes."""

from collections.abc import Sequence
from typing import NamedTuple


class StoredPage(NamedTuple):
    url: str
    title: str | None
    sketch: bytes | None


class IgnoredParameter(NamedTuple):
    """A URL parameter that was found to make no difference. The fields are those of `ParameterRule`."""

    name: str
    path: str
    state: str


class HostHistory(NamedTuple):
    """A host's state at the end of the earlier runs. Times are in seconds."""

    host: str
    pages: int
    delay: float  # The crawl kept this long between requests to the host.
    retry_in: float  # This much of the host's last Retry-After is still to wait.
    last_duration: float  # The last request took this long. It is 0 if that was more than five minutes ago.
    bytes: int = 0  # This many bytes were received from the host in the present round.
    ignored: Sequence[IgnoredParameter] = ()
    requests: int = 0  # This many requests for pages were made in the present round.
    witness: StoredPage | None = None  # This page is known to work, so a probe of it shows whether there is a wall.
    login_failure: str | None = None  # The host's form login has failed in the present run, for this reason.
