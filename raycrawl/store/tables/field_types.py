"""The SQL type of an extracted field, and the SQL that reads a stored JSON value as that type."""

from collections.abc import Mapping, Set
from typing import Any, NamedTuple

from raycrawl.config.fields import common_kind

# Each of these reads the JSON value `{0}`. A value that an earlier job stored with another type is null. A plain cast
# would give wrong values instead: 2 for 1.5, and 1.299 for the text of a German price.
_READERS = {
    "text": "json_extract_string({0}, '$')",
    "integer": r"try_cast(regexp_extract({0}::varchar, '^(-?\d+)(\.0)?$', 1) as bigint)",
    "number": "try_cast({0}::varchar as double)",
    "boolean": "case {0}::varchar when 'true' then true when 'false' then false end",
    "date": r"""try_cast(regexp_extract({0}::varchar, '^"(\d\d\d\d-\d\d-\d\d)"$', 1) as date)""",
    "json": "nullif({0}, 'null')",
}


class FieldType(NamedTuple):
    element: str  # This is a `type` of the job, or `json`.
    is_list: bool = False

    def read(self, value: str) -> str:
        """Return SQL that gives a value of this type. `value` is SQL that gives a JSON value."""
        reader = _READERS[self.element]
        if not self.is_list:
            return reader.format(value)
        elements = f"if(json_type({value}) = 'ARRAY', json_extract({value}, '$[*]'), null)"
        return f"list_transform({elements}, lambda element: {reader.format('element')})"


def declared_type(selection: Mapping[str, Any]) -> FieldType | None:
    """Return the type that a field of the stored job asks for, if it asks for one."""
    return FieldType(selection["type"], selection.get("many", False)) if selection.get("type") else None


def type_of(selection: Mapping[str, Any], kinds_seen: Set[str]) -> FieldType:
    """Return the type of a field of the stored job: the one that it asks for, or else one that holds its values."""
    if declared := declared_type(selection):
        return declared
    kinds = kinds_seen - {"null"}
    if not (selection.get("json") and kinds):
        return FieldType("text", selection.get("many", False))
    # APIs often give an id as 7 on one page and "A7" on another. As JSON, the second would keep its quotes.
    if "text" in kinds and kinds <= {"text", "integer", "number", "boolean"}:
        return FieldType("text")
    return type_of_kinds(kinds)


def type_of_kinds(kinds: Set[str]) -> FieldType:
    """Return the narrowest type that holds values of all these kinds."""
    kind = common_kind(kinds)
    if kind == "texts":
        return FieldType("text", is_list=True)
    return FieldType(kind if kind in _READERS else "json")


def pointer(name: str) -> str:
    """Return an SQL literal with the JSON Pointer (RFC 6901) to the member `name` of an object."""
    return "'/" + name.replace("~", "~0").replace("/", "~1").replace("'", "''") + "'"
