"""What the job's `extract` and `items` found on the current pages, for the summary of a run."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from raycrawl.store.query.items import CURRENT_PAGES, item_views, values_of
from raycrawl.store.query.reader import Reader
from raycrawl.store.tables.field_types import FieldType, declared_type


class ExtractionCounts(NamedTuple):
    """Every summary has these fields, and `Summary` describes them. A field is named by its job key."""

    items: Mapping[str, int]
    unconverted: Mapping[str, int]
    never_matched: Sequence[str]
    stored_as_other_type: Mapping[str, int]
    json_not_kept: int


class _FieldCounts(NamedTuple):
    values: int
    of_other_type: int


def extraction_counts(reader: Reader) -> ExtractionCounts:
    fields: dict[str, _FieldCounts] = {}
    if selected := reader.settings.get("extract"):
        types = {f"extract.{name}": declared_type(selection) for name, selection in selected.items()}
        _, fields = _count(reader, f"select {values_of('fields', selected)} as stored from {CURRENT_PAGES}", types)
    items: dict[str, int] = {}
    for view in item_views(reader.folder):
        types = {f"items.{view.name}.{name}": type_ for name, type_ in view.types.items()}
        items[view.name], of_item = _count(reader, view.stored_values(), types)
        # An item that was never found is named once, and not with each of its fields.
        fields |= of_item if items[view.name] else {f"items.{view.name}": _FieldCounts(0, 0)}
    failures = _unconverted(reader) if fields else {}
    unmatched = [key for key, counts in fields.items() if not counts.values and key not in failures]
    return ExtractionCounts(
        items=items,
        unconverted={key: failures[key] for key in fields if key in failures},
        never_matched=unmatched if unmatched and reader.records(f"select 1 from {CURRENT_PAGES} limit 1") else [],
        stored_as_other_type={key: counts.of_other_type for key, counts in fields.items() if counts.of_other_type},
        json_not_kept=_json_not_kept(reader),
    )


def _count(reader: Reader, rows: str, types: Mapping[str, FieldType | None]) -> tuple[int, dict[str, _FieldCounts]]:
    """Count the rows of a query, and the values of each field. Its column `stored` has them in the order of `types`."""
    counts = []
    for number, type_ in enumerate(types.values(), 1):
        value = f"stored[{number}]"
        has_value = rf"""not regexp_full_match({value}::varchar, '\[?((null|""),?)*\]?')"""
        is_lost = f"{has_value} and {_reads_as_null(type_, value)}" if type_ else "false"
        counts.append(f"[count(if({has_value}, 1, null)), count(if({is_lost}, 1, null))]")
    record = reader.record(f"select count(*) as total, [{', '.join(counts)}] as counts from ({rows})")
    return record["total"], {key: _FieldCounts(*each) for key, each in zip(types, record["counts"], strict=True)}


def _reads_as_null(type_: FieldType, value: str) -> str:
    return f"coalesce(list_count({type_.read(value)}), 0) = 0" if type_.is_list else f"{type_.read(value)} is null"


def _unconverted(reader: Reader) -> dict[str, int]:
    entries = f"select unnest(map_entries(unconverted)) as entry from {CURRENT_PAGES}"
    return reader.counts(f"select entry.key, sum(entry.value) from ({entries}) group by all")


def _json_not_kept(reader: Reader) -> int:
    """A page has no digest if its type was not kept. With `store.body: false` it has one, and is not counted."""
    is_json = r"regexp_matches(content_type, '[/+](x-)?(nd)?json(l|lines)?$') and status <> 204"
    return int(reader.value(f"select count(*) from {CURRENT_PAGES} where digest is null and {is_json}"))
