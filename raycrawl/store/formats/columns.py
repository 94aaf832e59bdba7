"""The columns of the `fetches` and `decisions` tables, as docs/output.md describes them.

A format may add columns. No column may change its name, its type or its meaning.
To add a column, declare it here and give it a value in store/tables/schema.py.
"""

from typing import NamedTuple

import pyarrow as pa


class Column(NamedTuple):
    name: str
    type: pa.DataType
    since: int = 1  # This is the first format that has the column.
    default: str | None = None  # This SQL gives the value where a row of an older format has none.


_TIME = pa.timestamp("us", "UTC")
LINK = pa.struct([("target", pa.string()), ("anchor", pa.string()), ("nofollow", pa.bool_())])
_ASSET = pa.struct([("target", pa.string()), ("kind", pa.string())])
_FORM = pa.struct(
    [
        ("id", pa.string()),
        ("family", pa.string()),
        ("form", pa.string()),
        ("submits_to_page", pa.bool_()),
        ("refusal", pa.string()),
    ]
)
_ENTRY = pa.struct(
    [
        ("url", pa.string()),
        ("is_sitemap", pa.bool_()),
        ("is_foreign", pa.bool_()),
        ("lastmod", _TIME),
        ("changefreq", pa.string()),
        ("priority", pa.float64()),
    ]
)

# Since format 6 a row stores the verdicts of store/tables/verdicts.py. The SQL below gives the verdicts for older rows,
# as the releases that wrote those rows reached them. It does not follow later changes to the rules.
_OLD_LINK_SHARE = "1 / greatest(len([1 for link in links if not link.nofollow]), 1)"
_OLD_IS_ERROR = """outcome not in ('ok', 'unchanged', 'redirect', 'interrupted')
    and (kind = 'page' or status is null or status >= 500 or status = 429)"""
_OLD_OVERRULES = """final
    and (outcome = 'ok' or round > 0 and (outcome = 'redirect' or coalesce(status in (404, 410), false)))"""
_OLD_FETCH_LEFT_OUT_AS = """case
    when outcome in ('ok', 'redirect') then null
    when final and coalesce(error not in ('HTTP 404', 'HTTP 410'), true)
        then if(outcome = 'too_large', outcome, 'failed')
    when not final and entries is not null and outcome not in ('bad_sitemap', 'bad_redirect', 'redirect_loop')
        and not regexp_full_match(error, 'HTTP 4(0[^8]|1.)') then 'sitemap'
    end"""
# These formats refused URLs for a parameter without a check, so `ignored_parameter` counts as left out.
_OLD_DECISION_LEFT_OUT_AS = """case
    when kind = 'sitemap' and reason = 'trap' then 'sitemap'
    when kind = 'skip' and reason not in (
        'out_of_scope', 'excluded', 'not_included', 'filtered', 'blocked', 'robots', 'no_https', 'www_only') then reason
    end"""

