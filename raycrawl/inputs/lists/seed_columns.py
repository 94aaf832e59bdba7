"""Finds the header of a seed list, and the column that holds the seeds. Both are decided once, from the first rows.

Headings are of three strengths. A *known* heading has a word such as `url` or `domain` somewhere in it, as
`linkedin_url` has. A *plain* heading has nothing else, as `start_url`. A *sure* heading, such as `website`, is never
used for anything but web addresses. A column is *likely* if most of its values are seeds, or if it has a sure heading
and any seed. A likely column with a plain heading is preferred to the others.

The choice decides which hosts are contacted. So where two columns could be meant, the user is asked to name one.
"""

import re
import unicodedata
from functools import cache
from itertools import dropwhile, takewhile

from publicsuffixlist import PublicSuffixList

from raycrawl.errors import BadInput
from raycrawl.inputs.files import NOT_UTF8, UNDECODED
from raycrawl.inputs.seeds import parse_seed
from raycrawl.inputs.tables import Row
from raycrawl.records.requests import Request
from raycrawl.web.urls import domain_of, host_of, is_address, tld_of

_TITLE_ROWS = 20  # A header is looked for in this many rows.
_MAX_HEADING = 200
_SURE = r"ur[li]|web ?site|home ?page"  # No table uses these for anything but addresses on the web.
_WORD = rf"(?:{_SURE}|link|(?:domain|host)(?: ?name)?|site|origin|seed|address|web|www)s?"
_HAS_HEADING = re.compile(rf"\b{_WORD}\b").search
_IS_PLAIN_HEADING = re.compile(rf"(?:(?:start|page|{_WORD}) )?{_WORD}").fullmatch
_IS_SURE_HEADING = re.compile(rf"(?:{_SURE})s?").fullmatch
_IS_DOTTED_HEADING = re.compile(r"[\w.]+\.(?:ur[li]|domain|homepage|hostname)", re.IGNORECASE).fullmatch
_COMMENT = re.compile(r"\s#.*")
_STAND_IN = "qq"  # These letters take the place of an undecoded byte. No top-level domain contains them.
_PRIVATE_TLDS = {"test", "example", "invalid", "localhost", "local", "internal"}
_IS_NO_VALUE = re.compile(r"\W*(?:n/?an?|null|none|unknown)?\W*", re.IGNORECASE).fullmatch

_Seeds = dict[int, Request]  # These are the seeds of one column, by line number.


def without_comment(text: str) -> str:
    return _COMMENT.sub("", text).rstrip() if "#" in text else text


def seed_like(cell: str) -> Request | None:
    """The seed in a cell, for judging the layout of a file. None if the cell has no seed.

    A seed in another encoding counts here too. Otherwise a wrong column could be chosen in place of its column.
    """
    if cell.isascii() and cell.isalnum() and cell.lower() != "localhost":  # Most cells are a word or a number.
        return None
    return parse_seed(without_comment(cell).replace(UNDECODED, _STAND_IN))


def header_of(rows: list[Row], column: str | None) -> Row | None:
    """The row that has the heading `column`, or else the best row with a known heading before the first seed."""
    if column and not column.isdecimal():
        named = (row for row in rows[:_TITLE_ROWS] if has_heading(row, column))
        if header := max(named, key=lambda row: _count_filled(row) > 1, default=None):
            return header
    leading = takewhile(lambda row: not any(map(_is_data, row.cells)), rows[:_TITLE_ROWS])
    return max((row for row in leading if any(map(_is_heading, row.cells))), key=_likeness_to_header, default=None)


def is_plain_heading(cell: str) -> bool:
    """True for `Website` or `start_url`, but not for `linkedin_url`."""
    return _IS_PLAIN_HEADING(_words(cell)) is not None


def has_heading(row: Row, heading: str) -> bool:
    return bool(_places_named(heading, row))


def named_column(column: str, header: Row | None, rows: list[Row]) -> int:
    """The index of the column that `seeds_column` gives."""
    if column.isdecimal():
        width = max(len(row.cells) for row in rows)
        if int(column) > width:
            raise BadInput(f"seeds_column is {column}, but the file has {width} columns")
        return int(column) - 1
    places = _places_named(column, header) if header else []
    if len(places) > 1:
        raise BadInput(f"{len(places)} columns are headed {column!r}; set seeds_column to the number of one")
    if not places:
        first = header or rows[0]
        encoding = f". That line {NOT_UTF8}" if UNDECODED in first.text else ""
        shown = f"Line {first.line} is" if first.line else "The headings are"  # Parquet has no line for its header.
        raise BadInput(
            f"seeds_column is {column!r}, but no column has that heading; give a heading or a number from 1. "
            f"{shown} {first.text[:200]!r}{encoding}"
        )
    return places[0]


