"""How a fetch or a decision becomes a row, and how rows become an Arrow table.

store/formats/columns.py declares the columns. A row is a named tuple that is made from those declarations.
"""

from array import array
from collections import namedtuple
from collections.abc import Callable, Sequence
from itertools import accumulate, groupby
from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128_hexdigest

from raycrawl.records.anchors import END, Anchors
from raycrawl.records.decisions import Decision
from raycrawl.records.fetches import Fetch
from raycrawl.records.links import Links, SitemapEntry
from raycrawl.records.outcomes import Outcome
from raycrawl.schedule.failures.retries import is_error
from raycrawl.schedule.priority import cash
from raycrawl.store.files.folder import FORMAT
from raycrawl.store.formats.columns import LINK, SCHEMAS
from raycrawl.store.tables import verdicts
from raycrawl.store.tables.decision_columns import columns_of
from raycrawl.web.forms.usage import stored_form, submits_to
from raycrawl.web.http.payloads import method_of
from raycrawl.web.similarity.sketches import sketch_of
from raycrawl.web.urls import domain_of, host_of, tld_of

Row = tuple[Any, ...]

FETCHES, DECISIONS = SCHEMAS["fetches"], SCHEMAS["decisions"]


def _row_type(name: str, schema: pa.Schema) -> Callable[..., Row]:
    return namedtuple(name, schema.names)


_FetchRow, _DecisionRow = _row_type("_FetchRow", FETCHES), _row_type("_DecisionRow", DECISIONS)
_NO_LINKS = Links()
_LARGE_BODY = 2**15

# Arrow fills a struct from a tuple by position, and a sitemap has too many entries to make a dict of each.
assert tuple(field.name for field in FETCHES.field("entries").type.value_type) == SitemapEntry._fields


def fetch_row(fetch: Fetch, fetch_id: str, run: int, *, final: bool, keep_body: bool, round: int = 0) -> Row:
    """Make the row for one request. The argument `final` says that this result stands, and no other try follows.

    That is stored as `concluded`. The column `final` is narrower: it is true only for one of the crawl's own URLs.
    So a query that asks for `final` rows never sees a link check, or a sitemap that is no seed.
    """
    request, result, metadata, extracted = fetch.request, fetch.result, fetch.metadata, fetch.extracted
    body, content = fetch.body, fetch.content
    rules, host, key = request.rules, host_of(request.url), request.key
    concluded = final and rules.is_retried
    finishes_url = concluded and verdicts.is_crawl_url(request)
    links = fetch.links if concluded else _NO_LINKS
    entries = fetch.entries if concluded and verdicts.is_sitemap(rules) else None
    unchanged = request.stored_version if result.outcome is Outcome.UNCHANGED else None
    submission = request.inspection and request.inspection.submission
    return _FetchRow(
        fetch_id=fetch_id,
        run=run,
        round=round,
        url=request.url,
        host=host,
        domain=domain_of(host),
        tld=tld_of(host),
        ip=fetch.ip,
        kind=rules.stored_as,
        depth=request.depth,
        via=request.via,
        hops=request.hops,
        cash=request.cash,
        attempt=request.attempt,
        final=finishes_url,
        fetched_at=int(fetch.started * 1e6),
        duration_ms=result.duration * 1000,
        outcome=result.outcome.value,
        error=result.error,
        status=result.status,
        http_version=fetch.http_version,
        headers=None if fetch.headers is None else list(fetch.headers.items()),
        retry_after=result.retry_after,
        content_type=fetch.content_type,
        bytes=0 if body is None else len(body),
        digest=(unchanged and unchanged.digest) if content is None else xxh3_128_hexdigest(content),
        content_id=unchanged and unchanged.content_id,
        noindex=fetch.noindex,
        title=fetch.title,
        text=fetch.text,
        body=body if rules.reader == "robots" or (keep_body and rules.reader != "asset") else None,
        links=links,
        canonical=fetch.canonical,
        soft_404=fetch.soft_404,
        sketch=sketch_of(fetch.text) if fetch.text else None,
        entries=entries,
        wire_bytes=result.size,
        relevance=fetch.relevance,
        links_found=fetch.link_count.found,
        links_invalid=fetch.link_count.invalid,
        noarchive=metadata.noarchive,
        description=metadata.description,
        language=metadata.language,
        json_ld=metadata.json_ld,
        main_text=extracted.main_text,
        fields=extracted.fields,
        plugin_error=extracted.error,
        unsafe_links=sorted(links.unsafe) if links.unsafe else None,
        assets=[{"target": url, "kind": kind} for url, kind in links.assets.items()] or None,
        link_share=cash.link_share(links),
        entry_shares=None if entries is None else cash.entry_shares(entries),
        method=method_of(request.url) or request.method,
        request_key=None if key == request.url else key,
        concluded=concluded,
        is_error=is_error(request, result),
        overrules=finishes_url and verdicts.overrules(result, round),
        left_out_as=verdicts.left_out_by_fetch(fetch) if concluded else None,
        format=FORMAT,
        rendered=fetch.dom is not None,
        # A script can make text that is not valid Unicode, and one such value would make its whole file unreadable.
        dom=fetch.dom.decode(errors="replace") if keep_body and fetch.dom is not None else None,
        needs_rendering=fetch.needs_rendering,
        render_error=fetch.render_error and fetch.render_error.encode(errors="replace").decode(),
        items=extracted.items,
        unconverted=list(extracted.unconverted) or None,
        forms=[(*stored_form(form), submits_to(form, request.url), form.refusal) for form in fetch.forms] or None,
        submission=submission.to_json() if submission else None,
        result_rows=result.form_findings.rows if submission and result.form_findings else None,
        markdown=extracted.markdown,
        detected_language=extracted.detected_language,
        drawn_from=request.drawn_from,
    )


