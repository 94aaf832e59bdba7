"""Writers of a query's rows as a Parquet, CSV or JSON Lines file, for `raycrawl export`.

Each writer takes a connection, a query and a file name, and returns the number of rows that it wrote. The name may be
a path or an S3 URL. A text file is compressed if its name ends in `.gz`, and goes to stdout if its name is `-`.
"""

import gzip
import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from raycrawl.cli.output.formats import distinct_names, print_csv, to_json
from raycrawl.cli.queries import rows_of
from raycrawl.errors import BadInput
from raycrawl.store.files.folder import Folder

_ROWS_PER_GROUP = 2000


def _write_parquet(connection: DuckDBPyConnection, query: str, name: str) -> int:
    batches: pa.RecordBatchReader = connection.sql(query).to_arrow_reader(_ROWS_PER_GROUP)
    columns = distinct_names(batches.schema.names)
    count = 0
    schema = pa.schema(field.with_name(column) for field, column in zip(batches.schema, columns, strict=True))
    with _new_file(name) as stream, pq.ParquetWriter(stream, schema, compression="zstd") as parquet:
        for batch in batches:
            parquet.write_batch(batch.rename_columns(columns))
            count += len(batch)
    return count


def _write_csv(connection: DuckDBPyConnection, query: str, name: str) -> int:
    columns = distinct_names([column for column, *_ in connection.execute(query).description])
    with _new_text_file(name) as file:
        return print_csv(columns, rows_of(connection), file)


def _write_json_lines(connection: DuckDBPyConnection, query: str, name: str) -> int:
    description = connection.execute(query).description
    count = 0
    columns = distinct_names([column for column, *_ in description])
    types = [str(column_type) for _, column_type, *_ in description]
    json_columns = [column for column, column_type in zip(columns, types, strict=True) if column_type == "JSON"]
    with _new_text_file(name) as file:
        for row in rows_of(connection):
            record = dict(zip(columns, row, strict=True))
            # DuckDB gives a JSON value as text, which would otherwise be written as a string.
            record |= {column: json.loads(record[column]) for column in json_columns if record[column]}
            file.write(to_json(record) + "\n")
            count += 1
    return count


TABLE_WRITERS = {"parquet": _write_parquet, "csv": _write_csv, "jsonl": _write_json_lines}


@contextmanager
def _new_file(name: str) -> Iterator[BinaryIO]:
    """Yield a stream to write to. An earlier file of this name is replaced only once the new file is whole."""
    is_local = "://" not in name
    if is_local and Path(name).is_symlink():
        name = str(Path(name).resolve())
    parent, _, file_name = name.rpartition("/")
    if not file_name or (is_local and Path(name).exists() and not Path(name).is_file()):
        raise BadInput(f"{name} is not the name of a plain file")
    folder = Folder(parent or ("/" if "/" in name else "."))
    with folder.writing():
        file = folder.storage.new_file(file_name)
        try:
            yield file.stream
        except BaseException:
            file.discard()
            raise
        file.commit()


@contextmanager
def _new_text_file(name: str) -> Iterator[TextIO]:
    if name == "-":
        yield sys.stdout
        return
    with _new_file(name) as stream:
        compressed = gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream) if name.endswith(".gz") else None
        text = io.TextIOWrapper(compressed or stream, encoding="utf-8", newline="")
        try:
            yield text
        finally:
            text.detach()  # Closing the wrapper would close the stream, which `_new_file` has yet to commit.
            if compressed:
                compressed.close()
