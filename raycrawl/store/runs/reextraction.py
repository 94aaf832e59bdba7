"""Stored pages going through extraction again. A file is replaced whole, with only what was extracted changed."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.config.fields import kind_of
from raycrawl.records.fetches import Fetch, PageMetadata, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.store.files.folder import Folder
from raycrawl.store.tables.columns import Column
from raycrawl.store.tables.schema import FETCHES, conformed
from raycrawl.store.tables.writer import open_parquet

_REPLACED = ("title", "text", *PageMetadata._fields, "main_text", "fields", "plugin_error")
_READ = ("url", "kind", "outcome", "status", "headers", "content_type", "body", *_REPLACED)


class Extraction(NamedTuple):
    """Of one row group."""

    table: pa.Table  # the columns that are replaced
    columns: set[Column]
    pages: int
    without_body: int


def row_groups(folder: Folder, name: str) -> int:
    with folder.reading(), folder.storage.open(name) as file:
        parquet = pq.ParquetFile(file)
        return int(parquet.num_row_groups) if parquet.metadata.num_rows else 0


class Group:
    """A row group, and the pages in it whose bodies are stored, by row."""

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
                title=row["title"],
                text=None if row["text"] is None else row["text"].encode(),
                about=PageMetadata(*(row[name] for name in PageMetadata._fields)),
            )

    def with_pages(self, extracted: Iterable[Fetch]) -> Extraction:
        for index, page in zip(self.pages, extracted, strict=True):
            values = page.title, page.text, *page.about, *page.extracted[:3]
            self._rows[index] |= dict(zip(_REPLACED, values, strict=True))
        columns = {
            (name, kind_of(value)) for row in self._rows for name, value in json.loads(row["fields"] or "{}").items()
        }
        table = pa.Table.from_pylist(self._rows, pa.schema(map(FETCHES.field, _REPLACED)))
        return Extraction(table, columns, len(self.pages), self._without_body)


def rewrite(folder: Folder, name: str, groups: Sequence[Extraction]) -> None:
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
