"""Merging small files: the intent is written, then the target; the sources are deleted, then the intent."""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.store.files.folder import TABLES, Folder
from raycrawl.store.tables.command_log import announce_old_orders
from raycrawl.store.tables.merge_intents import MERGED, Merge, is_mergeable, is_nested, moved_name, pending_merges
from raycrawl.store.tables.schema import SCHEMAS, conformed
from raycrawl.store.tables.writer import GROUP_BYTES, open_parquet

_TARGET_BYTES = 64 * 2**20
_FEWEST_SOURCES = 4
_MOST_SOURCES = 5000
_AT_ONCE = 8  # on S3 the time goes in round trips


def merge_small_files(folder: Folder, should_stop: Callable[[], bool]) -> None:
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

    Then move up the files that an older format kept in subfolders, since Spark passes over those in silence.
    """
    for merge in pending_merges(folder):
        files = folder.files(merge.target.partition("/")[0])
        if merge.target in files:
            for source in files.keys() & merge.sources:
                folder.delete(source)
        folder.delete(merge.intent)
    nested = [name for table in TABLES for name in folder.files(table) if is_nested(name)]
    announce_old_orders(folder, nested)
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
                for number in range(source.num_row_groups):  # a small file can be large once decompressed
                    group.append(conformed(source.read_row_group(number), schema))
                    size += group[-1].nbytes
                    if size >= GROUP_BYTES:
                        parquet.write_table(pa.concat_tables(group))
                        group, size = [], 0
        if group:
            parquet.write_table(pa.concat_tables(group))
        parquet.close()
        file.commit()
