"""Storing the lists of seeds that a command was given: their rows in `seeds/`, and a decision for each new seed.

Each list is one file, which is never changed or merged. Its name has the list's number, a hash of its source and the
digest of its rows. The decisions are written first, so every seed of a stored list is in the journal.

While a run has a list that is not stored yet, the manifest has the key `lacks_seeds`. Its value is the list's path if
the list can be read again, `-` for a pipe, and true for named seeds. So after a kill, the crawl is not taken for
finished.
"""

import re
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raycrawl.inputs.lists.plain_seeds import may_hold
from raycrawl.inputs.lists.seed_lists import SeedList
from raycrawl.inputs.lists.seed_rows import COLUMNS, unused_name
from raycrawl.records.decisions import SeedAdded
from raycrawl.store.files.folder import LACKS_SEEDS, SEEDS, Folder, Run
from raycrawl.store.query.journal import Journal
from raycrawl.store.query.reader import Queries
from raycrawl.store.query.views import bare_connection
from raycrawl.store.tables.schema import DECISIONS, decision_row, table_of
from raycrawl.store.tables.writer import open_parquet
from raycrawl.web.urls import fingerprint

_MEMORY = 15 * 10**7
_FILE_NAME = re.compile(rf"{SEEDS}/\d+-(?P<source>\w+)-(?P<digest>\w+)\.parquet")
_CONSTANTS = pa.schema({"list_source": pa.string(), "list_number": pa.int64()})  # A file has one value for each.
_POSITIONS = pa.schema({"position": pa.int64(), "url": pa.string()})


class LongList:
    """Reads and stores the rest of a long list on a thread, while the run fetches its `first_seeds`.

    `stored` is done when the list is in the folder, or has the error that kept it out.
    """

    def __init__(self, run: Run, rows: SeedList) -> None:
        self._run, self._rows, self.first_seeds = run, rows, rows.first_seeds
        self._thread = ThreadPoolExecutor(1, "list")
        self.stored = self._thread.submit(self._store)

    def close(self) -> None:
        """Give up, unless the list is stored. Nothing is written after this."""
        self._rows.cancel()
        self._thread.shutdown()

    def _store(self) -> None:
        self._rows.finish()
        store_lists(self._run, [self._rows])
        note_all_stored(self._run.folder)
        pa.default_memory_pool().release_unused()


def lack_of(lists: Sequence[SeedList]) -> dict[str, str | bool]:
    """Return what the manifest says of the lists until they are stored."""
    files = (str(each.path or "-") for each in lists if each.name)
    return {LACKS_SEEDS: next(files, True)} if lists else {}


def note_all_stored(folder: Folder) -> None:
    folder.write_manifest(**{key: value for key, value in folder.require_crawl().items() if key != LACKS_SEEDS})


def store_lists(run: Run, lists: Sequence[SeedList]) -> None:
    """Store those of the lists that are new. The caller holds the folder's claim."""
    folder = run.folder
    if lists := new_lists(folder, lists):
        may_know_some = run.number > 1 or _stored_lists(folder)
        record_seeds(folder, run.number, lists, Journal(folder).seed_urls() if may_know_some else ())
        for rows in lists:
            store_rows(folder, rows)


def new_lists(folder: Folder, lists: Sequence[SeedList]) -> list[SeedList]:
    """Leave out each list whose rows are those of the latest list from some source. It may have been renamed."""
    latest = {name["source"]: name["digest"] for name in _stored_lists(folder)}
    return [each for each in lists if each.digest not in latest.values()]


def write_empty_list(folder: Folder) -> None:
    """Give seeds/ a file with no rows, so that a reader can name its files by a pattern before a list is stored."""
    if not folder.files(SEEDS):
        with folder.writing():
            file = folder.storage.new_file(f"{SEEDS}/schema.parquet")
            pq.write_table(pa.schema([*_stored_fields(COLUMNS), *_CONSTANTS]).empty_table(), file.stream)
            file.commit()


def record_seeds(folder: Folder, run: int, lists: Sequence[SeedList], known: Iterable[pa.RecordBatch] = ()) -> None:
    """Write a `SeedAdded` for each URL of the lists, unless it is in the column `url` of `known`."""
    is_new = _first_sightings(lists, known)
    if not is_new.any():
        return
    with folder.writing():
        file, parquet = open_parquet(folder, f"decisions/{run:05}-seeds-{secrets.token_hex(4)}.parquet", DECISIONS)
        now, start = time.time_ns() // 1000, 0
        for batch in chain.from_iterable(each.batches() for each in lists):
            if seeds := batch.select(["url", "_bare"]).filter(is_new[start : start + len(batch)]):
                parquet.write_table(_decisions(seeds, run, now + start))
            start += len(batch)
        parquet.close()
        file.commit()


def store_rows(folder: Folder, rows: SeedList) -> None:
    earlier, fields = [name[0] for name in _stored_lists(folder)], _stored_fields(rows.schema)
    number, schema = len(earlier) + 1, pa.schema([*_fitted(fields, folder, earlier), *_CONSTANTS])
    with folder.writing():
        file = folder.storage.new_file(f"{SEEDS}/{number:05}-{fingerprint(rows.source):016x}-{rows.digest}.parquet")
        options = {"use_dictionary": _CONSTANTS.names, "write_statistics": ["line", *_CONSTANTS.names]}
        with pq.ParquetWriter(file.stream, schema, compression="zstd", compression_level=1, **options) as parquet:
            for batch in rows.batches():
                constants = [pa.repeat(value, len(batch)) for value in (rows.source, number)]
                parquet.write_batch(pa.record_batch([*(batch[field.name] for field in fields), *constants], schema))
        file.commit()


def _stored_lists(folder: Folder) -> list[re.Match[str]]:
    return list(filter(None, map(_FILE_NAME.fullmatch, folder.files(SEEDS))))


def _stored_fields(schema: pa.Schema) -> list[pa.Field]:
    return [field for field in schema if field.name != "_bare"]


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


def _fitted(fields: list[pa.Field], folder: Folder, earlier: list[str]) -> list[pa.Field]:
    """The view unites the lists' columns by name. So a column is renamed if an earlier list's has an unlike type."""
    types: dict[str, pa.DataType] = {}
    for name in earlier:
        with folder.reading(), folder.storage.open(name) as file:
            types |= {field.name.lower(): field.type for field in pq.read_schema(file)}
    taken, fitted = {field.name.lower() for field in fields}, []
    for field in fields:

        def is_taken(name: str, field: pa.Field = field) -> bool:
            other = types.get(name.lower(), field.type)
            is_mixable = other == field.type or (_is_text_or_integer(other) and _is_text_or_integer(field.type))
            return not is_mixable or (name != field.name and name.lower() in taken)

        fitted.append(field.with_name(unused_name(field.name, is_taken)))
    return fitted


def _is_text_or_integer(type_: pa.DataType) -> bool:
    return bool(pa.types.is_string(type_) or pa.types.is_signed_integer(type_))
