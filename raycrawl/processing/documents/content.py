"""What a reader finds in a document."""

from collections.abc import Sequence
from typing import NamedTuple

from raycrawl.web.html.markup import Anchor


class DocumentContent(NamedTuple):
    title: str | None = None
    text: str = ""
    anchors: Sequence[Anchor] = ()
    problem: str | None = None  # This tells the user why the text or the links are missing, or are incomplete.
