"""Takes echoes out of a page's lines. An echo is something that a page only repeats from its own URL.

An endless site has endlessly many echoes, so they do not count as content. They are the URL's own words, the neighbours
of its numbers, the range of results that a page number stands for, and the dates around a date in the URL. If the URL
has no date, every year is taken out and noted, and the shard judges whether the years are new.
"""

import re
from collections.abc import Callable
from urllib.parse import unquote

from raycrawl.web import compiled
from raycrawl.web.patterns import is_token

_WORDS = re.compile(r"[a-z0-9]++|[^\x00-\x7f]++").findall
_SPACES_BETWEEN_WORDS = bytes(code if code < 128 and _WORDS(chr(code)) else ord(" ") for code in range(256))
_RUNS = re.compile(r"[a-z]++|[0-9]++").findall
# The first class rules out the commonest scripts, and is much faster to test than `\d`.
_FOREIGN_DIGIT = re.compile(r"[^\x00-\u065f\u2000-\ua61f\uac00-\uff0f](?<=\d)")
_YEAR = r"[12](?<![\d.,].)\d{3}(?![.,]?\d)"  # It begins with the digit, so that a search can skip to one.
_DAY_AND_MONTH = r"(?:\d\d?(?:st|nd|rd|th|\.)? (?:de )?[^\W\d]++\.?(?: de)?|[^\W\d]++\.? \d\d?(?:st|nd|rd|th)?)"
_DATE = re.compile(
    rf"\b(?:[^\W\d]++,? )?(?:{_DAY_AND_MONTH},? [12]\d{{3}}|[12]\d{{3}}[-/.\u5e74]\d\d?[-/.\u6708]\d\d?"
    r"|\d\d?[-/.]\d\d?[-/.][12]\d{3})(?!\d)"
)
_LONE_YEAR = re.compile(_YEAR)
_MONTH_AND_YEAR = re.compile(rf"(?:\b[^\W\d]++\.? )?{_YEAR}")
_FOUR_DIGITS = re.compile(r"[12]\d{3}").findall
_EACH_YEAR = re.compile(r"[12](?<!\d.)\d{3}(?!\d)").finditer
_BEFORE_YEAR, _AFTER_YEAR = 48, 7  # A date lies within this many characters of its year.
_IS_PACKED_DATE = re.compile(r"([12]\d{3})(?:0\d|1[0-2])(?:[0-3]\d(?:t\d{4,6}z?)?)?").fullmatch
_UNIX_TIME = re.compile(r"(\d{8,10})(?:000)?").fullmatch
_YEAR_WORDS = frozenset(map(str, range(1000, 3000)))
_SECONDS_A_YEAR = 31_556_952
_YEARS_AROUND = 10  # A calendar's menu of years is taken to reach this far from the year in the URL.
_PAGE_SIZES = (5, 10, 12, 15, 20, 24, 25, 30, 36, 40, 48, 50, 60, 100)
_LAST_DAY = 31
_MOST_NUMBERS = 16


