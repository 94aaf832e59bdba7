"""Takes the secrets out of a seed list's rows, before the rows are written anywhere."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from raycrawl.inputs.lists.plain_seeds import may_hold
from raycrawl.web.http.masking import Masking

# Python and Arrow read these patterns alike. In each, the first group stays and the rest is a login.
# A user name alone is masked too, since many services take a token in its place.
_LOGIN = r"(://)[^/?#\s\"<>,;|:]*(?::[^/?#\s\"<>]*)?@"
# A seed may lack its scheme or have a space in its login. One whose password holds `/`, `?` or `#` is no valid URL.
_LOGIN_OF_SEED = r"(?i)^([\s\"'<]*https?:[/\\]+)[^/?#]+@"
_LOGIN_OF_BAD_SEED = r"(^|://)[^/\s:@,;]*:[^/\s][^,;\t]*@"
_MASK = r"\1***@"


def without_password(text: str) -> str:
    """A bad row's text, as a warning may show it."""
    return re.sub(_LOGIN_OF_BAD_SEED, _MASK, re.sub(_LOGIN, _MASK, text))


def without_secrets(rows: pa.Table, masking: Masking) -> pa.Table:
    """`url` gets placeholders for the job's secrets. All other text gets asterisks, for those and for a URL's login."""
    columns = {name: rows[name].combine_chunks() for name in rows.column_names}
    inputs = columns["input"]
    if may_hold(inputs, "@"):
        inputs = pc.replace_substring_regex(inputs, _LOGIN_OF_SEED, _MASK)
        if_bad = pc.replace_substring_regex(inputs, _LOGIN_OF_BAD_SEED, _MASK)
        is_mail = pc.starts_with(inputs, "mailto:", ignore_case=True)
        columns["input"] = pc.if_else(pc.and_not(columns["url"].is_null(), is_mail), if_bad, inputs)
    for name, column in columns.items():
        if name == "url":
            columns[name] = _changed(column, masking, masking.hidden_url)
        elif name != "reason":
            columns[name] = _masked(column, masking)
    return pa.table(columns)


def _masked(column: pa.Array, masking: Masking) -> pa.Array:
    if pa.types.is_list(column.type) and column.offset == 0:
        values = _masked(column.values, masking)
        return pa.ListArray.from_arrays(column.offsets, values, column.type, mask=column.is_null())
    if not pa.types.is_string(column.type):
        return column
    if may_hold(column, "@"):
        column = pc.replace_substring_regex(column, _LOGIN, _MASK)
    return _changed(column, masking, masking.masked)


def _changed(texts: pa.Array, masking: Masking, change: Callable[[str], str]) -> pa.Array:
    if not any(may_hold(texts, clue) for clue in masking.clues()):
        return texts
    return pa.array([text and change(text) for text in texts.to_pylist()], pa.string())
