"""All the seeds that a command was given, as lists of rows that wait in temporary files until they are stored."""

import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path
from typing import Any

import pyarrow as pa
from xxhash import xxh3_128

from raycrawl.config.job import Job
from raycrawl.errors import BadInput, CrawlError
from raycrawl.inputs.lists.seed_files import read_text_list
from raycrawl.inputs.lists.seed_parquet import is_parquet, read_parquet_list
from raycrawl.inputs.lists.seed_rows import COLUMNS, EXTRA_CELLS
from raycrawl.inputs.lists.seed_secrets import without_secrets
from raycrawl.inputs.seeds import request_for
from raycrawl.records.requests import Request
from raycrawl.web.http.masking import Masking

LONG_LIST = 50_000  # A list with more seeds than this is read, and sent to the shards, while they fetch.

_ROWS_AT_ONCE = 20_000
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class SeedList:
    """The rows of one list, without their secrets. One thread at a time may use it, but any thread may `cancel` it.

    Making one reads `first_seeds`: all the seeds, or a few more than `LONG_LIST` of them. `finish` reads the rest,
    and gives the list its `digest`, which is the same for two lists with the same rows. `name` is the file's, and is
    empty for the seeds that are named in a job or a command.

    Only a long list with a `path` is left unfinished. A pipe is read to its end at once, because the Ctrl-C that stops
    a crawl also ends the program that fills the pipe, and a part of the list would then look like the whole.
    """

    def __init__(self, name: str, batches: Iterable[pa.Table], masking: Masking) -> None:
        self.name, self.schema, self.digest = name, COLUMNS, ""
        self.rows = self.seeds = 0
        self.first_seeds: list[Request] = []
        self._unread = (without_secrets(batch, masking) for batch in batches)
        self._writer: pa.ipc.RecordBatchStreamWriter | None = None
        self._has_extra_cells = self._is_cancelled = False
        with _explained():
            self._file = tempfile.TemporaryFile(prefix="raycrawl-seeds-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            for batch in self._unread:
                self._keep(batch)
                self.first_seeds += _seeds_of(batch)
                if self.is_long:
                    break
        if not (self.is_long and self.path):
            self.finish()

    @property
    def is_long(self) -> bool:
        return self.seeds > LONG_LIST

    @property
    def path(self) -> Path | None:
        """Where the list can be read again. Named seeds, standard input and pipes have no such place."""
        path = Path(self.name).expanduser().resolve()
        return path if self.name not in ("", "-") and (path.is_file() or path.is_dir()) else None

    @property
    def source(self) -> str:
        """The file's name without its folder. Two lists with the same source are versions of one list."""
        return self.name and Path(self.name).absolute().name.encode(errors="replace").decode()

    def finish(self) -> None:
        if self.digest:
            return
        with _explained():
            for batch in self._until_cancelled(self._unread):
                self._keep(batch)
            if self._writer:
                self._writer.close()
            self._file.seek(0)
            self.digest = file_digest(self._file, xxh3_128).hexdigest()

    def batches(self) -> Iterator[pa.RecordBatch]:
        """All the rows, with the columns of `schema`."""
        self.finish()
        if self.rows:
            self._file.seek(0)
            yield from (
                batch.select(self.schema.names) for batch in self._until_cancelled(pa.ipc.open_stream(self._file))
            )

    def cancel(self) -> None:
        """Make `finish` and `batches` raise CancelledError."""
        self._is_cancelled = True

    def _until_cancelled(self, batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            if self._is_cancelled:
                raise CancelledError
            yield batch

    def _keep(self, batch: pa.Table) -> None:
        if self._writer is None:
            self._writer = pa.ipc.new_stream(self._file, batch.schema, options=_COMPRESSED)
        self._writer.write_table(batch)
        self.rows += len(batch)
        self.seeds += len(batch) - batch["url"].null_count
        self._has_extra_cells |= EXTRA_CELLS in batch.column_names and batch[EXTRA_CELLS].null_count < len(batch)
        self.schema = pa.schema(field for field in batch.schema if self._has_extra_cells or field.name != EXTRA_CELLS)


def read_lists(job: Job, masking: Masking, warn: Callable[[str], None]) -> list[SeedList]:
    """The job's `seeds` and its `seeds_file`, as far as it has them. A long file is left unfinished."""
    lists = []
    if job.seeds:
        lists.append(SeedList("", _named_seeds(job), masking))
    if name := job.seeds_file:
        read = read_parquet_list if is_parquet(name) else read_text_list
        listed = SeedList(name, read(name, warn, job.seeds_column, masking), masking)
        if not (listed.seeds or lists):
            raise BadInput(f"no seeds in {name}")
        if listed.rows:
            lists.append(listed)
    return lists


def seeds_in(lists: Sequence[SeedList]) -> Iterator[Request]:
    """The seed of each row that has one. Repeats are left in."""
    return (seed for each in lists for batch in each.batches() for seed in _seeds_of(batch))


def _seeds_of(rows: pa.Table | pa.RecordBatch) -> list[Request]:
    pairs = zip(rows["url"].to_pylist(), rows["_bare"].to_pylist(), strict=True)
    return [Request(url, bare=bare) for url, bare in pairs if url]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CrawlError(f"cannot keep the seeds in a temporary file: {error.strerror or error}; set TMPDIR") from None


def _named_seeds(job: Job) -> Iterator[pa.Table]:
    for start in range(0, len(job.seeds), _ROWS_AT_ONCE):
        rows = []
        for line, given in enumerate(job.seeds[start : start + _ROWS_AT_ONCE], start + 1):
            seed = request_for(given, job.fetch.headers)
            text = given if isinstance(given, str) else given.url
            rows.append({"line": line, "input": text, "url": seed.url, "_bare": seed.bare})
        yield pa.Table.from_pylist(rows, COLUMNS)
