"""Reads a page as a sequence of tags and texts, for the few pages of which more is needed than the scanner gives.

No tree is built and no pattern backtracks, so the time is in proportion to the page.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_COMMENT_OR_TAG = re.compile(
    r"""<(?:!--(?:>|(?:[^-]++|-(?!->))*+(?:-->)?)|[!?][^>]*+>?"""
    r"""|(/?)([a-zA-Z][^\s/>]*+)((?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?+)*+)>?)"""
).search
# What looks like a tag within these elements is text.
_RAW_TEXT_END = {
    name: re.compile(rf"</{name}(?![^\s/>])", re.IGNORECASE).search
    for name in ("script", "style", "title", "textarea", "iframe", "noembed", "noframes")
}


class Token(NamedTuple):
    """A tag, with the text between it and the next one. Character references are left as they are written."""

    name: str  # This is in lower case. It is empty for a comment, a doctype and the start of the page.
    is_end: bool
    attributes: str  # This is the rest of the tag, which `attributes_of` can read.
    text: str

    @property
    def is_raw(self) -> bool:
        """Whether the text is the content of an element such as `script`, and so no text of the page."""
        return not self.is_end and self.name in _RAW_TEXT_END


def tokens_of(html: str) -> Iterator[Token]:
    name, is_end, attributes, start, position = "", False, "", 0, 0
    while tag := _COMMENT_OR_TAG(html, position):
        yield Token(name, is_end, attributes, html[start : tag.start()])
        name = (tag[2] or "").lower()
        is_end = bool(tag[1])
        attributes = tag[3] or ""
        start = position = tag.end()
        if not is_end and name in _RAW_TEXT_END:
            end = _RAW_TEXT_END[name](html, start)
            position = end.start() if end else len(html)
    yield Token(name, is_end, attributes, html[start:])
