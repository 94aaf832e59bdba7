"""Makes text from the web safe to show in a terminal."""

import re

# These are control characters, line separators, marks that change the direction of text, and lone surrogates.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with those characters escaped that could control a terminal or reverse the direction of a line."""
    return CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
