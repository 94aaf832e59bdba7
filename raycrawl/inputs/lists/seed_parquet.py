"""Reads the rows of a seed list in Parquet: one file, or a folder of parts as Spark and pandas write them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raycrawl.errors import BadInput
from raycrawl.inputs.files import UnreadableFile
from raycrawl.inputs.lists.seed_columns import choose_column, named_column
from raycrawl.inputs.lists.seed_rows import BadRows, Fault, Verdicts, own_names, seed_in_cell, seed_rows
from raycrawl.inputs.tables import PADDING, SAMPLE_LINES, Row
from raycrawl.web.http.masking import Masking

_BATCH_ROWS, _BATCH_BYTES = 20_000, 2**22


def is_parquet(name: str) -> bool:
    """A pipe is not looked into, since that would use up its start. Parquet cannot be read from one anyway."""
    path = Path(name).expanduser()
    with suppress(OSError, ValueError):  # The reader of text reports these.
        if name != "-" and path.is_file():
            with path.open("rb") as file:
                return file.read(4) == b"PAR1" and file.read(1) < b" "
        return name != "-" and path.is_dir() and bool(_parts(path))
    return False


def read_parquet_list(
    name: str, warn: Callable[[str], None], column: str | None, masking: Masking
) -> Iterator[pa.Table]:
    """The rows in the batches of seed_rows.py. `line` counts them from 1, through the parts in order of name."""
    batches = _batches(name)
    if (first := next(batches, None)) is None:
        return
    try:
        place = _column_of_seeds(first, column, lambda message: warn(f"{name}: {message}"))
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None
    names = own_names(first.schema.names, place)
    bad_rows = BadRows(name, "row", warn, masking)
    start = 1
    for batch in chain([first], batches):
        inputs = _as_text(batch.column(place))
        verdicts = Verdicts(inputs)
        indexes = pc.indices_nonzero(verdicts.is_open)
        for index, cell in zip(indexes.to_pylist(), inputs.take(indexes).fill_null("").to_pylist(), strict=True):
            verdicts.give(index, found := seed_in_cell(cell.strip(PADDING), place))
            if isinstance(found, Fault):
                bad_rows.add(start + index, found.words, cell)
        own = {heading: batch.column(index) for index, heading in names.items()}
        yield seed_rows(pa.arange(start, start + len(batch)), inputs, verdicts, own)
        start += len(batch)
    bad_rows.finish()


def _column_of_seeds(batch: pa.RecordBatch, column: str | None, warn: Callable[[str], None]) -> int:
    header = Row(0, batch.schema.names, ", ".join(batch.schema.names))
    if len(header.cells) == 1:
        if column and column != "1" and column.lower() != header.text.lower():
            warn(f"it has only one column, so seeds_column {column!r} is not used")
        return 0
    columns = [_as_text(each[:SAMPLE_LINES]).fill_null("").to_pylist() for each in batch.columns]
    rows = [Row(line, list(cells), "") for line, cells in enumerate(zip(*columns, strict=True), 1)]
    return named_column(column, header, rows) if column else choose_column(header, rows)


def _as_text(column: pa.Array) -> pa.Array:
    """Some writers do not mark their text as text. A column of any other type holds no seed."""
    if pa.types.is_binary(column.type):
        return pa.array([value and value.decode(errors="replace") for value in column.to_pylist()], pa.string())
    return column if pa.types.is_string(column.type) else pa.nulls(len(column), pa.string())


def _parts(path: Path) -> list[Path]:
    """Spark's own files and folders, such as `_SUCCESS` and `_temporary`, are no parts."""
    if not path.is_dir():
        return [path]
    files = (file for file in sorted(path.rglob("*.parquet")) if file.is_file())
    return [file for file in files if not any(name.startswith((".", "_")) for name in file.relative_to(path).parts)]


def _batches(name: str) -> Iterator[pa.RecordBatch]:
    """All batches have the same columns. A subfolder such as `lang=en` gives a column of text."""
    root = part = Path(name).expanduser()
    try:
        keys: dict[Path, dict[str, str]] = {}
        schemas = []
        for part in _parts(root):
            folders = (folder.partition("=") for folder in part.relative_to(root).parent.parts)
            keys[part] = {unquote(key): unquote(value) for key, equals_sign, value in folders if equals_sign}
            fields = [pa.field(field.name, _plain(field.type)) for field in pq.read_schema(part)]
            missing = [key for key in keys[part] if key not in (field.name for field in fields)]
            schemas.append(pa.schema([*fields, *(pa.field(key, pa.string()) for key in missing)]))
        part = root
        schema = pa.unify_schemas(schemas, promote_options="permissive") if schemas[1:] else schemas[0]
        for part, values in keys.items():
            with pq.ParquetFile(part, buffer_size=2**20, pre_buffer=False) as file:
                for batch in file.iter_batches(_rows_in_a_batch(file.metadata), use_threads=False):
                    yield _conformed(batch, schema, values)
    except (OSError, pa.ArrowException) as error:
        raise UnreadableFile(part, "the seed file", error) from None


def _rows_in_a_batch(metadata: pq.FileMetaData) -> int:
    size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    return int(max(1, min(_BATCH_ROWS, _BATCH_BYTES * metadata.num_rows // max(size, 1))))


def _plain(type_: pa.DataType) -> pa.DataType:
    """Arrow has several layouts for one type of Parquet's. This picks one."""
    if pa.types.is_dictionary(type_):
        return _plain(type_.value_type)
    if pa.types.is_large_list(type_) or pa.types.is_list(type_):
        return pa.list_(_plain(type_.value_type))
    if type_ in (pa.large_binary(), pa.binary_view()):
        return pa.binary()
    return pa.string() if type_ in (pa.large_string(), pa.string_view()) else type_


def _conformed(batch: pa.RecordBatch, schema: pa.Schema, values: dict[str, str]) -> pa.RecordBatch:
    if batch.schema.names == schema.names:
        return batch.cast(schema)
    columns = [
        batch.column(name) if name in batch.schema.names else pa.repeat(values.get(name), len(batch))
        for name in schema.names
    ]
    return pa.record_batch(columns, names=schema.names).cast(schema)
