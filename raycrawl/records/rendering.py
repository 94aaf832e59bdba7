"""The values that pass between a browser, the task that drives it, and the shards.

An *asset* is something that a page asks for while it is rendered: a script, a stylesheet, data or a frame.
"""

from enum import Enum, auto
from typing import Literal, NamedTuple

AssetType = Literal["script", "stylesheet", "data", "frame"]


class Need(Enum):
    """How much a page seems to need its scripts, to judge by the HTML that the server sent."""

    NONE = auto()  # It has no scripts, or it has plenty of text and links of its own.
    UNCLEAR = auto()  # Only a trial can tell whether its scripts add anything.
    SHELL = auto()  # It has next to nothing until its scripts have run.


class Unrendered(NamedTuple):
    """A page that may be given to a browser."""

    need: Need
    body: bytes  # This is the body as it was sent, but decompressed.
    encoding: str


class AssetRequest(NamedTuple):
    """A request that a page has made."""

    url: str  # This is a normalised HTTP(S) URL with no fragment.
    type: AssetType
    method: str = "GET"
    # These are the headers that say something about this request, such as Accept, Content-Type, Cookie, Origin,
    # Referer and a script's own. The names are in lower case, and the values are printable ASCII.
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes | None = None


class Response(NamedTuple):
    """A response as a browser is given it. A redirect is a response too, which the browser follows."""

    status: int
    headers: dict[str, str]  # The names are in lower case. A header that came several times has a line for each.
    body: bytes  # It is decompressed, whatever the headers say.


class Rendered(NamedTuple):
    """What a browser made of a page. Exactly one of `dom`, `location` and `error` is set."""

    dom: bytes | None = None  # This is HTML in UTF-8, with shadow trees and same-origin frames written in place.
    location: str | None = None  # The page tried to load this other document in its own place.
    error: str | None = None  # This says why the page could not be rendered.
    # With `dom`, this is the page's address once it had settled and before any scrolling, with its fragment. A script
    # can change the address without loading a document.
    address: str | None = None
    # With `dom`, this says why the DOM may lack something: `render.wait_for` never matched, or a limit was reached.
    warning: str | None = None


class AssetContext(NamedTuple):
    """What a `Request` for an asset has beside its URL, method and body."""

    type: AssetType
    headers: tuple[tuple[str, str], ...] = ()
    has_credentials: bool = True  # It gets its host's login and cookies. A page of another site may not use those.
    task: int = 0  # This task's browser waits for the answer.
    number: int = 0  # This tells it from that task's other requests to the shard.


class AssetAnswer(NamedTuple):
    """How a request for an asset ended. A status of 400 or more gives both a response and an error."""

    response: Response | None
    error: str | None = None
    may_pass: bool = False  # The failure may be temporary, so a later run may do better.
    lifetime: float = 0.0  # It may be given to other pages for this many seconds more.


class TrialResult(Enum):
    """What became of a page whose need was unclear."""

    HELPED = auto()
    DID_NOT_HELP = auto()
    NOT_TRIED = auto()


class Trial(NamedTuple):
    """What is known of whether rendering helps the unclear pages of one URL pattern on one host."""

    pattern: str
    has_helped: bool = False
    in_vain: int = 0  # This many pages were rendered and gained nothing.
    not_tried: int = 0  # This many pages were stored without being rendered.

    def after(self, result: TrialResult) -> "Trial":
        if result is TrialResult.HELPED:
            return self._replace(has_helped=True)
        if result is TrialResult.DID_NOT_HELP:
            return self._replace(in_vain=self.in_vain + 1)
        return self._replace(not_tried=self.not_tried + 1)
