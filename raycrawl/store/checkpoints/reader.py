"""Reading a crawl a few partitions at a time, from the parts of its checkpoint and the journal's newer files."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from typing import ClassVar

import numpy as np
import pyarrow as pa

from raycrawl.schedule.partition import PARTITIONS, partition_of_host
from raycrawl.store.checkpoints.manifest import Sources, counts_votes, urls_in_memory
from raycrawl.store.checkpoints.parts import ALL_TARGETS, read_part
from raycrawl.store.checkpoints.steps import Step, steps_of
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.reader import BoundedReader

# These are the tables of sql/tables.sql. `select` reads the first few whole. The other two are read when needed.
STEP_TABLES = ("fetches", "decisions", "searched_origins", "listed_sitemaps", "background_links", "votes")
PART_TABLES = (*STEP_TABLES, "seed_redirects", "sightings")

_SQL = files(__package__) / "sql"
_SHARED_VIEWS = ("_finishes", "_superseded", "_settled")  # Many queries of a step rest on these, so they become tables.


class PartitionReader(BoundedReader):
    """A reader of the checkpoint's parts and the journal's newer files, one step at a time.

    After `select`, the views about the states of URLs, hosts and other requests show just that step's partitions.

    The journal's files are read once, as the reader is made, into a table `_new_NAME` for each of the PART_TABLES.
    They must include each table's empty file. `rows` and `page_rows` count for each partition as a `Part` does, over
    all sources.
    """

    _WANTED_COLUMNS: ClassVar[Mapping[str, Sequence[str]]] = {}  # A subclass may need only these of some tables.

    def __init__(self, folder: Folder, sources: Sources) -> None:
        super().__init__(folder, files=sources.files)
        self.step = Step(range(0))
        self._parts = sources.parts
        self._read_files()
        self.rows = self._count(" union all ".join(f"select partition from _new_{table}" for table in PART_TABLES))
        self.page_rows = self._count("from _new_fetches where final and kind = 'page' and outcome = 'ok'")
        for part in sources.parts:
            self.rows[part.first : part.partitions.stop] += part.rows
            self.page_rows[part.first : part.partitions.stop] += part.pages
        self.run(
            "".join(f"drop view _{table};" for table in STEP_TABLES)
            + "".join(f"alter view {view} rename to _defined{view};" for view in _SHARED_VIEWS)
            + f"create or replace view _latest_run as select {int(self._run or 0)} as run"
        )

    def steps(self, partitions: range) -> list[Step]:
        return list(steps_of(partitions, self.rows.tolist(), urls_in_memory(self.settings)))

    def select(self, step: Step) -> None:
        if step != self.step:
            self.read_step(step)
            for view in _SHARED_VIEWS:
                self.run(f"create or replace table {view} as from _defined{view}")

    def read_step(self, step: Step) -> None:
        """Read the STEP_TABLES, without bringing the views up to date."""
        self.step = step
        for table in STEP_TABLES:
            self.read_table(table, step.partitions)

    def read_table(self, table: str, partitions: range) -> None:
        self._read(table, f"_{table}", partitions, ALL_TARGETS, self._WANTED_COLUMNS.get(table))

    def read_sightings(self, targets: range = ALL_TARGETS, columns: Sequence[str] | None = None) -> None:
        """Read the step's sightings into `_unsummed`, where a URL can have a row from each source."""
        self._read("sightings", "_unsummed", self.step.partitions, targets, columns)

    def sorted_rows(self, source: str, rows_at_once: int) -> Iterator[pa.RecordBatch]:
        """Yield the rows of a table or view in the order of a part's file."""
        keys = "partition, target" if source.endswith("sightings") else "partition"
        return self.arrow_batches(f"from {source} order by {keys}", rows_at_once)

    def _read(self, table: str, into: str, partitions: range, targets: range, columns: Sequence[str] | None) -> None:
        wanted = f"partition between {partitions.start} and {partitions.stop - 1}"
        if targets != ALL_TARGETS:
            wanted += f" and target between {targets.start} and {targets.stop - 1}"
        selection = ", ".join(columns or "*")
        self.run(f"create or replace table {into} as select {selection} from _new_{table} where {wanted}")
        for part in self._parts:
            for rows in read_part(self.folder, part, table, partitions, targets, columns):
                self._sql.register("_stored", rows)
                self.run(f"insert into {into} by name from _stored where {wanted}")
                self._sql.unregister("_stored")

    def _read_files(self) -> None:
        self.define(_SQL / "views.sql")
        self.run(f"set variable _counts_votes = {counts_votes(self.settings)}")
        # Each statement is run by itself, so that one which runs out of memory can be run again.
        for statement in filter(None, (_SQL / "tables.sql").read_text().split(";\n")):
            self.run(statement)
        # Python knows the Public Suffix List. It is asked once for each host.
        self.run("create table _partitions (owner varchar, partition int)")
        query = " union ".join(f"select owner from _new_{table}" for table in PART_TABLES)
        for batch in self._sql.cursor().sql(query).to_arrow_reader():
            partitions = pa.array(map(partition_of_host, batch["owner"].to_pylist()), pa.int32())
            owners = pa.table([batch["owner"], partitions], ["owner", "partition"])
            self._sql.from_arrow(owners).insert_into("_partitions")
        for table in PART_TABLES:
            self.run(f"""
                create or replace table _new_{table} as
                select partition, new.* exclude (owner) from _new_{table} new join _partitions using (owner)""")

    def _count(self, rows: str) -> np.ndarray:
        counts = self.counts(f"select partition, count(*) from ({rows}) group by partition")
        return np.array([counts.get(partition, 0) for partition in range(PARTITIONS)])
