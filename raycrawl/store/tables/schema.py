"""How a fetch or a decision becomes a row, and how rows become an Arrow table.

store/formats/columns.py declares the columns. A row is a named tuple that is made from those declarations.
"""

from collections import namedtuple
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa
from xxhash import xxh3_128_hexdigest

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


def _array(column: Sequence[Any], field: pa.Field) -> pa.Array:
    if field.name == "links":
        return _links_array(column)
    if field.name == "text":  # The text is known to be UTF-8, and Arrow is slow to check that.
        return pa.array(column, pa.binary()).view(pa.string())
    return pa.array(column, field.type)


def _links_array(pages: Sequence[Links]) -> pa.Array:
    """Build the column from flat lists, which Arrow reads several times as fast as nested ones."""
    targets = pa.array(list(chain.from_iterable(page.anchors for page in pages)), pa.string())
    anchors = pa.array(list(chain.from_iterable(page.anchors.values() for page in pages)), pa.string())
    nofollow: list[bool] = []
    for page in pages:
        nofollow += [url in page.nofollow for url in page.anchors] if page.nofollow else [False] * len(page.anchors)
    arrays = {"target": targets, "anchor": anchors, "nofollow": pa.array(nofollow, pa.bool_())}
    links = pa.StructArray.from_arrays([arrays[field.name] for field in LINK], fields=list(LINK))
    offsets = pa.array(list(accumulate((len(page.anchors) for page in pages), initial=0)), pa.int32())
    return pa.ListArray.from_arrays(offsets, links)
