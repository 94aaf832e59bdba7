"""The two Parquet schemas. Columns may be added; none may change its name, type or meaning (docs/output.md)."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa
from xxhash import xxh3_128_hexdigest

from raycrawl.records.decisions import Decision
from raycrawl.records.fetches import Fetch
from raycrawl.records.links import Links, SitemapEntry
from raycrawl.records.outcomes import Outcome
from raycrawl.store.tables.decision_columns import columns_of
from raycrawl.web.similarity.sketches import sketch_of
from raycrawl.web.urls import domain_of, host_of, tld_of

Row = tuple[Any, ...]

_TIME = pa.timestamp("us", "UTC")
_LINK = pa.struct([("target", pa.string()), ("anchor", pa.string()), ("nofollow", pa.bool_())])
_ENTRY = pa.struct(
    zip(SitemapEntry._fields, (pa.string(), pa.bool_(), pa.bool_(), _TIME, pa.string(), pa.float64()), strict=True)
)

FETCHES = pa.schema(
    [
        ("fetch_id", pa.string()),
        ("run", pa.int32()),
        ("round", pa.int32()),
        ("url", pa.string()),
        ("host", pa.string()),
        ("domain", pa.string()),
        ("tld", pa.string()),
        ("ip", pa.string()),
        ("kind", pa.string()),
        ("depth", pa.int32()),
        ("via", pa.string()),
        ("hops", pa.int32()),
        ("cash", pa.float64()),
        ("attempt", pa.int32()),
        ("final", pa.bool_()),
        ("fetched_at", _TIME),
        ("duration_ms", pa.float64()),
        ("outcome", pa.string()),
        ("error", pa.string()),
        ("status", pa.int32()),
        ("http_version", pa.string()),
        ("headers", pa.map_(pa.string(), pa.string())),
        ("retry_after", pa.float64()),
        ("content_type", pa.string()),
        ("bytes", pa.int64()),
        ("digest", pa.string()),
        ("content_id", pa.string()),
        ("noindex", pa.bool_()),
        ("title", pa.string()),
        ("text", pa.string()),
        ("body", pa.binary()),
        ("links", pa.list_(_LINK)),
        ("canonical", pa.string()),
        ("soft_404", pa.bool_()),
        ("sketch", pa.binary()),
        ("entries", pa.list_(_ENTRY)),
        ("wire_bytes", pa.int64()),
        ("relevance", pa.float64()),
        ("links_found", pa.int32()),
        ("links_invalid", pa.int32()),
        ("noarchive", pa.bool_()),
        ("description", pa.string()),
        ("language", pa.string()),
        ("json_ld", pa.string()),
        ("main_text", pa.string()),
        ("fields", pa.string()),
        ("plugin_error", pa.string()),
        ("unsafe_links", pa.list_(pa.string())),
    ]
)

DECISIONS = pa.schema(
    [
        ("run", pa.int32()),
        ("decided_at", _TIME),
        ("host", pa.string()),
        ("kind", pa.string()),
        ("url", pa.string()),
        ("reason", pa.string()),
        ("detail", pa.string()),
        ("depth", pa.int32()),
        ("via", pa.string()),
        ("seconds", pa.float64()),
    ]
)

SCHEMAS = {"fetches": FETCHES, "decisions": DECISIONS}


def fetch_row(fetch: Fetch, fetch_id: str, run: int, *, final: bool, keep_body: bool, round: int = 0) -> Row:
    request, result, body = fetch.request, fetch.result, fetch.body
    host, stored_version = host_of(request.url), request.stored_version if result.outcome is Outcome.UNCHANGED else None
    return (
        fetch_id,
        run,
        round,
        request.url,
        host,
        domain_of(host),
        tld_of(host),
        fetch.ip,
        request.rules.stored_as,
        request.depth,
        request.via,
        request.hops,
        request.cash,
        request.attempt,
        final
        and (request.kind == "page" or request.depth == 0),  # a sitemap is none of the crawl's URLs, unless a seed
        int(fetch.started * 1e6),
        result.duration * 1000,
        result.outcome.value,
        result.error,
        result.status,
        fetch.http_version,
        None if fetch.headers is None else list(fetch.headers.items()),
        result.retry_after,
        fetch.content_type,
        0 if body is None else len(body),
        (stored_version and stored_version.digest) if body is None else xxh3_128_hexdigest(body),
        stored_version and stored_version.content_id,
        fetch.noindex,
        fetch.title,
        fetch.text,
        body if keep_body or request.kind == "robots" else None,
        fetch.links if final else Links(),
        fetch.canonical,
        fetch.soft_404,
        sketch_of(fetch.text) if fetch.text else None,
        fetch.entries if final and request.kind == "sitemap" else None,
        result.size,
        fetch.relevance,
        *fetch.link_count,
        *fetch.about,
        *fetch.extracted[:3],
        sorted(fetch.links.unsafe) if final and fetch.links.unsafe else None,
    )


def decision_row(decision: Decision, run: int, microseconds: int) -> Row:
    columns = columns_of(decision)
    return (run, microseconds, columns.url and host_of(columns.url), *columns)


def table_of(rows: Sequence[Row], schema: pa.Schema) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(schema)
    return pa.table([_array(column, field) for column, field in zip(columns, schema, strict=True)], schema=schema)


def _array(column: Sequence[Any], field: pa.Field) -> pa.Array:
    if field.name == "links":
        return _links_array(column)
    if field.name == "text":  # known to be UTF-8, which Arrow is slow to check
        return pa.array(column, pa.binary()).view(pa.string())
    return pa.array(column, field.type)


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Rows of an earlier format, with nulls in the columns that came later."""
    columns = [table[f.name] if f.name in table.column_names else pa.nulls(len(table), f.type) for f in schema]
    return pa.table(columns, names=schema.names).cast(schema)


def _links_array(pages: Sequence[Links]) -> pa.Array:
    """Built from flat lists, which Arrow reads several times as fast as nested ones."""
    requests = pa.array(list(chain.from_iterable(page.anchors for page in pages)), pa.string())
    anchors = pa.array(list(chain.from_iterable(page.anchors.values() for page in pages)), pa.string())
    nofollow: list[bool] = []
    for page in pages:
        nofollow += [url in page.nofollow for url in page.anchors] if page.nofollow else [False] * len(page.anchors)
    links = pa.StructArray.from_arrays([requests, anchors, pa.array(nofollow, pa.bool_())], fields=list(_LINK))
    offsets = pa.array(list(accumulate((len(page.anchors) for page in pages), initial=0)), pa.int32())
    return pa.ListArray.from_arrays(offsets, links)
