"""Reduces a URL to its pattern, by which the pages of a host are grouped when traps and noise are judged.

In a pattern, `#` stands for a number or a segment with a digit, `*` for any other segment, and `**` for the rest of a
long path. A route counts as a part of the path.
"""

import re
from functools import lru_cache

from raycrawl.web.parameters import parameters_of
from raycrawl.web.urls import origin_of, route_as_path

_MAX_SEGMENTS = 4
_LONGEST_CACHED = 300
_CHAIN_DEPTH = 3  # A chain spans at least this many levels more than a binary tree of as many pages.
_REPEATING = "/** with a repeated segment"
_HAS_DIGIT = re.compile(r"\d").search
_NUMBERS = re.compile(r"\d+")
_ESCAPES = re.compile(r"%[\da-fA-F]{2}")
_BASE64_MARKS = re.compile(r"[+/=]|%2[bBfF]|%3[dD]")
_IS_NUMBERED_NAME = re.compile(r"[a-zA-Z_-]+\d{1,6}(?:\.\w+)?").fullmatch
# Most URLs are short paths of plain words. This test spares them the slower ones in `looks_generated`.
_IS_PLAIN = re.compile(r"(?:/[a-z_-]{1,15})?/(?:[a-z]*+[._-])*+[a-z]{0,15}").fullmatch
_IS_DATE = re.compile(r"(?:19|20|21)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?").fullmatch
_IS_TOKEN = re.compile(r"(?=[^\d]*\d)(?=[^a-zA-Z]*[a-zA-Z])[\w.~-]{8,}|[\d.]{9,}|[a-zA-Z]{16,}", re.ASCII).fullmatch


def segments_of(url: str) -> list[str]:
    """The segments of the URL's path and route, without the parameters that follow a semicolon."""
    path = route_as_path(url)[len(origin_of(url)) + 1 :].partition("?")[0]
    return [segment.partition(";")[0] for segment in path.split("/")]


def path_pattern(url: str) -> str:
    """The pattern of the path: `/blog/2026/hello` gives `/blog/#/*`. Long paths that repeat a segment share one."""
    first, *rest = segments = segments_of(url)
    if len(segments) > _MAX_SEGMENTS and _repeats(segments):
        return _REPEATING
    shapes = ["#" if _HAS_DIGIT(segment) else segment and "*" for segment in rest[: _MAX_SEGMENTS - 1]]
    if len(segments) > _MAX_SEGMENTS:
        shapes.append("**")
    return "/".join(["", "#" if is_token(first) else _NUMBERS.sub("#", first[:60]), *shapes])


def pattern_of(url: str) -> str:
    """The pattern of the URL's path and its parameters: `/blog/7?page=2` gives `/blog/#?page=`.

    Combinations of parameters multiply, so if there are several, only their number counts and not their names.
    """
    return _cached_pattern(url) if len(url) <= _LONGEST_CACHED else _pattern(url)


def _pattern(url: str) -> str:
    path = path_pattern(url)
    names = [name for name, _ in parameters_of(url)]
    if not names:
        is_top_page = path.count("/") == 1 and path != _REPEATING
        return ("/#" if "#" in path else "/*") if is_top_page else path
    if len(names) == 1:
        return f"{path}?{_NUMBERS.sub('#', names[0][:60])}="
    return path + ("?*&*" if len(names) == 2 else "?*&*&…")


# A shard asks for a page's pattern when it leases the page, and again when the result comes back.
_cached_pattern = lru_cache(maxsize=8192)(_pattern)


def is_token(value: str) -> bool:
    """Whether the value looks made by a machine, as a session id does."""
    value = _BASE64_MARKS.sub("-", value[:200])
    return _IS_TOKEN(value) is not None and not _IS_NUMBERED_NAME(value)


def looks_generated(url: str) -> bool:
    """Whether the URL has a sign of an endless site: a date, a token, a repeated segment or several parameters."""
    if _IS_PLAIN(url, len(origin_of(url))):
        return False
    segments, parameters = segments_of(url), parameters_of(url)
    parts = [_ESCAPES.sub("-", part) for part in segments + [value or name for name, value in parameters]]
    numbers = _NUMBERS.findall("/".join(parts))
    has_date = len(numbers) > 1 or any(map(_IS_DATE, numbers))
    return has_date or len(parameters) > 1 or _repeats(segments) or any(map(is_token, parts))


def is_chain(pages: int, levels: int) -> bool:
    """Whether this many pages, spread over this many levels of depth, follow one another as a calendar's do."""
    return levels >= pages.bit_length() + _CHAIN_DEPTH


def _repeats(segments: list[str]) -> bool:
    words = [segment for segment in segments[:-1] if not segment.isdigit()]
    return len(set(words)) < len(words)
