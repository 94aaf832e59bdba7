"""Reading a graph from a file with a source and a target on each line, however it was saved."""

import csv
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.errors import BadInput
from raycrawl.store.link_graph import LinkGraph
from raycrawl.store.seed_files import read_lines
from raycrawl.web.urls import normalise

_TITLE_LINES = 10  # in which a row of headings is looked for
_IS_FLOAT = re.compile(r"\d{1,15}\.0+|\d(?:\.\d+)?[eE]\+\d\d?").fullmatch
_HEADINGS = (
    re.compile(r"(?:source|src|from)(?:[ _]?(?:node|url|id))*", re.IGNORECASE).fullmatch,
    re.compile(r"(?:target|dst|dest|destination|to)(?:[ _]?(?:node|url|id))*", re.IGNORECASE).fullmatch,
)


class EdgeList:
    """Nodes are URLs, or names. Named ones lie on one host, or in their order on hosts of `pages_per_host` each."""

    def __init__(self, path: Path, pages_per_host: int | None) -> None:
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        ends = np.frombuffer(array("i", map(numbers.__getitem__, _ends(path))), np.int32)
        if not len(ends):
            raise BadInput(f"{path} holds no edge")
        names = sorted(numbers, key=lambda name: (len(name), name) if name.isdigit() else (0, name))
        self.url_of = {name: _url(name, n // pages_per_host if pages_per_host else 0) for n, name in enumerate(names)}
        nodes = {url: node for node, url in enumerate(dict.fromkeys(self.url_of.values()))}
        sources, targets = np.array([nodes[self.url_of[name]] for name in numbers], np.int32)[ends].reshape(-1, 2).T
        # Repeats go, and a page's links keep their order.
        kept = np.sort(np.unique(sources.astype(np.int64) * len(nodes) + targets, return_index=True)[1])
        kept = kept[sources[kept].argsort(kind="stable")]
        self.graph = LinkGraph(list(nodes), sources[kept], targets[kept])


def _url(name: str, host: int) -> str:
    return ("://" in name and normalise(name)) or f"http://host{host}.test/n{quote(name, '', errors='replace')}"


def _ends(path: Path) -> Iterator[str]:
    """Each edge's source, then its target."""
    try:
        with path.open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        yield from _from_parquet(path) if is_parquet else _from_text(path)
    except (OSError, pa.ArrowException, csv.Error) as error:
        raise BadInput(f"cannot read the edge list {path}: {getattr(error, 'strerror', None) or error}") from None


def _from_parquet(path: Path) -> Iterator[str]:
    file = pq.ParquetFile(path)
    names = file.schema_arrow.names
    if len(names) < 2:
        raise BadInput(f"{path} needs a source and a target column")
    columns = [names[place] for place in _named_columns(names) or (0, 1)]
    for batch in file.iter_batches(columns=columns):
        sources, targets = (batch.drop_null()[name].cast(pa.string()).to_pylist() for name in columns)
        for edge in zip(sources, targets, strict=True):
            yield from edge


def _from_text(path: Path) -> Iterator[str]:
    stripped = enumerate((line.strip(" \r\n\ufeff\x1a") for line in read_lines(str(path), "edge list")), 1)
    lines = (each for each in stripped if each[1].strip(",;\t") and not each[1].startswith(("#", "%", "sep=", "```")))
    first = list(islice(lines, _TITLE_LINES))
    headings = [_named_columns(_cells(line, _separator(line))) for _, line in first]
    start = next((n for n, heading in enumerate(headings) if heading), 0)
    places, separator = (headings[start], _separator(first[start][1])) if first else (None, None)
    for number, line in chain(first[start + bool(places) :], lines):
        cells = _cells(line, separator)
        edge = [cells[place].strip() for place in places or (0, 1) if place < len(cells)]
        if len(edge) < 2 or not all(edge):
            raise BadInput(f"{path}: line {number} is not a source and a target: {line[:80]!r}")
        yield from (name if name.isdigit() else _whole(name) for name in edge)


def _cells(line: str, separator: str | None) -> list[str]:
    if '"' in line:
        return next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    return line.split(separator)


def _whole(name: str) -> str:
    """A spreadsheet may have saved node 12 as `12.0` or `1.2E+01`."""
    return str(int(float(name))) if _IS_FLOAT(name) and float(name).is_integer() else name


def _separator(line: str) -> str | None:
    """None for spaces. A URL may hold a comma, but no space."""
    if "\t" in line or re.match(r"\S*[^\s,;] +[^\s,;]", line):
        return "\t" if "\t" in line else None
    return "," if "," in line else ";"


def _named_columns(names: list[str]) -> tuple[int, int] | None:
    source, target = (next((n for n, name in enumerate(names) if fits(name.strip())), None) for fits in _HEADINGS)
    return None if source is None or target is None else (source, target)