class Echoes:
    """The echoes of one URL, which is given by its path, query and route.

    If the URL has no date, `years` and `dates` collect what `removed_from` has taken out of the lines so far.
    """

    def __init__(self, path: str) -> None:
        self._words = words_in(path)
        numbers = [int(word) for word in sorted(self._words) if word.isdigit() and len(word) < 20][:_MOST_NUMBERS]
        self._own_years = {year for word in self._words if (year := _year_in(word))}
        self._words.update(str(n + step) for n in numbers if n > _LAST_DAY for step in (-1, 1))
        # A list shows "41 to 60" for its third page, or for an offset of 40.
        starts = [(start, size) for n in numbers for size in _PAGE_SIZES for start in (size * (n - 1), n)]
        self._ranges = [{str(start + 1), str(start + size)} for start, size in starts]
        self._range_ends = set().union(*self._ranges)
        self.years: set[int] = set()
        self.dates: list[str] = []

    def removed_from_each(self, lines: list[str]) -> list[str | None]:
        """What `removed_from` gives for each of the lines."""
        if not compiled.IS_BUILT:
            return list(map(self.removed_from, lines))
        is_dated = bool(self._own_years)
        return compiled.core.lines_without_echoes(
            lines, self._words, self._range_ends, is_dated, plain, self.removed_from
        )

    def removed_from(self, line: str) -> str | None:
        """The words of the line without its echoes, or None if the line has no echo."""
        line = plain(line)
        words = words_of(line)
        undated = line if _YEAR_WORDS.isdisjoint(words) else self._without_dates(line)
        kept = words if undated == line else words_of(undated)
        if self._ranges and len(shown := self._range_ends.intersection(kept)) > 1:
            ends = set().union(*filter(shown.issuperset, self._ranges))
            kept = [word for word in kept if word not in ends]
        if self._own_years:
            kept = [word for word in kept if len(word) < 6 or not self._is_near(_year_in(word), 1)]
        if not self._words.isdisjoint(kept):
            kept = [word for word in kept if word not in self._words]
        return None if undated == line and len(kept) == len(words) else " ".join(kept)

    def _without_dates(self, line: str) -> str:
        if self._own_years:
            return _replaced(_MONTH_AND_YEAR, self._unless_far, _replaced(_DATE, self._unless_far, line))
        self.years.update(map(int, _LONE_YEAR.findall(line)))
        return _LONE_YEAR.sub(" ", _replaced(_DATE, self._note_date, line))

    def _note_date(self, date: re.Match[str]) -> str:
        self.dates.append(date[0])
        return " "

    def _unless_far(self, date: re.Match[str]) -> str:
        return " " if self._is_near(int(_FOUR_DIGITS(date[0])[-1]), _YEARS_AROUND) else date[0]

    def _is_near(self, year: int | None, most: int) -> bool:
        return year is not None and any(abs(year - own) <= most for own in self._own_years)


def _replaced(date: re.Pattern[str], replace: Callable[[re.Match[str]], str], line: str) -> str:
    """Like `date.sub`, but it looks only around each year, since the pattern is slow to fail on other words."""
    parts: list[str] = []
    done = 0
    for year in _EACH_YEAR(line):
        start = max(done, year.start() - _BEFORE_YEAR)
        if year.start() >= done and (found := date.search(line, start, year.end() + _AFTER_YEAR)):
            parts += line[done : found.start()], replace(found)
            done = found.end()
    return "".join([*parts, line[done:]])


def words_of(text: str) -> list[str]:
    """The runs of lower-case letters and digits, and the runs of characters outside ASCII."""
    if text.isascii():  # Splitting gives the same words as the regular expression, several times as fast.
        return text.encode().translate(_SPACES_BETWEEN_WORDS).decode().split()
    return _WORDS(text)


def words_in(reference: str) -> set[str]:
    """The words of a URL, with each number also as a page might write it."""
    words = set(words_of(plain(reference)))
    words.update([run for word in words if not word.isalpha() and not is_token(word) for run in _RUNS(word)])
    numbers = [word.lstrip("0") or "0" for word in words if word.isdigit()]
    return words.union(numbers, [number.zfill(2) for number in numbers])


def plain(text: str) -> str:
    """The text in lower case, with ASCII digits, and with its percent-escapes decoded."""
    text = (unquote(text) if "%" in text else text).lower()
    return text if text.isascii() else _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), text)


def _year_in(word: str) -> int | None:
    """The year that a word gives, if the word is a year, a date without separators or a Unix time."""
    if not word[0].isdigit():
        return None
    if word in _YEAR_WORDS:
        return int(word)
    if packed := _IS_PACKED_DATE(word):
        return int(packed[1])
    unix = _UNIX_TIME(word)
    return 1970 + int(unix[1]) // _SECONDS_A_YEAR if unix else None
