"""Runs a user's regular expressions on URLs, so that no pattern can hold up a shard.

The patterns have Python's syntax. RE2 runs them in linear time where it can. It lacks lookarounds and backreferences,
so a pattern with those runs in Python's `re`, under a time limit.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import re2

from raycrawl.config.time_limit import Overrun, TimeLimit

_SECONDS = 1.0  # This is the first limit for one pattern on one URL.
# RE2 accepts `a{,3}` and `[[:digit:]]`, but they mean something else there than in Python.
_DIFFERS_IN_RE2 = re.compile(r"\{,|\[:").search
_ASCII_ONLY_IN_RE2 = re.compile(r"\\[bBW]").search
_CLASS_OR_ESCAPE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]", re.DOTALL)
_UNICODE_CLASSES = {r"\w": r"\pL\pN_", r"\d": r"\p{Nd}", r"\s": r"\s\pZ"}


class SlowPattern(Exception):
    """A pattern took too long, so it is not known whether it matches. The message names the pattern."""


class UrlPatterns:
    """The compiled patterns of the job key `key`. It is false if there are none.

    Call `limit.begin_batch` before each batch of URLs, because the time of a whole batch is limited too.
    """

    def __init__(self, key: str, patterns: Sequence[str]) -> None:
        self._key, self.limit = key, TimeLimit(_SECONDS)
        self._searches = [(pattern, self._search_for(pattern)) for pattern in patterns]

    def __bool__(self) -> bool:
        return bool(self._searches)

    def first_match(self, url: str) -> str | None:
        """The first pattern that is found in the URL. SlowPattern is raised only if no other pattern matches."""
        slow = None
        for pattern, search in self._searches:
            try:
                if search(url):
                    return pattern
            except Overrun as overrun:
                slow = f"{self._key}: the pattern {pattern} {overrun}"
        if slow:
            raise SlowPattern(slow)
        return None

    def _search_for(self, pattern: str) -> Callable[[str], object]:
        if not _DIFFERS_IN_RE2(pattern):
            options = re2.Options()
            options.log_errors, options.never_capture = False, True
            with suppress(re2.error, UnicodeError):
                search: Callable[[str], object] = re2.compile(pattern, options).search
                return search
        return partial(self.limit.call, re.compile(pattern).search)


def surely_matches(patterns: tuple[str, ...], url: str) -> bool:
    """Whether one of the patterns is found in the URL. A pattern that takes too long counts as not found."""
    if not patterns:
        return False
    (compiled := _compiled(patterns)).limit.begin_batch()
    with suppress(SlowPattern):
        return compiled.first_match(url) is not None
    return False


@lru_cache(maxsize=1024)
def capturing_pattern(pattern: str) -> Any:
    """A field's `regex`, compiled by RE2 or else by `re`. Only `plugins.timeout` limits the time of the latter.

    In RE2, classes such as `\\w` cover only ASCII. That suits URLs but not text, so they are widened.
    """
    if not _DIFFERS_IN_RE2(pattern) and not _ASCII_ONLY_IN_RE2(pattern):
        options = re2.Options()
        options.log_errors = False
        with suppress(re2.error, UnicodeError):
            return re2.compile(_CLASS_OR_ESCAPE.sub(_for_unicode, pattern), options)
    return re.compile(pattern)


def _for_unicode(part: re.Match[str]) -> str:
    if part[0].startswith("["):
        return re.sub(r"\\.", lambda escape: _UNICODE_CLASSES.get(escape[0], escape[0]), part[0])
    return f"[{_UNICODE_CLASSES[part[0]]}]" if part[0] in _UNICODE_CLASSES else part[0]


@lru_cache(maxsize=256)
def _compiled(patterns: tuple[str, ...]) -> UrlPatterns:
    return UrlPatterns("", patterns)
