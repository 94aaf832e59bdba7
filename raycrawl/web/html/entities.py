"""Replaces HTML's character references, such as `&amp;` and `&#233;`, with the characters that they stand for."""

import html
import re
from html.entities import html5

_LONG_NUMBER = re.compile(r"&#(?=\d{9})0*+(\d*+)", re.ASCII)
_IN_ATTRIBUTE = re.compile(r"&(?:#(?:[xX][\da-fA-F]++|\d++);?|(?P<name>[a-zA-Z\d]++(?:;|(?!=))))", re.ASCII)


def unescape(text: str) -> str:
    """The same as `html.unescape`, except that it does not fail on a reference with thousands of digits."""
    try:
        return html.unescape(text)
    except ValueError:
        # Eight digits are already past the last code point, so cutting the number there keeps its meaning.
        return html.unescape(_LONG_NUMBER.sub(lambda number: f"&#0{number[1][:8]}", text))


def unescape_attribute(value: str) -> str:
    """Follows the rule for the values of attributes, under which `?a&copy=1` and `?a&region` stay as they are."""

    def meaning(reference: re.Match[str]) -> str:
        return html5.get(reference["name"], reference[0]) if reference["name"] else unescape(reference[0])

    return _IN_ATTRIBUTE.sub(meaning, value) if "&" in value else value
