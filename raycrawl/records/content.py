"""content"""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class NoiseRule(NamedTuple):
    """A place in a host's pages that differs from one fetch to the next: see web/similarity/noise.py."""

    pattern: str  # a regular expression, whose group is the place
    repeats: bool = False  # whether a page may have several such places


class Noise(NamedTuple):
    rules: tuple[NoiseRule, ...] = ()
    candidates: tuple[NoiseRule, ...] = ()  # places that have changed only once


class Measurement(NamedTuple):
    """What two fetches of one URL showed."""

    noise: Noise
    minted: frozenset[str]  # the parameters whose values in the page's links were all new


class Inspection(NamedTuple):
    """What a shard wants to know of a page's content."""

    noise: Noise = Noise()
    wants_features: bool = False
    wants_hashes: bool = False
    wants_source: bool = False
    earlier_source: bytes | None = None  # compressed; a probe's answer is measured against it


class Features(NamedTuple):
    """A page's content as 32-bit hashes: see web/similarity/features.py."""

    lines: Sequence[int]  # its pictures, and its lines that have no echo
    echoing: Sequence[tuple[int, int, int]]  # each other line: its place, and its hash with and without its echoes
    years: frozenset[int]  # of the dates that were taken for echoes
    arrangement: int  # of `lines` in order, the page's layout, its links to other sites and its extracted fields
    exact: int  # of its text, echoes included


class PageHashes(NamedTuple):
    """Enough of a page to tell whether another URL gave the same."""

    content: int
    title: int


class Appearance(NamedTuple):
    """What a short answer looks like. Many URLs that suddenly look alike may be behind a wall."""

    label: str  # in words
    kind: Literal["known", "refusal", "stub", "page"]  # a stub is HTML with no link into its site
    sketch: bytes | None = None
    references: int = 0  # a hash of its links and pictures


class Sketched(NamedTuple):
    """A distinct body in the output."""

    digest: str
    title: str
    sketch: bytes
    has_key: bool = False  # its content has been hashed before