FETCH_COLUMNS = (
    Column("fetch_id", pa.string()),
    Column("run", pa.int32()),
    Column("round", pa.int32()),
    Column("url", pa.string()),
    Column("host", pa.string()),
    Column("domain", pa.string()),
    Column("tld", pa.string()),
    Column("ip", pa.string()),
    Column("kind", pa.string()),
    Column("depth", pa.int32()),
    Column("via", pa.string()),
    Column("hops", pa.int32()),
    Column("cash", pa.float64()),
    Column("attempt", pa.int32()),
    Column("final", pa.bool_()),
    Column("fetched_at", _TIME),
    Column("duration_ms", pa.float64()),
    Column("outcome", pa.string()),
    Column("error", pa.string()),
    Column("status", pa.int32()),
    Column("http_version", pa.string()),
    Column("headers", pa.map_(pa.string(), pa.string())),
    Column("retry_after", pa.float64()),
    Column("content_type", pa.string()),
    Column("bytes", pa.int64()),
    Column("digest", pa.string()),
    Column("content_id", pa.string()),
    Column("noindex", pa.bool_()),
    Column("title", pa.string()),
    Column("text", pa.string()),
    Column("body", pa.binary()),
    Column("links", pa.list_(LINK)),
    Column("canonical", pa.string(), since=2),
    Column("soft_404", pa.bool_(), since=2, default="false"),
    Column("sketch", pa.binary(), since=2),
    Column("entries", pa.list_(_ENTRY), since=2),
    Column("wire_bytes", pa.int64(), since=2, default="bytes"),
    Column("relevance", pa.float64(), since=2),
    Column("links_found", pa.int32(), since=3),
    Column("links_invalid", pa.int32(), since=3),
    Column("noarchive", pa.bool_(), since=4),
    Column("description", pa.string(), since=4),
    Column("language", pa.string(), since=4),
    Column("json_ld", pa.string(), since=4),
    Column("main_text", pa.string(), since=4),
    Column("fields", pa.string(), since=4),
    Column("plugin_error", pa.string(), since=4),
    Column("unsafe_links", pa.list_(pa.string()), since=5),
    Column("assets", pa.list_(_ASSET), since=6),
    Column("link_share", pa.float64(), since=6, default=_OLD_LINK_SHARE),
    Column("entry_shares", pa.list_(pa.float64()), since=6, default="[1 / len(entries) for entry in entries]"),
    Column("method", pa.string(), since=6, default="'GET'"),
    Column("request_key", pa.string(), since=6),
    Column("concluded", pa.bool_(), since=6, default="final or entries is not null"),
    Column("is_error", pa.bool_(), since=6, default=_OLD_IS_ERROR),
    Column("overrules", pa.bool_(), since=6, default=_OLD_OVERRULES),
    Column("left_out_as", pa.string(), since=6, default=_OLD_FETCH_LEFT_OUT_AS),
    Column("format", pa.int32(), since=6),
    Column("rendered", pa.bool_(), since=7, default="false"),
    Column("dom", pa.string(), since=7),
    Column("needs_rendering", pa.bool_(), since=7, default="false"),
    Column("render_error", pa.string(), since=7),
    Column("items", pa.string(), since=8),
    Column("unconverted", pa.map_(pa.string(), pa.int32()), since=8),
    Column("forms", pa.list_(_FORM), since=8),
    Column("submission", pa.string(), since=8),
    Column("result_rows", pa.list_(pa.list_(pa.string())), since=8),
    Column("markdown", pa.string(), since=9),
    Column("detected_language", pa.string(), since=9),
    Column("drawn_from", pa.int64(), since=10),
)

DECISION_COLUMNS = (
    Column("run", pa.int32()),
    Column("decided_at", _TIME),
    Column("host", pa.string()),
    Column("kind", pa.string()),
    Column("url", pa.string()),
    Column("reason", pa.string()),
    Column("detail", pa.string()),
    Column("depth", pa.int32()),
    # A rule about a parameter keeps its state in `via`. Before format 5 no rule was checked, and none had a state.
    Column("via", pa.string(), default="if(kind = 'parameter', 'unchecked', null)"),
    Column("seconds", pa.float64()),
    Column("request_kind", pa.string(), since=6),
    Column("left_out_as", pa.string(), since=6, default=_OLD_DECISION_LEFT_OUT_AS),
    Column("format", pa.int32(), since=6),
)

COLUMNS = {"fetches": FETCH_COLUMNS, "decisions": DECISION_COLUMNS}
SCHEMAS = {table: pa.schema((column.name, column.type) for column in columns) for table, columns in COLUMNS.items()}


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Give rows of any format the present columns, so that they can be written to a new file.

    The columns that they lack are null, and `format` stays as it was. So the views still give them their defaults.
    """
    columns = [
        table[field.name] if field.name in table.column_names else pa.nulls(len(table), field.type) for field in schema
    ]
    return pa.table(columns, names=schema.names).cast(schema)
