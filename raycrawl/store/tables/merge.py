"""Merging a table's small files into larger ones.

A merge has four steps: write the intent, write the target, delete the sources, and delete the intent. After a kill at
any step, merge_intents.py still finds each row exactly once, and the next run settles the merge.
"""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.store.files.folder import TABLES, Folder
from raycrawl.store.formats.columns import SCHEMAS, conformed
from raycrawl.store.formats.file_names import is_nested, moved_name, nested_command_files
from raycrawl.store.tables.command_log import announce
from raycrawl.store.tables.merge_intents import MERGED, Merge, is_mergeable, pending_merges
from raycrawl.store.tables.writer import GROUP_BYTES, open_parquet

_TARGET_BYTES = 64 * 2**20
_FEWEST_SOURCES = 4
_MOST_SOURCES = 5000
_AT_ONCE = 8  # On S3 most of the time is spent waiting for round trips, so several files are handled at once.


def merge_small_files(folder: Folder, should_stop: Callable[[], bool]) -> None:
    """The caller holds the folder's claim. `should_stop` is asked before each merge."""
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        for table in TABLES:
            for sources in _batches(folder.files(table)):
                if should_stop():
                    return
                merge = Merge(f"{table}/{MERGED}-{secrets.token_hex(8)}.parquet", sources)
                folder.write_json(merge.intent, merge._asdict())
                _write_target(folder, merge, SCHEMAS[table], threads)
                list(threads.map(folder.delete, sources))
                folder.delete(merge.intent)


def settle_merges(folder: Folder) -> None:
    """Complete each merge that was cut short after its target appeared, and drop the others.

    Then move each file that is in a subfolder to the top of its table.
    """
    for merge in pending_merges(folder):
        files = folder.files(merge.table)
        if merge.target in files:
            for source in files.keys() & merge.sources:
                folder.delete(source)
        folder.delete(merge.intent)
    nested = [name for table in TABLES for name in folder.files(table) if is_nested(name)]
    for name in nested_command_files(folder):
        announce(folder, name)
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        list(threads.map(folder.move, nested, map(moved_name, nested)))


def _batches(files: dict[str, int]) -> Iterator[list[str]]:
    batch: list[str] = []
    total = 0
    for name, size in files.items():
        if is_mergeable(name, size):
            batch.append(name)
            total += size
            if total >= _TARGET_BYTES or len(batch) >= _MOST_SOURCES:
                yield batch
                batch, total = [], 0
    if len(batch) >= _FEWEST_SOURCES:
        yield batch


def _write_target(folder: Folder, merge: Merge, schema: pa.Schema, threads: ThreadPoolExecutor) -> None:
    def load(name: str) -> Any:
        with folder.reading(), folder.storage.open(name) as file:
            return pq.ParquetFile(pa.py_buffer(file.read()))

    with folder.writing():
        file, parquet = open_parquet(folder, merge.target, schema)
        group: list[Any] = []
        size, names = 0, iter(merge.sources)
        while some := list(islice(names, _AT_ONCE)):
            for source in threads.map(load, some):
                for number in range(source.num_row_groups):  # A small file can be large once it is decompressed.
                    group.append(conformed(source.read_row_group(number), schema))
                    size += group[-1].nbytes
                    if size >= GROUP_BYTES:
                        parquet.write_table(pa.concat_tables(group))
                        group, size = [], 0
        if group:
            parquet.write_table(pa.concat_tables(group))
        parquet.close()
        file.commit()