def decision_row(decision: Decision, run: int, microseconds: int) -> Row:
    """Make the row for a decision. `microseconds` is its Unix time."""
    columns = columns_of(decision)
    return _DecisionRow(
        run=run,
        decided_at=microseconds,
        host=columns.url and host_of(columns.url),
        kind=columns.kind,
        url=columns.url,
        reason=columns.reason,
        detail=columns.detail,
        depth=columns.depth,
        via=columns.via,
        seconds=columns.seconds,
        request_kind=columns.request_kind,
        left_out_as=verdicts.left_out_by_decision(decision),
        format=FORMAT,
    )


def table_of(rows: Sequence[Row], schema: pa.Schema) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(schema)
    return pa.table([_array(column, field) for column, field in zip(columns, schema, strict=True)], schema=schema)


def _array(column: Sequence[Any], field: pa.Field) -> pa.Array | pa.ChunkedArray:
    if field.name == "links":
        return _links_array(column)
    if field.name == "body":
        return _bodies_array(column)
    if field.name == "text":  # The text is known to be UTF-8, and Arrow is slow to check that.
        return pa.array(column, pa.binary()).view(pa.string())
    return pa.array(column, field.type)


def _bodies_array(bodies: Sequence[bytes | None]) -> pa.ChunkedArray:
    """A large body becomes a chunk of its own that shares its memory, since a copy costs a tenth of compressing it."""
    chunks: list[pa.Array] = []
    for is_large, group in groupby(bodies, lambda body: body is not None and len(body) >= _LARGE_BODY):
        values: list[Any] = list(group)
        chunks += map(_array_of_one, values) if is_large else [pa.array(values, pa.binary())]
    return pa.chunked_array(chunks, pa.binary())


def _array_of_one(value: bytes) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(), 1, [None, pa.py_buffer(array("i", [0, len(value)])), pa.py_buffer(value)])


def _links_array(pages: Sequence[Links]) -> pa.Array:
    """Join the pages' columns. Only those of a page with a nofollow link are split into objects."""
    anchors = [Anchors.of(page.anchors) for page in pages]
    nofollow = b"".join(map(_nofollow_flags, pages, anchors))
    arrays = {
        "target": _strings_array(b"".join([each.targets for each in anchors])),
        "anchor": _strings_array(b"".join([each.texts for each in anchors])),
        "nofollow": pa.array(np.frombuffer(nofollow, np.bool_)),
    }
    links = pa.StructArray.from_arrays([arrays[field.name] for field in LINK], fields=list(LINK))
    return pa.ListArray.from_arrays(pa.array(accumulate(map(len, anchors), initial=0), pa.int32()), links)


def _nofollow_flags(links: Links, anchors: Anchors) -> bytes:
    if not links.nofollow:
        return bytes(len(anchors))
    return bytes(map(set(map(str.encode, links.nofollow)).__contains__, anchors.targets.split(END)[:-1]))


def _strings_array(column: bytes) -> pa.Array:
    ends = np.flatnonzero(np.frombuffer(END + column, np.uint8) == ord(END))
    offsets = (ends - np.arange(len(ends))).astype(np.int32)
    return pa.StringArray.from_buffers(len(ends) - 1, pa.py_buffer(offsets), pa.py_buffer(column.replace(END, b"")))
