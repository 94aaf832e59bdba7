"""Reads a graph from an edge list, which is a text or Parquet file with a source and a target in each row.

The two columns are found by their headings, or are else the first two.
"""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.errors import BadInput
from raycrawl.inputs.files import NOT_UTF8, UNDECODED, UnreadableFile, open_input
from raycrawl.inputs.tables import Row, Table
from raycrawl.store.query.link_graph import LinkGraph
from raycrawl.web.urls import normalise

_KIND = "the edge list"
_TITLE_LINES = 10  # A row of headings is looked for in this many rows.
_IS_FLOAT = re.compile(r"(?![1-9]\d{0,2}\.000$)\d{1,15}\.0+|\d(?:\.\d+)?[eE]\+\d\d?").fullmatch
_IS_COMMENT = re.compile("[#%]").match
# A name that holds a delimiter, or numbers with spaces between them, comes from a line that was split wrongly.
_IS_ONE_NODE = re.compile(r"\w+://(?:(?![,;|]\w+://)\S)*+(?<![,;|])|(?!\d+ \d|.*://)[^\t,;|{]+").fullmatch
_HEADINGS = (
    re.compile(r"(?:source|src|from)(?:[ _]?(?:node|url|id))*", re.IGNORECASE).fullmatch,
    re.compile(r"(?:target|dst|dest|destination|to)(?:[ _]?(?:node|url|id))*", re.IGNORECASE).fullmatch,
)


class EdgeList:
    """The `graph` in a file, with `url_of` to give the URL for each name of a node.

    A node that is not a URL gets one on a made-up host. All such nodes share one host, unless `pages_per_host` is
    given. They are then sorted by name, and each host gets that many.
    """

    def __init__(self, path: Path, pages_per_host: int | None) -> None:
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        ends = np.frombuffer(array("i", map(numbers.__getitem__, _ends(path))), np.int32)
        if not len(ends):
            raise BadInput(f"{path} holds no edge")
        names = sorted(numbers, key=lambda name: (len(name), name) if name.isdigit() else (0, name))
        self.url_of = {name: _url(name, n // pages_per_host if pages_per_host else 0) for n, name in enumerate(names)}
        nodes = {url: node for node, url in enumerate(dict.fromkeys(self.url_of.values()))}
        sources, targets = np.array([nodes[self.url_of[name]] for name in numbers], np.int32)[ends].reshape(-1, 2).T
        # Repeated edges are dropped. The rest are sorted by source, and each page's links keep their order.
        kept = np.sort(np.unique(sources.astype(np.int64) * len(nodes) + targets, return_index=True)[1])
        kept = kept[sources[kept].argsort(kind="stable")]
        self.graph = LinkGraph(list(nodes), sources[kept], targets[kept])


def _url(name: str, host: int) -> str:
    return ("://" in name and normalise(name)) or f"http://host{host}.test/n{quote(name, '', errors='replace')}"


def _ends(path: Path) -> Iterator[str]:
    """The names of the source and then the target of each edge, in one flat series."""
    try:
        yield from _from_parquet(path) if _is_parquet(path) else _from_text(path)
    except (OSError, pa.ArrowException) as error:
        raise UnreadableFile(path, _KIND, error) from None


def _is_parquet(path: Path) -> bool:
    if not path.is_file():  # A pipe cannot be read twice, so it is always taken for text.
        return False
    with open_input(path, _KIND) as file:
        return bool(file.read(4) == b"PAR1")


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
    table = Table(path, _KIND, _IS_COMMENT)
    delimiter = table.best_delimiter(_plausibility)
    start, (first, second) = _headings(table.sample(delimiter))
    width = max(first, second) + 1
    for number, cells, text in islice(table.rows(delimiter), start, None):
        if len(cells) < width or not (cells[first] and cells[second]):
            raise BadInput(f"{path}: line {number} is not a source and a target: {text[:80]!r}")
        for name in (cells[first], cells[second]):
            if name.isdigit():
                yield name
            elif UNDECODED in name:
                raise BadInput(f"{path}: line {number} {NOT_UTF8}: {text[:80]!r}")
            else:
                yield _as_integer(name)


def _headings(rows: list[Row]) -> tuple[int, tuple[int, int]]:
    """The index of the first row of edges, and the indexes of the source and target columns."""
    for number, row in enumerate(rows[:_TITLE_LINES]):
        if columns := _named_columns(row.cells):
            return number + 1, columns
    return 0, (0, 1)


def _plausibility(rows: list[Row]) -> float:
    """A score for one delimiter. Headings settle it. Without them, the most edges with clean names win."""
    start, _ = _headings(rows)
    if start > 0:
        return math.inf
    edges = [row.cells[:2] for row in rows if len(row.cells) > 1]
    return len(edges) + sum(all(map(_IS_ONE_NODE, edge)) for edge in edges)


def _as_integer(name: str) -> str:
    """Undo a spreadsheet's saving of node 12 as `12.0` or `1.2E+01`. `12.000` stays, as it may be 12 thousand."""
    return str(int(float(name))) if _IS_FLOAT(name) and float(name).is_integer() else name


def _named_columns(names: list[str]) -> tuple[int, int] | None:
    source, target = (next((n for n, name in enumerate(names) if fits(name.strip())), None) for fits in _HEADINGS)
    return None if source is None or target is None else (source, target)
