"""A page's content as hashes, which a shard compares with those of the host's other pages.

An endless site has no end of echoes: words and dates that only repeat the URL. So a line that has one is hashed twice,
as it stands and without them. A picture's URL is content even if it has the page's number in it.
"""

import re
from array import array
from collections.abc import Callable
from functools import lru_cache, partial
from html import unescape
from urllib.parse import unquote

from xxhash import xxh3_64_intdigest, xxh32_intdigest

from raycrawl.records import Features, Likeness, Result
from raycrawl.web.content import content_of
from raycrawl.web.parameters import parameters_of
from raycrawl.web.patterns import is_token, looks_generated, pattern_of
from raycrawl.web.urls import path_and_query, resolver_for

_MAX_LINES = 2048  # of a longer page, those with the smallest hashes, which is the same sample for every page
_LONGEST_CACHED_LINE = 200
_LAST_DAY = 31
_YEAR_WORDS = frozenset(map(str, range(1000, 3000)))

_WORDS = re.compile(r"[a-z0-9]++|[^\x00-\x7f]++").findall
_RUNS = re.compile(r"[a-z]++|[0-9]++").findall
_FOREIGN_DIGIT = re.compile(r"[^\D0-9]")
_DIGITS = re.compile(r"\d+")
_YEAR = r"(?<![\d.,])[12]\d{3}(?![.,]?\d)"
_YEARS = re.compile(_YEAR).findall
_DAY_AND_MONTH = r"(?:\d\d?(?:st|nd|rd|th|\.)? (?:de )?[^\W\d]++\.?(?: de)?|[^\W\d]++\.? \d\d?(?:st|nd|rd|th)?)"
_DATE = re.compile(
    rf"\b(?:[^\W\d]++,? )?(?:{_DAY_AND_MONTH},? [12]\d{{3}}|[12]\d{{3}}[-/.\u5e74]\d\d?[-/.\u6708]\d\d?"
    r"|\d\d?[-/.]\d\d?[-/.][12]\d{3})(?!\d)"
)
_YEAR_OF_DATE = re.compile(r"[12]\d{3}").findall
_LONE_YEAR = re.compile(_YEAR)
_MONTH_AND_YEAR = re.compile(rf"(?:\b[^\W\d]++\.? )?{_YEAR}")
_ANCHOR = re.compile(r"""(<a\s[^<>]*?href=("[^"]*+"|'[^']*+'|[^\s>]++)[^<>]*+>)([^<]++)""", re.IGNORECASE)
_QUERY_VALUE = re.compile(r"(?<==)[^&]+")


def features_of(url: str, html: str) -> Features:
    """`html` has had its noise masked."""
    plain_anchors = partial(_without_own_target, resolver_for(url), pattern_of(url))
    content, echoes = content_of(_ANCHOR.sub(plain_anchors, html)), _Echoes(url)
    own_path = unquote(path_and_query(url))
    # A counting pixel or a share button names the page that it is on.
    pictures = [
        _QUERY_VALUE.sub(lambda value: "" if unquote(value[0]).endswith(own_path) else value[0], picture)
        for picture in content.pictures
    ]
    plain, echoing, arrangement = set(), [], _hash(_DIGITS.sub("", content.classes))
    for place, line in enumerate(pictures + content.text + content.data):
        written = _hash(line)
        if place >= len(pictures) and (bare := echoes.removed_from(line)) is not None:
            echoing.append((place, written, _hash(bare)))
        else:
            plain.add(written)
            arrangement += in_place(place, written)
    lines, exact = array("I", sorted(plain)[:_MAX_LINES]), _hash("\n".join(content.text))
    return Features(lines, echoing[:_MAX_LINES], frozenset(echoes.years), arrangement, exact)


def in_place(place: int, line: int) -> int:
    """A line's part of a page's `arrangement`, which is the sum of them."""
    return (2 * place + 1) * line % 2**32


def features_of_file(identity: bytes) -> Features:
    """A file that is not text is one line."""
    digest = xxh32_intdigest(identity)
    return Features(array("I", [digest]), [], frozenset(), digest, digest)


