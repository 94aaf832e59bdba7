"""Converts a value from a page to the `type` of its field. Each function gives None if the value does not convert."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

from raycrawl.config.selections import FieldType
from raycrawl.web.extraction.dates import date_in

_MAX_DEPTH = 100
_TRUE = "true yes y on 1 ja oui sí si sim да ✓ ✔ instock available".split()
_FALSE = "false no n off 0 nein nee non não нет ✗ ✘ outofstock soldout unavailable notavailable notinstock".split()
_BOOLEANS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)


class Context(NamedTuple):
    """What is known about a value, apart from the value itself."""

    language: str | None = None  # This is the page's language tag.
    is_data: bool = False  # The value was written for programs: it comes from JSON or from an attribute.
    source: str = ""  # If a regular expression matched the value, this is the text that it was found in.


def converted(value: Any, to: FieldType | None, context: Context) -> Any:
    """A JSON value of the type `to`, or None. A date is ISO text. With no type, the value stays as it is."""
    if to is None:
        try:
            return _storable(value, _MAX_DEPTH)
        except RecursionError:
            return None
    return None if isinstance(value, list | dict) else _CONVERTERS[to](value, context)


def as_text(value: object) -> str:
    """A scalar as JSON writes it, but without quotes. Lone surrogates, which UTF-8 cannot hold, are replaced."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _storable(value: Any, depth: int) -> Any:
    if depth == 0:
        raise RecursionError
    if isinstance(value, dict):
        return {as_text(name): _storable(each, depth - 1) for name, each in value.items()}
    if isinstance(value, list):
        return [_storable(each, depth - 1) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return as_text(value) if isinstance(value, str) else value


def _decimal(value: Any, context: Context) -> Decimal | None:
    from raycrawl.web.extraction.numbers import number_in  # This takes 40 ms, and most jobs have no numbers.

    if isinstance(value, str):
        return number_in(value, context.language, is_data=context.is_data, source=context.source)
    return None if isinstance(value, bool) or not Decimal(value).is_finite() else Decimal(value)


def _number(value: Any, context: Context) -> float | None:
    number = _decimal(value, context)
    return float(number) if number is not None and math.isfinite(number) else None


def _integer(value: Any, context: Context) -> int | None:
    number = _decimal(value, context)
    return int(number) if number is not None and -(2**63) <= number < 2**63 and number == int(number) else None


def _boolean(value: Any, _context: Context) -> bool | None:
    if not isinstance(value, str):
        return bool(value) if value in (0, 1) else None
    word = re.sub(r"[\s_]|(?<=[a-z])-", "", value.lower()).rstrip(".!")
    return _BOOLEANS.get(word.removeprefix("https://schema.org/").removeprefix("http://schema.org/"))


def _date(value: Any, context: Context) -> str | None:
    text = as_text(value)
    # Ten digits in a page's text are more likely a telephone or an order number than a Unix time.
    if text.isdigit() and len(text) > len("20260301") and not context.is_data:
        return None
    found = date_in(text, context.language)
    return found.isoformat() if found else None


_CONVERTERS: dict[FieldType, Callable[[Any, Context], Any]] = {
    "text": lambda value, _context: as_text(value),
    "integer": _integer,
    "number": _number,
    "boolean": _boolean,
    "date": _date,
}
