"""The files of a checkpoint's parts. Each is sorted by partition, and is checked as it is read."""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.errors import CrawlError
from raycrawl.schedule.partition import PARTITIONS
from raycrawl.store.files.folder import CHECKPOINTS, Folder
from raycrawl.store.files.outages import StorageError
from raycrawl.web.urls import fingerprint

ALL_TARGETS = range(2**64)
ROW_GROUP = 16_384  # A reader takes whole row groups, so they are much smaller than the share that it wants.

_GROUPS_AT_ONCE = 16
# These are a table's first columns. Only the sightings have a `target`, which is the fingerprint of their URL.
_SORT_KEYS = ["partition", "target"]
_OPTIONS: Mapping[str, Any] = {
    "compression": "zstd",
    "compression_level": 1,
    "use_dictionary": False,
    "write_statistics": _SORT_KEYS,
    "write_page_checksum": True,
}


class DamagedCheckpoint(CrawlError):
    """A file of the checkpoint is missing, or is not as it was written. The journal can replace it."""


class Part(NamedTuple):
    """What the manifest says of one part. The lists have an entry for each partition, from `first` on."""

    name: str
    first: int
    rows: list[int]  # These count the rows of all the tables.
    pages: list[int]  # These count the rows of good pages. A page that was fetched again has several.
    checksums: dict[str, int]  # There is one for each table that has rows, and so has a file.

    @property
    def partitions(self) -> range:
        return range(self.first, self.first + len(self.rows))

    def file(self, table: str) -> str:
        return f"{CHECKPOINTS}/{self.name}-{table}.parquet"


class _RowGroup(NamedTuple):
    rows: int
    bounds: dict[str, tuple[int, int]]  # These are the least and the greatest value of each sort key.

    def may_have(self, key: str, wanted: range) -> bool:
        least, greatest = self.bounds.get(key, (wanted.start, wanted.start))
        return least < wanted.stop and greatest >= wanted.start


def write_part(
    folder: Folder, partitions: range, pages: Sequence[int], tables: Iterable[tuple[str, Iterable[pa.RecordBatch]]]
) -> Part:
    """Write each table's sorted rows. `pages` has a count for every partition, also outside `partitions`."""
    part = Part(secrets.token_hex(8), partitions.start, [], list(pages[partitions.start : partitions.stop]), {})
    rows = np.zeros(PARTITIONS, np.int64)
    for table, batches in tables:
        filled = filter(len, batches)
        if (first := next(filled, None)) is None:
            continue
        with folder.writing():
            file = folder.storage.new_file(part.file(table))
            written = list[Any]()
            with pq.ParquetWriter(file.stream, first.schema, metadata_collector=written, **_OPTIONS) as parquet:
                for batch in chain([first], filled):
                    parquet.write_batch(batch)
                    rows += np.bincount(batch["partition"].to_numpy(), minlength=PARTITIONS)
            file.commit()
        part.checksums[table] = _checksum(written[0])
    return part._replace(rows=rows[partitions.start : partitions.stop].tolist())


def read_part(
    folder: Folder,
    part: Part,
    table: str,
    partitions: range,
    targets: range = ALL_TARGETS,
    columns: Sequence[str] | None = None,
) -> Iterator[pa.Table]:
    """Yield the row groups that may have rows of those partitions and targets. They can have other rows too."""
    has_some = part.partitions.start < partitions.stop and part.partitions.stop > partitions.start
    if not (has_some and table in part.checksums):
        return
    try:
        with folder.storage.open(part.file(table)) as file:
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            if _checksum(parquet.metadata) != part.checksums[table]:
                raise ValueError("its footer has changed")
            wanted = [
                number
                for number, group in enumerate(_row_groups(parquet.metadata))
                if group.may_have("partition", partitions) and group.may_have("target", targets)
            ]
            for start in range(0, len(wanted), _GROUPS_AT_ONCE):
                yield parquet.read_row_groups(wanted[start : start + _GROUPS_AT_ONCE], columns)
    except StorageError as error:
        raise CrawlError(f"cannot read {folder.name}: {error}") from None
    except (OSError, ValueError, pa.ArrowException) as error:
        raise DamagedCheckpoint(f"cannot read {part.file(table)} of {folder.name}: {error}") from None


def _row_groups(metadata: Any) -> Iterator[_RowGroup]:
    places = {name: place for place, name in enumerate(metadata.schema.names[: len(_SORT_KEYS)]) if name in _SORT_KEYS}
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        statistics = {key: group.column(place).statistics for key, place in places.items()}
        yield _RowGroup(group.num_rows, {key: (each.min, each.max) for key, each in statistics.items() if each})


def _checksum(metadata: Any) -> int:
    """Parquet's own checksums cover only the pages. This covers what a reader takes from the footer."""
    return fingerprint(repr([metadata.schema.names, *_row_groups(metadata)]))
