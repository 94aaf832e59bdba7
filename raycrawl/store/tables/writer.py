"""Rows on their way into Parquet files."""

import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.records.decisions import Decision
from raycrawl.store.files.folder import FORMAT, Folder
from raycrawl.store.files.storage import NewFile
from raycrawl.store.tables.schema import DECISIONS, SCHEMAS, Row, decision_row, table_of

GROUP_BYTES = 16 * 2**20
_BATCH_BYTES = GROUP_BYTES // 4
_ROW_BYTES = 500
_MAX_BACKLOG = 3
# A dictionary or statistics for a column of bodies costs time and gains nothing.
_SMALL_COLUMNS = ["host", "domain", "tld", "ip", "kind", "outcome", "status", "content_type", "reason", "detail", "run"]


class Writer:
    """Writes `NAME-1.parquet`, `NAME-2.parquet` and so on, a row group at a time, on a thread of its own.

    A table has no subfolders, which Spark would pass over. So every slash after the table's name becomes a hyphen.

    That thread only compresses and writes. If it ran Python too, it and the caller would keep trading the GIL.
    """

    def __init__(self, folder: Folder, name: str, schema: pa.Schema) -> None:
        self._folder = folder
        table, _, rest = name.partition("/")
        self._name = f"{table}/{rest.replace('/', '-')}"
        self._schema = schema
        self._thread = ThreadPoolExecutor(1, "writer")
        self._jobs: deque[Future[None]] = deque()
        self._rows: list[Row] = []
        self._batches: list[pa.Table] = []
        self._bytes = 0
        self._open: tuple[NewFile, pq.ParquetWriter] | None = None
        self._is_broken = False
        self._has_rows = False
        self.file_number = 0  # of the file that took the latest row
        self.seconds_held_up = 0.0
        self.committed = 0  # files up to this number are in the folder

    def add(self, row: Row, size: int = 0) -> None:
        if not self._has_rows:
            self._has_rows = True
            self.file_number += 1
        self._rows.append(row)
        self._bytes += size + _ROW_BYTES
        if self._bytes >= GROUP_BYTES:
            self._submit(commit=False)
        elif self._bytes >= (len(self._batches) + 1) * _BATCH_BYTES:
            self._end_batch()

    def commit(self) -> None:
        """Finish the current file, in the background."""
        if self._has_rows:
            self._has_rows = False
            self._submit(commit=True)
        self._collect(_MAX_BACKLOG)

    def flush(self) -> None:
        """Finish the current file, and wait until it is in the folder."""
        self.commit()
        self._collect(0)

    def _end_batch(self) -> None:
        if self._rows:
            self._batches.append(table_of(self._rows, self._schema))
            self._rows = []

    def _submit(self, *, commit: bool) -> None:
        self._end_batch()
        self._jobs.append(self._thread.submit(self._write, self._batches, self.file_number, commit))
        self._batches, self._bytes = [], 0
        self._collect(_MAX_BACKLOG)  # a slow disk holds back the fetching

    def _collect(self, most_left: int) -> None:
        began = time.monotonic()
        with self._folder.writing():
            while self._jobs and (len(self._jobs) > most_left or self._jobs[0].done()):
                self._jobs[0].result()  # a failure stays at the head, so every later call raises it too
                self._jobs.popleft()
        self.seconds_held_up += time.monotonic() - began

    def _write(self, batches: list[pa.Table], number: int, commit: bool) -> None:
        if self._is_broken:
            return  # a file with a hole in it must not appear
        self._is_broken = True
        if self._open is None:
            self._open = open_parquet(self._folder, f"{self._name}-{number}.parquet", self._schema)
        file, parquet = self._open
        if batches:
            parquet.write_table(pa.concat_tables(batches))
        if commit:
            parquet.close()
            file.commit()
            self._open, self.committed = None, number
        self._is_broken = False


class DecisionWriter(Writer):
    def __init__(self, folder: Folder, run: int, author: str) -> None:
        super().__init__(folder, f"decisions/{run:05}-{author}", DECISIONS)
        self._run = run
        self._last_time = 0

    def record(self, decisions: Iterable[Decision]) -> None:
        now = time.time_ns() // 1000
        for decision in decisions:
            self._last_time = max(self._last_time + 1, now)  # the later decision about a URL wins, so no ties
            self.add(decision_row(decision, self._run, self._last_time))


def write_empty_tables(folder: Folder) -> None:
    """A file with no rows in each table, so that any reader finds the columns before the first page is in.

    DuckDB takes the columns from the first file by name, and fails on a later file that lacks one. So in a folder of
    mixed formats the first file has the oldest columns.
    """
    with folder.writing():
        for table, schema in SCHEMAS.items():
            oldest = folder.storage.read(name := f"{table}/schema.parquet")
            if oldest is None:
                file, parquet = open_parquet(folder, name, schema)
                parquet.close()
                file.commit()
            elif folder.first_format() < FORMAT and folder.storage.read(first := f"{table}/0-schema.parquet") is None:
                file = folder.storage.new_file(first)
                file.stream.write(oldest)
                file.commit()


def open_parquet(folder: Folder, name: str, schema: pa.Schema) -> tuple[NewFile, pq.ParquetWriter]:
    file = folder.storage.new_file(name)
    return file, pq.ParquetWriter(
        file.stream,
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=_SMALL_COLUMNS,
        write_statistics=[*_SMALL_COLUMNS, "url", "fetched_at"],
    )
