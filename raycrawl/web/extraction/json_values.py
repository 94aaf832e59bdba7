"""Parses the JSON of a body or a script, and applies JMESPath expressions to it."""

import json
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult

from raycrawl.web import charsets
from raycrawl.web.media_types import JSON_LINES_TYPES

_MAX_DIGITS = 400
# A script may put a comment, a CDATA mark or an assignment such as `window.state =` before its JSON.
_BEFORE_JSON = re.compile(r"""(?:\s|<!--|<!\[CDATA\[|//[^\n]*+|/\*.*?\*/)*+(?:[\w$][\w$.\[\]"' ]*+=\s*+)?""", re.DOTALL)
_GUARD = re.compile(r"\A\s*+(?:\)\]\}',?)?")  # Some APIs begin with `)]}'`, so that no page can run them as scripts.
_END_OF_LINE = re.compile(r"[ \t\r]*+\n\s*+|\Z")

_DECODER = json.JSONDecoder(
    strict=False,  # Many pages have line breaks inside the strings of their JSON-LD.
    parse_constant=lambda _name: None,
    parse_float=lambda text: number if math.isfinite(number := float(text)) else None,
    parse_int=lambda text: int(text) if len(text) <= _MAX_DIGITS else None,
)


def json_of_body(body: bytes, content_type: str, url: str) -> Any:
    """Raises ValueError if the body is not JSON. Numbers that JSON does not allow, such as NaN, become None.

    An empty body gives None, and JSON Lines give a list.
    """
    try:
        text = body.decode(json.detect_encoding(body))
    except UnicodeDecodeError:  # RFC 8259 §8.1 demands UTF-8, but older servers use the charset that they declare.
        is_declared = "charset" in content_type.lower()
        text = (charsets.decode(body, content_type, url).utf8 if is_declared else body).decode("utf-8-sig", "replace")
    try:
        values = list(_values_in(_GUARD.sub("", text)))
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"the body is not valid JSON: {error}") from None
    if len(values) > 1 or content_type.lower().startswith(JSON_LINES_TYPES):
        return values
    return values[0] if values else None


def _values_in(text: str) -> Iterator[Any]:
    """The JSON values of a text in which each begins on a new line."""
    place, text = 0, text.strip()
    while place < len(text):
        value, place = _DECODER.raw_decode(text, place)
        yield value
        if not (gap := _END_OF_LINE.match(text, place)):
            raise json.JSONDecodeError("Extra data", text, place)
        place = gap.end()


def json_in_script(text: str) -> Any:
    """The JSON value that a script or an attribute begins with, or None. A selector may well pick other scripts too."""
    before = _BEFORE_JSON.match(text)
    try:
        return _DECODER.raw_decode(text, before.end() if before else 0)[0]
    except (ValueError, RecursionError):
        return None


def search(expression: str, value: Any) -> Any:
    """The result of an expression. It is None if a function gets a value of the wrong type, as in `length(null)`."""
    try:
        return None if value is None else _compiled(expression).search(value)
    except (JMESPathError, TypeError, ValueError, OverflowError, RecursionError):
        return None


def as_list(value: Any) -> list[Any]:
    """The elements of a list, or else the one value. None has none."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


@lru_cache(maxsize=4096)
def _compiled(expression: str) -> ParsedResult:
    return jmespath.compile(expression)