def choose_column(header: Row | None, rows: list[Row]) -> int:
    """The index of the column of seeds. `rows` are those below the header."""
    headings = dict(enumerate(map(_words, header.cells))) if header else {}
    headed = [place for place, words in headings.items() if _HAS_HEADING(words)]
    sure = [place for place in headed if _IS_SURE_HEADING(headings[place])]
    # Rows before the first seed are dropped. They may be a header in another language, which would count against
    # every column.
    rows = list(dropwhile(lambda row: not any(map(seed_like, row.cells)), rows))
    columns = _seeds_by_column(rows)
    likely = []
    for place, seeds in columns.items():
        count = len(seeds) if place in headed else sum(map(_is_convincing, seeds.values()))
        if place in sure or 2 * count > _count_values(place, rows):
            likely.append(place)
    if plain := [place for place in likely if _IS_PLAIN_HEADING(headings.get(place, ""))]:
        return _one_of(plain, columns, header)
    if sure and likely:  # An empty `website` column is no reason to crawl the `linkedin_url` column.
        raise _ambiguity_error(sorted(sure + likely), columns, header)
    if header and not likely:
        return max(sure or headed, key=lambda place: len(columns.get(place, ())), default=0)
    if not header and [place for place in likely if _has_urls(columns[place])] == [0]:
        return 0
    return _one_of(likely or list(columns), columns, header) if columns else 0


def _seeds_by_column(rows: list[Row]) -> dict[int, _Seeds]:
    columns: dict[int, _Seeds] = {}
    for row in rows:
        for place, cell in enumerate(row.cells):
            if seed := seed_like(cell):
                columns.setdefault(place, {})[row.line] = seed
    return dict(sorted(columns.items()))


def _one_of(places: list[int], columns: dict[int, _Seeds], header: Row | None) -> int:
    """Choose among columns that name the same sites, such as `domain`, `url` and `ip`. Otherwise raise BadInput.

    Whole URLs are preferred to names, and names to IP addresses.
    """
    places = [place for place in places if not _has_only_addresses(columns[place])] or places
    best = max(places, key=lambda place: (_has_urls(columns[place]), len(columns[place])))
    if all(_name_same_sites(columns[best], columns[place]) for place in places):
        return best
    raise _ambiguity_error(places, columns, header)


def _name_same_sites(one: _Seeds, other: _Seeds) -> bool:
    same = sum(domain_of(host_of(one[n].url)) == domain_of(host_of(other[n].url)) for n in one.keys() & other.keys())
    return same >= 0.9 * len(other)


def _ambiguity_error(places: list[int], columns: dict[int, _Seeds], header: Row | None) -> BadInput:
    def described(place: int) -> str:
        if header and place < len(header.cells):
            return f"{place + 1} ({header.cells[place][:60]!r})"
        line, seed = next(iter(columns[place].items()))
        return f"{place + 1} ({seed.url[:60]} on line {line})"

    listed = " or ".join(map(described, places[:10]))
    return BadInput(f"the seeds could be in column {listed}; set seeds_column to the heading or the number of one")


def _has_only_addresses(seeds: _Seeds) -> bool:
    return all(seed.bare and is_address(host_of(seed.url)) for seed in seeds.values())


def _has_urls(seeds: _Seeds) -> bool:
    """Whether most of the seeds are whole URLs, and not bare names."""
    return 2 * sum(not seed.bare for seed in seeds.values()) > len(seeds)


def _is_convincing(seed: Request) -> bool:
    """Whether a seed is likely to be real. `Node.js` and `report.pdf` look like domains, but have no real TLD."""
    tld = tld_of(host_of(seed.url))
    if not seed.bare or tld is None or tld in _PRIVATE_TLDS or _STAND_IN in tld:
        return True
    return _known_suffixes().publicsuffix(tld) is not None


@cache
def _known_suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_unknown=False)


def _count_values(place: int, rows: list[Row]) -> int:
    """How many cells of a column hold a value. An empty cell, or one such as `n/a`, holds none."""
    return sum(place < len(row.cells) and not _IS_NO_VALUE(row.cells[place][:_MAX_HEADING]) for row in rows)


def _likeness_to_header(row: Row) -> tuple[bool, bool, int]:
    """A key by which the most likely header is the greatest.

    A title above the header, or a row without a seed below it, may also hold a word such as `site`.
    """
    return _count_filled(row) > 1, any(map(is_plain_heading, row.cells)), _count_filled(row)


def _count_filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _is_data(cell: str) -> bool:
    return seed_like(cell) is not None and not _IS_DOTTED_HEADING(cell)


def _is_heading(cell: str) -> bool:
    """Whether the cell is a known heading. A broken URL or a wrongly split row is not, even if it holds `www`."""
    is_label = _IS_DOTTED_HEADING(cell) or not re.search(r"://|\w\.\w", cell[:_MAX_HEADING])
    return bool(is_label and _HAS_HEADING(_words(cell)))


def _words(heading: str) -> str:
    """`start_url`, `StartURL` and `Start URL:` all give `start url`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading[:_MAX_HEADING]))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _places_named(name: str, row: Row) -> list[int]:
    """The indexes of the cells with this heading. Case, spacing and punctuation are ignored if none is exact."""
    exact = [place for place, cell in enumerate(row.cells) if cell == name]
    key = _words(name).replace(" ", "")
    return exact or [place for place, cell in enumerate(row.cells) if key and _words(cell).replace(" ", "") == key]
