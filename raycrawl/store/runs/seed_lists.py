"""Storing the lists of seeds that a command was given: their rows in `seeds/`, and a decision for each new seed.

Each list is one file, which is never changed or merged. Its name has the list's number, a hash of its source and the
digest of its rows. The decisions are written first, so every seed of a stored list is in the journal.
"""

import re
from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from raycrawl.inputs.lists.seed_lists import SeedList
from raycrawl.inputs.lists.seed_rows import COLUMNS, unused_name
from raycrawl.store.files.folder import SEEDS, Folder, Run
from raycrawl.store.resume.journal import Journal
from raycrawl.store.runs.seed_decisions import record_seeds
from raycrawl.web.urls import fingerprint

_FILE_NAME = re.compile(rf"{SEEDS}/\d+-(?P<source>\w+)-(?P<digest>\w+)\.parquet")
_CONSTANTS = pa.schema({"list_source": pa.string(), "list_number": pa.int64()})  # A file has one value for each.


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


def store_rows(folder: Folder, rows: SeedList) -> None:
    """Write a list's rows as the next file of seeds/."""
    earlier = [name.string for name in _stored_lists(folder)]
    fields = _stored_fields(rows.schema)
    number = len(earlier) + 1
    schema = pa.schema([*_fitted(fields, folder, earlier), *_CONSTANTS])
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


def _fitted(fields: list[pa.Field], folder: Folder, earlier: list[str]) -> list[pa.Field]:
    """The view unites the lists' columns by name. So a column is renamed if an earlier list's has an unlike type."""
    types: dict[str, pa.DataType] = {}
    for name in earlier:
        with folder.reading(), folder.storage.open(name) as file:
            types |= {field.name.lower(): field.type for field in pq.read_schema(file)}
    own_names = {field.name.lower() for field in fields}

    def is_taken(field: pa.Field, name: str) -> bool:
        is_own = name != field.name and name.lower() in own_names
        return is_own or not _can_mix(field.type, types.get(name.lower(), field.type))

    return [field.with_name(unused_name(field.name, partial(is_taken, field))) for field in fields]


def _can_mix(*types: pa.DataType) -> bool:
    return len(set(types)) == 1 or all(pa.types.is_string(each) or pa.types.is_signed_integer(each) for each in types)
