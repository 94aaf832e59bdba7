"""The reading and writing that `raycrawl extract` does. It replaces each file whole, and changes only these columns:
the title, the text and its sketch, the metadata, the main content and the extracted fields and items.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.records.fetches import Fetch, PageMetadata, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.store.files.folder import Folder
from raycrawl.store.formats.columns import conformed
from raycrawl.store.tables.columns import Column, columns_in
from raycrawl.store.tables.schema import FETCHES
from raycrawl.store.tables.writer import open_parquet
from raycrawl.web.similarity.sketches import sketch_of

_MAIN_CONTENT = ("main_text", "markdown", "detected_language")
_TEXT = ("title", "text", "sketch")
_REPLACED = (*_TEXT, *PageMetadata._fields, *_MAIN_CONTENT, "fields", "items", "unconverted", "plugin_error")
_READ = ("url", "kind", "outcome", "status", "headers", "content_type", "body", "dom", *_REPLACED)


class Extraction(NamedTuple):
    """The result of extracting from one row group again."""

    table: pa.Table  # This has the columns that are replaced, for every row of the group.
    columns: set[Column]  # These are the fields that the rows now have.
    pages: int
    without_body: int  # This many pages were left as they were, because their bodies are not stored.


def row_groups(folder: Folder, name: str) -> int:
    """Return the number of row groups in a file, or 0 if it has no rows."""
    with folder.reading(), folder.storage.open(name) as file:
        parquet = pq.ParquetFile(file)
        return int(parquet.num_row_groups) if parquet.metadata.num_rows else 0


class RowGroup:
    """One row group of a file. `pages` has its pages whose bodies are stored, by row number."""

    def __init__(self, folder: Folder, name: str, number: int) -> None:
        with folder.reading(), folder.storage.open(name) as file:
            table = conformed(pq.ParquetFile(file).read_row_group(number), FETCHES)
        self._rows = table.select(_READ).to_pylist()
        self.pages: dict[int, Fetch] = {}
        self._without_body = 0
        for index, row in enumerate(self._rows):
            if (row["kind"], row["outcome"]) != ("page", Outcome.OK):
                continue
            if row["body"] is None:
                self._without_body += 1
                continue
            self.pages[index] = Fetch(
                Request(row["url"]),
                Result(Outcome.OK, row["status"]),
                0.0,
                headers=dict(row["headers"] or ()),
                content_type=row["content_type"],
                body=row["body"],
                dom=None if row["dom"] is None else row["dom"].encode(),
                title=row["title"],
                text=None if row["text"] is None else row["text"].encode(),
                metadata=PageMetadata(**{name: row[name] for name in PageMetadata._fields}),
            )

    def with_pages(self, extracted: Iterable[Fetch]) -> Extraction:
        """`extracted` has the new result for each of `pages`, in the same order."""
        for index, page in zip(self.pages, extracted, strict=True):
            self._rows[index].update(
                page.metadata._asdict(),
                title=page.title,
                text=page.text,
                sketch=sketch_of(page.text) if page.text else None,
                main_text=page.extracted.main_text,
                markdown=page.extracted.markdown,
                detected_language=page.extracted.detected_language,
                fields=page.extracted.fields,
                items=page.extracted.items,
                unconverted=list(page.extracted.unconverted) or None,
                plugin_error=page.extracted.error,
            )
        columns = {column for row in self._rows for column in columns_in(row["fields"], row["items"])}
        table = pa.Table.from_pylist(self._rows, pa.schema(map(FETCHES.field, _REPLACED)))
        return Extraction(table, columns, len(self.pages), self._without_body)


def rewrite(folder: Folder, name: str, groups: Sequence[Extraction]) -> None:
    """Replace a file under its own name. `groups` has one result for each of its row groups."""
    with folder.writing(), folder.storage.open(name) as source:
        old = pq.ParquetFile(source)
        file, new = open_parquet(folder, name, FETCHES)
        for number, group in zip(range(old.num_row_groups), groups, strict=True):
            table = conformed(old.read_row_group(number), FETCHES)
            for column in _REPLACED:
                table = table.set_column(FETCHES.get_field_index(column), FETCHES.field(column), group.table[column])
            new.write_table(table)
        new.close()
        file.commit()
