"""What is measured of a page's content, so that a shard can tell whether the page is new.

A shard never sees a page's body. It sends an `Inspection` with a request, and gets back only the measurements that it
asked for. web/similarity/ computes them, and schedule/evidence/ compares them.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from raycrawl.records.forms import Submission


class NoiseRule(NamedTuple):
    """A place in a host's pages that differs from one fetch to the next. web/similarity/noise.py finds them."""

    pattern: str  # This is a regular expression, and its group matches the place.
    repeats: bool = False  # A page may have several such places.


class Noise(NamedTuple):
    """What is known of the noise of one URL pattern. A place must change twice before it becomes a rule."""

    rules: tuple[NoiseRule, ...] = ()
    candidates: tuple[NoiseRule, ...] = ()  # These places have changed only once so far.


class Measurement(NamedTuple):
    """What two fetches of one URL showed."""

    noise: Noise
    minted: frozenset[str]  # In the page's links, these URL parameters had only new values the second time.


class Inspection(NamedTuple):
    """The measurements of a page's content that a shard asks for with a request."""

    noise: Noise = Noise()  # This noise is masked before the page is hashed.
    features_up_to: float = 0  # Trap control needs `Result.features`, unless the page has more bytes than this.
    wants_hashes: bool = False  # The parameter rules need `Result.hashes`.
    wants_source: bool = False  # A later noise probe will need `Result.source`.
    earlier_source: bytes | None = None  # This is the compressed page that a noise probe's response is compared with.
    submission: Submission | None = None  # The page is a form's result page, so its links and rows are needed.


class Features(NamedTuple):
    """A page's content as hashes, which web/similarity/features.py makes.

    An *echo* is a part of a line that only repeats the page's URL, such as the date in the heading of a calendar.
    """

    lines: Sequence[int]  # These are 32-bit hashes of the page's pictures, and of its lines that have no echo.
    # Each line with an echo has its position, its hash as it was written, and its hash without the echoes.
    echoing: Sequence[tuple[int, int, int]]
    years: frozenset[int]  # These are the years of the dates that were taken for echoes.
    # This is a hash of `lines` in their order, the page's layout, its links to other sites and its extracted fields.
    arrangement: int
    exact: int  # This is a hash of the page's text, with the echoes left in.


class PageHashes(NamedTuple):
    """Hashes of a page's content and title, which are enough to tell whether another URL gave the same page."""

    content: int
    title: int


class Appearance(NamedTuple):
    """What a short response looks like. Many URLs that suddenly look alike may be behind a wall."""

    label: str  # This describes the response in words, for messages.
    # "known" is a wall that is recognised by sight. A refusal is a 401, a 403 or a temporary redirect. A stub is HTML
    # with no link into its own site.
    kind: Literal["known", "refusal", "stub", "page"]
    sketch: bytes | None = None
    references: int = 0  # This is a hash of the response's links and pictures.
