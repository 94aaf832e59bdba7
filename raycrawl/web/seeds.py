"""Seed lists as people have them: URLs or bare domains, alone or in a column of a table."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator

from raycrawl.records import Target
from raycrawl.web.urls import host_of, is_address, normalise

MAX_LINE = 65536

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
_WEB_SCHEME = re.compile(r"https?://", re.IGNORECASE)
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{1,62}|localhost")
_ADDRESS = re.compile(r"(?:\d{1,3}(?:\.\d{1,3}){3}|\[[\da-fA-F:.]+\])(?:[:/?#]|$)")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_SPREADSHEET_ERROR = re.compile(r"^#(?:N/A|[A-Z/0]+[!?])(?=[,;\t])")  # in a first column, it is no comment
_HEADING = re.compile(r"\b(?:url|uri|link|domain|host|hostname|site|website|origin|seed|address)s?\b", re.IGNORECASE)
_PADDING = " \t\r\n\ufeff\u200b\xa0\x1a"
_QUOTES = "\"'<>\u201c\u201d\u2018\u2019"


def parse_seed(text: str) -> Target | None:
    """A URL, or a bare name that is to be tried over HTTPS first."""
    text = text.strip(_PADDING + _QUOTES)
    if _WEB_SCHEME.match(text):
        url = normalise(text)
        return Target(url) if url and re.fullmatch(r"[\w.:-]+", host_of(url)) else None
    text = text.removeprefix("//")
    if (_SCHEME.match(text) and not _ADDRESS.match(text)) or re.search(r"\s|^[^/]*@|^[/\\]", text):
        return None
    url = normalise(f"https://{text}")
    if url is None:
        return None
    # The URL Standard reads a rank such as `17` as the address 0.0.0.17.
    plausible = _ADDRESS.match(text) if is_address(host_of(url)) else _NAME.fullmatch(host_of(url))
    return Target(url, bare=True) if plausible else None


def parse_seed_lines(lines: Iterable[str], complain: Callable[[int, str], None]) -> Iterator[Target]:
    """The seed on each line. A line with none goes to `complain`, with its number."""
    header: _Header | None = None
    first = True
    for number, raw in enumerate(lines, 1):
        line = _SPREADSHEET_ERROR.sub("", raw.strip(_PADDING.replace("\t", "")))
        if not line.strip(_PADDING + ',;"') or line.lstrip('\t"').startswith("#") or line.lower().startswith("sep="):
            continue
        seed = None
        if len(line) <= MAX_LINE and "\0" not in line:
            seed = (header and header.seed_in(line)) or _any_seed(_COMMENT.sub("", line))
            if seed is None and first and _HEADING.search(_words(line)):
                header = _Header(line)
                continue
        if seed is None:
            complain(number, line)
        else:
            first = False
            yield seed


def _words(heading: str) -> str:
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", heading)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


class _Header:
    """A header row: it tells the delimiter, and which column to prefer."""

    def __init__(self, line: str) -> None:
        self._delimiter = max(",;\t|", key=line.count)
        names = [_words(cell).lower() for cell in _cells(line, self._delimiter)]
        self._width = len(names)
        headings = [i for i, name in enumerate(names) if _HEADING.search(name)]
        self._columns = sorted(headings, key=lambda i: "url" not in names[i])

    def seed_in(self, line: str) -> Target | None:
        cells = _cells(line, self._delimiter)
        if self._width == 1 or len(cells) != self._width:
            return None
        return next(filter(None, (parse_seed(cells[i]) for i in self._columns)), None)


def _any_seed(line: str) -> Target | None:
    line = line.strip(_PADDING).rstrip(",;")
    # A comma or semicolon in a URL that stands alone belongs to the URL.
    if not re.search(r"\t|[,;] ", line) and (seed := parse_seed(line)):
        return seed
    for delimiter in "\t,;| ":
        cells = [cell for cell in _cells(line, delimiter) if cell] if delimiter in line else []
        if delimiter == " " and not (len(cells) == 2 and re.fullmatch(r"\d+[.)]?|[-*]", cells[0])):
            continue  # prose, not a rank and a name
        seeds = [seed for seed in map(parse_seed, cells) if seed]
        if seeds:
            return min(seeds, key=lambda seed: seed.bare)
    return None
