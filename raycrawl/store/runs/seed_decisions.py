"""Writing the new seeds of some lists to the journal, a column at a time."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raycrawl.inputs.lists.plain_seeds import may_hold
from raycrawl.inputs.lists.seed_lists import SeedList
from raycrawl.records.decisions import SeedAdded
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.reader import Queries
from raycrawl.store.query.views import bare_connection
from raycrawl.store.tables.schema import DECISIONS, decision_row, table_of
from raycrawl.store.tables.writer import open_parquet

_MEMORY = 15 * 10**7
_POSITIONS = pa.schema({"position": pa.int64(), "url": pa.string()})


def record_seeds(folder: Folder, run: int, lists: Sequence[SeedList], known: Iterable[pa.RecordBatch] = ()) -> None:
    """Write a `SeedAdded` for each URL of the lists, unless it is in the column `url` of `known`."""
    is_new = _first_sightings(lists, known)
    if not is_new.any():
        return
    with folder.writing():
        file, parquet = open_parquet(folder, f"decisions/{run:05}-seeds-{secrets.token_hex(4)}.parquet", DECISIONS)
        now = time.time_ns() // 1000
        start = 0
        for batch in chain.from_iterable(each.batches() for each in lists):
            if seeds := batch.select(["url", "_bare"]).filter(is_new[start : start + len(batch)]):
                parquet.write_table(_decisions(seeds, run, now + start))
            start += len(batch)
        parquet.close()
        file.commit()


def _first_sightings(lists: Sequence[SeedList], known: Iterable[pa.RecordBatch]) -> Any:
    """Return for each row whether its URL is new. DuckDB finds that out, since it can spill to disk."""

    def urls() -> Iterator[pa.RecordBatch]:
        for batch in known:
            yield pa.record_batch([pa.repeat(-1, len(batch)), batch["url"]], _POSITIONS)
        start = 0
        for batch in chain.from_iterable(each.batches() for each in lists):
            yield pa.record_batch([pa.arange(start, start + len(batch)), batch["url"]], _POSITIONS)
            start += len(batch)

    is_new = np.zeros(sum(each.rows for each in lists), bool)
    with bare_connection() as connection:
        sql = Queries(connection, "the seeds")
        sql.limit_memory(_MEMORY)
        connection.register("urls", pa.RecordBatchReader.from_batches(_POSITIONS, urls()))
        query = (
            "select min(position) as first from urls where url is not null group by _fingerprint(url) having first >= 0"
        )
        for batch in sql.stream(query):
            is_new[batch["first"].to_numpy()] = True
    return is_new


def _decisions(seeds: pa.RecordBatch, run: int, microseconds: int) -> pa.Table:
    """Make the rows that `decision_row` would, a column at a time. A row at a time takes a minute for a long list."""
    model = table_of([decision_row(SeedAdded("https://a.test/"), run, microseconds)], DECISIONS)
    authority = pc.list_element(pc.split_pattern(seeds["url"], "/", max_splits=3), 2)
    host = pc.list_element(pc.split_pattern(authority, ":"), 0)
    if may_hold(authority, "["):
        host = pc.replace_substring_regex(authority, r"^\[(.*)\].*|:.*", r"\1")
    own = {
        "decided_at": pa.arange(microseconds, microseconds + len(seeds)),
        "host": pc.ascii_rtrim(host, "."),
        "url": seeds["url"],
        "reason": pc.if_else(seeds["_bare"], "bare", None),
    }
    columns = [own[name] if name in own else pa.repeat(model[name][0], len(seeds)) for name in DECISIONS.names]
    return pa.table(columns, DECISIONS.names).cast(DECISIONS)
