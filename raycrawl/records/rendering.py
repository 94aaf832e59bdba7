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
