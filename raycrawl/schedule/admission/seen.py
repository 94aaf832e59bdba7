"""What a shard asks of its seen set. store/local/seen.py provides it, in the shard's dedup actor."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

REFUSED = 0x9E3779B97F4A7C15  # The seen set holds a refused URL as its fingerprint xor this number.


class SeenLinks(NamedTuple):
    """What the seen set did not know of a batch of links. Each field is a set of their URLs' fingerprints."""

    admitted: set[int]  # These are admitted for the first time.
    readmitted: set[int]  # These are among `admitted`, and had been refused before.
    refused: set[int]  # These are refused for the first time, and have never been admitted.
    undecided: set[int]  # These have never been admitted.


class Seen(Protocol):
    """The shard's set of seen fingerprints."""

    def check(self, add: Sequence[int], probe: Sequence[int]) -> tuple[list[bool], list[bool]]:
        """Add the fingerprints in `add`. Returns which of those were new, and which of `probe` are then present."""

    def check_links(self, admitted: bytes, refused: bytes, undecided: bytes) -> SeenLinks:
        """Record the verdicts on a batch of links, and look up the links that have none yet.

        Each argument is a column of fingerprints, which may repeat.
        """
