"""The names and types of the fields that a user extracts.

A row stores its fields as one JSON object, and the views show each field as a column. The *kind* of a field is its
type, as seen from its values. store/tables/field_types.py gives the column's type for each kind.
"""

from collections.abc import Set
from typing import Any

MAX_COLUMNS = 500
# A field may not have the name of one of these columns. Do not add to the list, because a job that uses the new name
# would stop working. If a column is added later, a field of the same name hides it.
RESERVED = frozenset(
    """
    fetch_id run round url host domain tld ip kind depth via hops cash attempt final fetched_at duration_ms outcome
    error status http_version headers retry_after content_type bytes digest content_id noindex title text body
    canonical soft_404 wire_bytes relevance links_found links_invalid noarchive description language json_ld main_text
    fields plugin_error duplicate_of checked_at valid_from valid_to
    """.split()
)

_MAX_NAME_BYTES = 64


def checked_field_name(name: str) -> str:
    """Return the name, or raise ValueError if a field cannot have it."""
    if name.lower() in RESERVED:
        raise ValueError(f"every page has a column {name.lower()}; call the field something else, such as my_{name}")
    return _printable(name)


def checked_item_field_name(name: str) -> str:
    """Return the name, or raise ValueError if a field of an item cannot have it."""
    if name.lower() in ("url", "position"):
        hint = "link" if name.lower() == "url" else "rank"
        raise ValueError(
            f"every item has its page's url and its position; call the field something else, such as {hint}"
        )
    return _printable(name)


def _printable(name: str) -> str:
    if not (name.strip() and name.isprintable() and len(name.encode()) <= _MAX_NAME_BYTES):
        raise ValueError(f"a field's name is printable text of 1 to {_MAX_NAME_BYTES} bytes")
    return name


def kind_of(value: Any) -> str:
    """The kind of a JSON value. `null` and `empty` leave the column's type open, and `texts` is a list of text."""
    match value:
        case None:
            return "null"
        case []:
            return "empty"
        case bool():
            return "boolean"
        case int():
            return "integer" if -(2**63) <= value < 2**63 else "json"
        case float():
            return "number"
        case str():
            return "text"
        case list() if all(isinstance(item, str) or item is None for item in value):
            return "texts"
    return "json"


def common_kind(kinds: Set[str]) -> str:
    """The narrowest kind that can hold values of all these kinds."""
    kinds = kinds - {"null"}
    if kinds <= {"text"}:
        return "text"
    if kinds <= {"texts", "empty"}:
        return "texts"
    if kinds == {"integer", "number"}:
        return "number"
    return next(iter(kinds)) if len(kinds) == 1 else "json"
