"""Merging a table's small files into larger ones.

Any process may write a merge's *draft*, which no reader sees. The holder of the folder's claim then commits it in four
steps: write the intent, rename the draft to the target, delete the sources, and delete the intent. After a kill at any
step, merge_intents.py still finds each row exactly once, and the next run settles the merge.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.store.files.folder import MERGES, TABLES, Folder
from raycrawl.store.formats.columns import SCHEMAS, conformed
from raycrawl.store.formats.file_names import is_nested, moved_name, nested_command_files
from raycrawl.store.tables.command_log import announce
from raycrawl.store.tables.merge_intents import MERGED, Merge, is_mergeable, pending_merges
from raycrawl.store.tables.writer import GROUP_BYTES, open_parquet

_DRAFT = ".draft"
_TARGET_BYTES = 64 * 2**20
_FEWEST_SOURCES = 4
_MOST_SOURCES = 5000
_AT_ONCE = 8  # On S3 most of the time is spent waiting for round trips, so several files are handled at once.


def merge_small_files(folder: Folder, should_stop: Callable[[], bool], files: Mapping[str, int] | None = None) -> None:
    """Do all the steps here, for these files or else for all. `should_stop` is asked before each merge."""
    for merge in plan_merges(files or {name: size for table in TABLES for name, size in folder.files(table).items()}):
        if should_stop():
            return
        commit_merge(folder, *write_draft(folder, merge))


def plan_merges(files: Mapping[str, int], *, is_running: bool = False) -> list[Merge]:
    """`files` are some files of the tables, with their sizes.

    While a run `is_running`, only full batches are merged, since each merge disturbs the readers that use no pins.
    """
    names = sorted(files.keys() - _latest_files(files) if is_running else files)
    return [
        Merge(f"{table}/{MERGED}-{secrets.token_hex(8)}.parquet", sources)
        for table in TABLES
        for sources in _batches({name: files[name] for name in names if name.startswith(f"{table}/")}, is_running)
    ]


def _latest_files(names: Iterable[str]) -> set[str]:
    """Return each writer's latest file. If the answer to its upload was lost, it may come again after a merge."""
    latest: dict[str, int] = {}
    for name in names:
        writer, _, number = name.removesuffix(".parquet").rpartition("-")
        if number.isdigit():
            latest[writer] = max(latest.get(writer, 0), int(number))
    return {f"{writer}-{number}.parquet" for writer, number in latest.items()}


def write_draft(folder: Folder, merge: Merge) -> tuple[Merge, str]:
    """Return the merge with the name of its draft. A writer that was given up for dead cannot disturb another."""
    draft = f"{MERGES}/{secrets.token_hex(8)}{_DRAFT}"
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        _write_rows(folder, merge.sources, draft, SCHEMAS[merge.table], threads)
    return merge, draft


def commit_merge(folder: Folder, merge: Merge, draft: str) -> None:
    folder.write_json(merge.intent, merge._asdict())
    folder.move(draft, merge.target)
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        list(threads.map(folder.delete, merge.sources))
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
    for draft in folder.files(MERGES, _DRAFT):
        folder.delete(draft)
    nested = [name for table in TABLES for name in folder.files(table) if is_nested(name)]
    for name in nested_command_files(folder):
        announce(folder, name)
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        list(threads.map(folder.move, nested, map(moved_name, nested)))


def _batches(files: dict[str, int], only_full: bool) -> Iterator[list[str]]:
    batch: list[str] = []
    total = 0
    for name, size in files.items():
        if is_mergeable(name, size):
            batch.append(name)
            total += size
            if total >= _TARGET_BYTES or len(batch) >= _MOST_SOURCES:
                yield batch
                batch, total = [], 0
    if len(batch) >= _FEWEST_SOURCES and not only_full:
        yield batch


def _write_rows(
    folder: Folder, sources: list[str], target: str, schema: pa.Schema, threads: ThreadPoolExecutor
) -> None:
    def load(name: str) -> Any:
        with folder.reading(), folder.storage.open(name) as file:
            return pq.ParquetFile(pa.py_buffer(file.read()))

    with folder.writing():
        file, parquet = open_parquet(folder, target, schema)
        group: list[Any] = []
        size, names = 0, iter(sources)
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
