"""`raycrawl export`."""

import gzip
import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.cli.commands.sql import rows_of, users_query
from raycrawl.cli.output import formats as render
from raycrawl.errors import BadInput, CrawlError
from raycrawl.store.export.filtered import Export
from raycrawl.store.export.warc import check_destination, write_warc
from raycrawl.store.files.folder import TABLES, Folder
from raycrawl.store.files.storage import LocalStorage

_GROUP_ROWS = 2000


def export(location: str, targets: dict[str, str], query: str | None, keeps_all: bool, form: str) -> None:
    folder = Folder(location)
    folder.require_crawl()
    if len(targets) != 1:
        raise BadInput("give one of --warc DEST, --jsonl FILE, --csv FILE and --parquet FILE")
    [(kind, name)] = targets.items()
    if name == "-" and (kind in ("warc", "parquet") or form == "json"):
        raise BadInput(f"give --{kind} a name: " + ("the summary goes to stdout" if form == "json" else "it is binary"))
    _require_apart(folder, name)

    with users_query():
        crawl = Export(folder, keeps_all=keeps_all)
        if query is not None:
            _require_one_select(crawl.connection, query)
        withheld = crawl.pages_withheld()
        if kind == "warc":
            counts = _warc(crawl, name, query)
        else:
            counts = _table(crawl.connection, kind, name, query or crawl.usual_query)
    counts["withheld"] = withheld
    render.say(_closing_words(counts, name))
    if form == "json":
        print(render.to_json(counts))


def _closing_words(counts: dict[str, int], name: str) -> str:
    written = ", ".join(f"{key} {counts[key]:,}" for key in ("rows", "responses", "revisits", "files") if key in counts)
    lines = [f"Wrote {'to stdout' if name == '-' else name}: {written}."]
    if counts["withheld"]:
        lines.append(f"  pages left out as noindex or noarchive: {counts['withheld']:,}; --include-noindex keeps them")
    if counts.get("without_body"):
        lines.append(f"  pages left out for having no stored body: {counts['without_body']:,}")
    return "\n".join(lines)


def _require_apart(folder: Folder, name: str) -> None:
    """A stray Parquet file among the crawl's own would be read as part of it."""
    root, target = folder.name.rstrip("/"), name
    if isinstance(folder.storage, LocalStorage) and "://" not in name:
        root, target = str(folder.storage.root.resolve()), str(Path(name).expanduser().resolve())
    if any(f"{target}/".startswith(f"{root}/{own}/") for own in (*TABLES, "columns", "merges", "orders", "crawl.json")):
        raise BadInput(f"{name} is among the crawl's own files; give another name")


def _require_one_select(sql: duckdb.DuckDBPyConnection, query: str) -> None:
    statements = sql.extract_statements(query)  # a PIVOT is several
    if not statements or statements[-1].type != duckdb.StatementType.SELECT:
        raise BadInput('--query takes one query, such as "select url, title from pages"')


def _warc(crawl: Export, name: str, query: str | None) -> dict[str, int]:
    sql, destination, chosen = crawl.connection, Folder(name), "true"
    check_destination(destination)
    if query is not None:
        if "url" not in map(str.lower, (relation := sql.sql(query)).columns):
            raise BadInput("with --warc, the query chooses pages, so it needs a column url")
        relation.select("url").create("_chosen")
        chosen = "url in (from _chosen)"
    [(pages, stored)] = sql.sql(f"select count(*), count(body) from pages where {chosen}").fetchall()
    if pages and not stored:
        raise CrawlError("the pages have no stored bodies; a crawl keeps them unless store.body is false")
    return write_warc(sql, destination, crawl.job.get("contact"), chosen)._asdict() | {"without_body": pages - stored}


def _parquet(sql: duckdb.DuckDBPyConnection, name: str, query: str) -> dict[str, int]:
    batches: pa.RecordBatchReader = sql.sql(query).to_arrow_reader(_GROUP_ROWS)
    names, count = render.distinct(batches.schema.names), 0
    schema = pa.schema(field.with_name(name) for field, name in zip(batches.schema, names, strict=True))
    with _new_file(name) as stream, pq.ParquetWriter(stream, schema, compression="zstd") as parquet:
        for batch in batches:
            parquet.write_batch(batch.rename_columns(names))
            count += len(batch)
    return {"rows": count}


def _table(sql: duckdb.DuckDBPyConnection, kind: str, name: str, query: str) -> dict[str, int]:
    if kind == "parquet":
        return _parquet(sql, name, query)
    columns, count = sql.execute(query).description, 0
    names = render.distinct([column[0] for column in columns])

    def rows() -> Iterator[tuple[Any, ...]]:
        nonlocal count
        for row in rows_of(sql):
            count += 1
            yield row

    with _new_text(name) as file:
        if kind == "csv":
            render.print_csv(names, rows(), file)
        else:
            are_json = [str(column[1]) == "JSON" for column in columns]
            for row in rows():
                cells = (
                    cell and json.loads(cell) if is_json else cell for cell, is_json in zip(row, are_json, strict=True)
                )
                file.write(render.to_json(dict(zip(names, cells, strict=True))) + "\n")
    return {"rows": count}


@contextmanager
def _new_file(name: str) -> Iterator[BinaryIO]:
    """It replaces any earlier file only once it is whole."""
    if "://" not in name and Path(name).is_symlink():
        name = str(Path(name).resolve())
    parent, _, last = name.rpartition("/")
    if not last or ("://" not in name and Path(name).exists() and not Path(name).is_file()):
        raise BadInput(f"{name} is not the name of a plain file")
    folder = Folder(parent or ("/" if "/" in name else "."))
    with folder.writing():
        file = folder.storage.new_file(last)
        try:
            yield file.stream
        except BaseException:
            file.discard()
            raise
        file.commit()


@contextmanager
def _new_text(name: str) -> Iterator[TextIO]:
    if name == "-":
        yield sys.stdout
        return
    with _new_file(name) as stream:
        packed = gzip.GzipFile("", "wb", 6, stream) if name.endswith(".gz") else None
        text = io.TextIOWrapper(packed or stream, encoding="utf-8", newline="")
        try:
            yield text
        finally:
            text.detach()
            if packed:
                packed.close()
