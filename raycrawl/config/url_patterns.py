"""A user's regular expressions for URLs. They have Python's syntax, and cannot take exponential time."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial

import re2

from raycrawl.config.time_limit import Overrun, TimeLimit

_SECONDS = 1.0
# RE2 accepts `a{,3}` and `[[:digit:]]` too, but reads them in another way.
_DIFFERS_IN_RE2 = re.compile(r"\{,|\[:").search


class SlowPattern(Exception):
    """Whether a pattern matches is not known. The message names it."""


class UrlPatterns:
    """RE2 runs a pattern in linear time. It lacks lookarounds and backreferences, so those run under a time limit."""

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
    """Whether one of the patterns is found in the URL. One that takes too long is not."""
    if not patterns:
        return False
    (compiled := _compiled(patterns)).limit.begin_batch()
    with suppress(SlowPattern):
        return compiled.first_match(url) is not None
    return False


@lru_cache(maxsize=8)
def _compiled(patterns: tuple[str, ...]) -> UrlPatterns:
    return UrlPatterns("", patterns)
