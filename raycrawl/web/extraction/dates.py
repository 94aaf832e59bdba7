"""Reads a calendar date from text. The result never depends on today's date, so `yesterday` and `3 March` have none.

Dates in digits are read here. dateparser reads those with the name of a month, and knows each language's order.
"""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any

_MAX_TEXT = 300
_YEAR_FIRST = re.compile(r"(?<![\d./-])(\d{4})(?:[-/]|\. ?| ?[年년] ?)(\d\d?)(?:[-/]|\. ?| ?[月월] ?)(\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"(?<![\d./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:]|[./-]\d)")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:T\d{4,6}\S*)?").fullmatch
_UNIX_TIME = re.compile(r"(\d{9,10})(?:\d{3}|\.\d+)?").fullmatch  # It is in seconds or in milliseconds.
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
_LABEL_END = re.compile(r"(?<=[^\W\d]):|[|·•]")  # Adjacent elements leave no space here, as in `Posted:March 1`.
# `ctime` and `date` put the time and its zone before the year.
_TIME_BEFORE_YEAR = re.compile(r" \d\d?:\d\d(?::\d\d)?(?: ?[-+]\d{4}| [A-Z]{3,4})?(?= \d{4}$)")
_LAST_TWO_DIGIT_YEAR = 68  # As in POSIX, 68 is 2068 and 69 is 1969.
_WORDS_BEFORE_YEAR = 4  # This is enough for `3 de marzo de 2026`.
# These are tried after the page's own language. Loading all of dateparser's languages would take two seconds.
_COMMON_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "ru", "tr")


def date_in(text: str, language: str | None) -> date | None:
    """The date as it is written, whatever time and zone follow it. Text with two different dates has no value."""
    return _date_in(" ".join(text.split()), language) if len(text) <= _MAX_TEXT else None


@lru_cache(maxsize=4096)
def _date_in(text: str, language: str | None) -> date | None:
    if compact := _COMPACT(text):
        return _date(*map(int, compact.groups()))
    if unix_time := _UNIX_TIME(text):
        return date(1970, 1, 1) + timedelta(seconds=int(unix_time[1]))
    text = _TIME_BEFORE_YEAR.sub("", text)
    dates = {_date(*map(int, found.groups())) for found in _YEAR_FIRST.finditer(text)}
    dates = dates or {_with_year_last(found, language) for found in _YEAR_LAST.finditer(text)}
    dates = dates or {_with_month_name(text, year, language) for year in _YEAR.finditer(text)} - {None}
    return dates.pop() if len(dates) == 1 else None


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _with_year_last(found: re.Match[str], language: str | None) -> date | None:
    first, second, year = int(found[1]), int(found[3]), int(found[4])
    locale = _locale(language)
    order = locale.info.get("date_order") if locale else None
    if len(found[4]) == 2:
        if order not in ("DMY", "MDY") and found[2] != ".":  # The year could be the first of the three numbers.
            return None
        year += 2000 if year <= _LAST_TWO_DIGIT_YEAR else 1900
    day_first = _date(year, second, first)
    month_first = _date(year, first, second)
    if day_first is None or month_first is None or day_first == month_first:
        return day_first or month_first
    if found[2] == "." or order == "DMY":
        return day_first
    return month_first if order == "MDY" else None


def _with_month_name(text: str, year: re.Match[str], language: str | None) -> date | None:
    """Try the whole text, and then ever fewer words before the year, to pass over such words as `Posted on`."""
    words = _LABEL_END.sub(" ", text[: year.end()]).split()
    spans = [" ".join(words[-count - 1 :]) for count in range(_WORDS_BEFORE_YEAR, -1, -1)]
    for span in dict.fromkeys([text, *spans] if len(_YEAR.findall(text)) == 1 else spans):
        days = [int(digits) for digits in re.findall(r"(?<![\d:])\d\d?(?![\d:])", span)]
        # With two such numbers, one could be taken for the month, and nothing says which.
        if len(days) != 1:
            continue
        with suppress(ValueError, OverflowError):
            found: datetime | None = _parser(language).get_date_data(span).date_obj
            if found and (found.year, found.day) == (int(year[0]), days[0]):
                return found.date()
    return None


@lru_cache(maxsize=256)
def _locale(language: str | None) -> Any:
    """dateparser's locale for a language tag, or None if it has none."""
    from dateparser.languages.loader import default_loader  # This takes 60 ms, and most jobs have no dates.

    primary, *rest = (language or "").lower().split("-")
    primary = "nb" if primary == "no" else primary
    for name in (*(f"{primary}-{region.upper()}" for region in rest), primary):
        with suppress(ValueError):
            return default_loader.get_locale(name)
    return None


@lru_cache(maxsize=64)
def _parser(language: str | None) -> Any:
    from dateparser.date import DateDataParser

    own = [locale.shortname.partition("-")[0]] if (locale := _locale(language)) else []
    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"], "RELATIVE_BASE": datetime(2000, 1, 1)}
    languages = list(dict.fromkeys([*own, *_COMMON_LANGUAGES]))
    return DateDataParser(languages=languages, use_given_order=True, settings=settings | {"TIMEZONE": "UTC"})
