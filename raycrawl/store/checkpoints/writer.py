"""Writing segments and layers. They count only once the driver has put them in the manifest."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.schedule.partition import PARTITIONS
from raycrawl.store.checkpoints.manifest import Sources
from raycrawl.store.checkpoints.parts import ROW_GROUP, Part, write_part
from raycrawl.store.checkpoints.reader import PART_TABLES, STEP_TABLES, PartitionReader
from raycrawl.store.files.folder import Folder


def count_urls(folder: Folder, name: str) -> int:
    """Count the URLs in a file of the journal from its footer. The time to read the file grows with that."""
    with folder.reading(), folder.storage.open(name) as file:
        footer = pq.read_metadata(file)
    paths = [footer.schema.column(place).path for place in range(footer.num_columns)]
    places = [place for place, path in enumerate(paths) if path.rpartition(".")[2] in ("url", "target")]
    groups = map(footer.row_group, range(footer.num_row_groups))
    return sum(max(group.column(place).num_values for place in places) for group in groups)


def write_segment(folder: Folder, files: Mapping[str, int]) -> tuple[Part, Mapping[str, int]]:
    """Return the segment together with `files`, which are as in `Sources`."""
    reader = PartitionReader(folder, Sources([], dict(files)))
    tables = ((table, reader.sorted_rows(f"_new_{table}", ROW_GROUP)) for table in PART_TABLES)
    return write_part(folder, range(PARTITIONS), reader.page_rows.tolist(), tables), files


def write_layer(folder: Folder, sources: Sources, partitions: range) -> list[Part]:
    """Combine what some parts have of these partitions. The new parts have one row for each URL that was sighted."""
    reader = PartitionReader(folder, sources)
    parts = []
    for step in reader.steps(partitions):
        reader.read_step(step)
        reader.read_table("seed_redirects", step.partitions)
        tables = [(table, reader.sorted_rows(f"_{table}", ROW_GROUP)) for table in (*STEP_TABLES, "seed_redirects")]
        tables.append(("sightings", _summed_sightings(reader)))
        parts.append(write_part(folder, step.partitions, reader.page_rows.tolist(), tables))
    return parts


def _summed_sightings(reader: PartitionReader) -> Iterator[pa.RecordBatch]:
    for targets in reader.step.targets():
        reader.read_sightings(targets)
        yield from reader.sorted_rows("_summed_sightings", ROW_GROUP)
