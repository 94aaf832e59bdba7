"""What the job's `extract` and `items` found on the current pages, and which bodies it dropped, for a run's summary."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from raycrawl.store.query.items import CURRENT_PAGES, item_views, values_of
from raycrawl.store.query.reader import Reader
from raycrawl.store.tables.field_types import FieldType, declared_type

_MOST_TYPES = 8
_LONGEST_TYPE = 80


class ExtractionCounts(NamedTuple):
    """Every summary has these fields, and `Summary` describes them. A field is named by its job key."""

    items: Mapping[str, int]
    unconverted: Mapping[str, int]
    never_matched: Sequence[str]
    stored_as_other_type: Mapping[str, int]
    json_not_kept: int
    bodies_not_kept: Mapping[str, int]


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
    bodies_not_kept, json_not_kept = _not_kept(reader)
    return ExtractionCounts(
        items=items,
        unconverted={key: failures[key] for key in fields if key in failures},
        never_matched=unmatched if unmatched and reader.records(f"select 1 from {CURRENT_PAGES} limit 1") else [],
        stored_as_other_type={key: counts.of_other_type for key, counts in fields.items() if counts.of_other_type},
        json_not_kept=json_not_kept,
        bodies_not_kept=bodies_not_kept,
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


def _not_kept(reader: Reader) -> tuple[dict[str, int], int]:
    """Count the dropped bodies by type, and those that are JSON. Servers choose the types, so their number is limited.

    A page has no digest if its type was not kept. With `store.body: false` it has one, and is not counted. HTML is
    always read for its links, so a page that is labelled as HTML and has no count of links is something else.
    """
    query = f"""
        with types as (
            select count(*) as pages,
                count_if(regexp_matches(content_type, '[/+](x-)?(nd)?json(l|lines)?$')) as of_json,
                case
                    when content_type is null then 'files with no type'
                    when content_type = 'text/html' and links_found is null then 'files mislabelled as text/html'
                    else left(content_type, {_LONGEST_TYPE})
                end as type
            from {CURRENT_PAGES} where digest is null and status <> 204 group by type
        )
        select if(place > {_MOST_TYPES}, 'other types', type) as name, sum(pages) as total, sum(of_json) as of_json
        from (select *, row_number() over (order by pages desc, type) as place from types)
        group by name order by min(place)"""
    rows = reader.records(query)
    return {row["name"]: int(row["total"]) for row in rows}, sum(int(row["of_json"] or 0) for row in rows)
