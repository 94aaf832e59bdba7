"""Writing rows to the Parquet files of a crawl's tables."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.records.decisions import Decision
from raycrawl.store.files.folder import Folder
from raycrawl.store.files.storage import NewFile
from raycrawl.store.formats.columns import SCHEMAS
from raycrawl.store.formats.file_names import put_oldest_schema_first
from raycrawl.store.tables.schema import DECISIONS, Row, decision_row, table_of

GROUP_BYTES = 16 * 2**20  # This is the size of a row group before compression.
_BATCH_ROWS = 512  # Rows are converted to Arrow in batches of this size, so that no pause is long.
_ROW_BYTES = 500  # This is about the size of a row without its body, its text and its links.
_MAX_BACKLOG = 3  # The writer is full while more row groups than this are still to be written.
# Only these columns get a dictionary and statistics. For a column of bodies those cost time and gain nothing.
_SMALL_COLUMNS = ["host", "domain", "tld", "ip", "kind", "outcome", "status", "content_type", "reason", "detail", "run"]


class Writer:
    """Writes `NAME-1.parquet`, `NAME-2.parquet` and so on, a row group at a time, on a thread of its own.

    `name` begins with the table's name and a slash. Every later slash becomes a hyphen, because Spark would pass over
    the files in a subfolder of the table.

    A file appears in the folder whole, once it is committed. So a row is safe when `committed` has reached the
    `file_number` that the writer had just after the row was added. After a failure to write, every later call raises.

    A call that makes the writer full waits for room, which is how a slow storage holds its caller back. A task or an
    actor that waited so would be taken for dead. It passes `waits_for_room=False`, and takes no work while `is_full`.

    The caller turns the rows into Arrow tables. If the thread did that too, the two would compete for the GIL.
    """

    def __init__(self, folder: Folder, name: str, schema: pa.Schema, *, waits_for_room: bool = True) -> None:
        self._folder = folder
        self._most_jobs = _MAX_BACKLOG if waits_for_room else math.inf
        table, _, rest = name.partition("/")
        self._name = f"{table}/{rest.replace('/', '-')}"
        self._schema = schema
        self._thread = ThreadPoolExecutor(1, "writer")
        self._jobs: deque[Future[None]] = deque()
        self._rows: list[Row] = []
        self._batches: list[pa.Table] = []
        self._steps: list[Callable[[], None]] = []
        self._bytes = 0
        self._open: tuple[NewFile, pq.ParquetWriter] | None = None
        self._is_broken = False
        self._has_rows = False
        self.file_number = 0  # This is the number of the file that took the latest row.
        self.committed = 0  # The files up to this number are in the folder.

    @property
    def is_full(self) -> bool:
        return len(self.backlog()) > _MAX_BACKLOG

    def backlog(self) -> list[Future[None]]:
        """Return the writes that have been begun and are not finished. Raise the error of any that has failed."""
        if self._jobs:
            self._collect(math.inf)
        return list(self._jobs)

    def before_next_row(self, step: Callable[[], None]) -> None:
        """Have the writer's thread call `step` before it writes the next row that is added."""
        self._steps.append(step)

    def add(self, row: Row, size: int = 0) -> None:
        """`size` is about the number of bytes in the row's body, text and links."""
        if not self._has_rows:
            self._has_rows = True
            self.file_number += 1
        self._rows.append(row)
        self._bytes += size + _ROW_BYTES
        if self._bytes >= GROUP_BYTES:
            self._submit(commit=False)
        elif len(self._rows) >= _BATCH_ROWS:
            self._end_batch()

    def commit(self) -> None:
        """Finish the current file, in the background."""
        if self._has_rows:
            self._has_rows = False
            self._submit(commit=True)
        self._collect(self._most_jobs)

    def flush(self) -> None:
        """Finish the current file, and wait until it is in the folder."""
        self.commit()
        self._collect(0)

    def flush_within(self, seconds: float) -> bool:
        """Finish the current file, and return whether it is in the folder after at most this long."""
        self.commit()
        wait(self._jobs, seconds)
        return not self.backlog()

    def _end_batch(self) -> None:
        if self._rows:
            self._batches.append(table_of(self._rows, self._schema))
            self._rows = []

    def _submit(self, *, commit: bool) -> None:
        self._end_batch()
        self._jobs.append(self._thread.submit(self._write, self._steps, self._batches, self.file_number, commit))
        self._steps, self._batches, self._bytes = [], [], 0
        self._collect(self._most_jobs)

    def _collect(self, most_left: float) -> None:
        """Wait until at most that many jobs are unfinished, and raise the error of any job that failed."""
        with self._folder.writing():
            while self._jobs and (len(self._jobs) > most_left or self._jobs[0].done()):
                self._jobs[0].result()  # A failed job stays at the head, so every later call raises its error too.
                self._jobs.popleft()

    def _write(self, steps: list[Callable[[], None]], batches: list[pa.Table], number: int, commit: bool) -> None:
        if self._is_broken:
            return  # An earlier row group was lost, so this file must never appear.
        self._is_broken = True
        for step in steps:
            step()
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
    """Writes decisions, each with the time at which it is recorded. `author` must be unique within the run."""

    def __init__(self, folder: Folder, run: int, author: str, *, waits_for_room: bool = True) -> None:
        super().__init__(folder, f"decisions/{run:05}-{author}", DECISIONS, waits_for_room=waits_for_room)
        self._run = run
        self._last_time = 0

    def record(self, decisions: Iterable[Decision], unix_time: float | None = None) -> None:
        now = time.time_ns() // 1000 if unix_time is None else int(unix_time * 1e6)
        for decision in decisions:
            # The later of two decisions about a URL holds, so no two may have the same time.
            self._last_time = max(self._last_time + 1, now)
            self.add(decision_row(decision, self._run, self._last_time))


def write_empty_tables(folder: Folder) -> None:
    """Give each table a file with no rows, so that any reader finds the columns before the first page is stored."""
    with folder.writing():
        for table, schema in SCHEMAS.items():
            name = f"{table}/schema.parquet"
            if folder.storage.read(name) is None:
                file, parquet = open_parquet(folder, name, schema)
                parquet.close()
                file.commit()
            else:
                put_oldest_schema_first(folder, name)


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