def likeness_of(url: str, title: str | None, html: str) -> Likeness:
    """Two URLs that differ in a parameter give the same page if this is the same. `html` has had its noise masked.

    A page may pass its parameters on in its links, and show a token. Any other echo is content here, since a page that
    says "128 GB" for `?size=128` is no copy of one that says "256 GB".
    """
    content, names = content_of(html), {name for name, _ in parameters_of(url)}
    in_links = re.compile(rf"[?&;](?:{'|'.join(map(re.escape, sorted(names)))})=[^&;?#\n]*")
    links = in_links.sub("", "\n".join(content.links))
    said = _without_tokens(url, "\n".join([*content.text, *content.data, links]))
    return Likeness(xxh3_64_intdigest(_encoded("\n".join([said, *content.pictures]))), _hash(title or ""))


def with_fields(url: str, result: Result, fields: str) -> Result:
    """The result of a page, with what was extracted from it counted as content."""
    features, likeness = result.features, result.likeness
    if features:
        bare = _Echoes(url).removed_from(fields) or fields
        features = features._replace(arrangement=features.arrangement + _hash(bare))
    if likeness:
        likeness = likeness._replace(content=likeness.content ^ _hash(_without_tokens(url, fields)))
    return result._replace(features=features, likeness=likeness)


class _Echoes:
    """What a page may repeat of its URL. Dates count as echoes here; the shard judges them by `years`."""

    def __init__(self, url: str) -> None:
        self._words = _words_in(path_and_query(url))
        numbers = [int(word) for word in self._words if word.isdigit() and len(word) < 20]
        self._words.update(str(n + step) for n in numbers if n > _LAST_DAY for step in (-1, 1))
        self._year = _MONTH_AND_YEAR if _YEARS(" ".join(self._words)) else _LONE_YEAR
        self.years: set[int] = set()

    def removed_from(self, line: str) -> str | None:
        """None if the line has no echo."""
        line, words, has_year = _read_short_line(line) if len(line) <= _LONGEST_CACHED_LINE else _read_line(line)
        undated = self._year.sub(self._note_year, _DATE.sub(self._note_year, line)) if has_year else line
        if undated == line and self._words.isdisjoint(words):
            return None
        return " ".join([word for word in (words if undated == line else _WORDS(undated)) if word not in self._words])

    def _note_year(self, date: re.Match[str]) -> str:
        self.years.update(int(year) for year in _YEAR_OF_DATE(date[0]) if year not in self._words)
        return " "


def _read_line(line: str) -> tuple[str, list[str], bool]:
    """The line in its plain form, its words, and whether one of them may be a year."""
    plain = _plain(line)
    words = _WORDS(plain)
    return plain, words, not _YEAR_WORDS.isdisjoint(words)


# Most lines belong to a site's template, and so recur on each of its pages.
_read_short_line = lru_cache(maxsize=8192)(_read_line)


def _without_own_target(resolve: Callable[[str], str | None], own_pattern: str, anchor: re.Match[str]) -> str:
    """A link to the next page or to a date may repeat its target. A link to an item says something by naming it."""
    if anchor[3].isspace():
        return anchor[0]
    words, href = _WORDS(_plain(unescape(anchor[3]))), unescape(anchor[2].strip("\"'"))
    plain_href = _plain(href)
    repeated = _words_in(href).intersection(words) if any(word in plain_href for word in words) else set()
    target = resolve(href) if repeated else None
    if target is None or not (looks_generated(target) or pattern_of(target) == own_pattern):
        return anchor[0]
    return f"{anchor[1]} {' '.join(word for word in words if word not in repeated)} "


def _words_in(reference: str) -> set[str]:
    words = set(_WORDS(_plain(reference)))
    words.update([run for word in words if not word.isalpha() and not is_token(word) for run in _RUNS(word)])
    numbers = [word.lstrip("0") or "0" for word in words if word.isdigit()]
    return words.union(numbers, [number.zfill(2) for number in numbers])


def _plain(text: str) -> str:
    text = (unquote(text) if "%" in text else text).lower()
    return text if text.isascii() else _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), text)


def _without_tokens(url: str, text: str) -> str:
    for _, value in parameters_of(url):
        if is_token(value):
            text = text.replace(value, "").replace(unquote(value), "")
    return text


def _hash(line: str) -> int:
    return xxh32_intdigest(_encoded(line))


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
