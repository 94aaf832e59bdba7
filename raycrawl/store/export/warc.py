"""Writes a crawl as WARC 1.1 (ISO 28500:2017): each version of each page, each redirect, and each unchanged revisit.

Only requests for pages are written, so robots.txt, sitemaps and link checks are not. Bodies are stored decompressed. So
the headers that describe the bytes on the wire are renamed, and Content-Length is that of the stored body.

A rendered page is written as the server sent it, and under the URL that the server was asked for, which has no route.
"""

import re
import uuid
from base64 import b32encode
from collections.abc import Iterator
from datetime import UTC, datetime
from http.client import responses
from io import BytesIO
from typing import Any, NamedTuple

import duckdb
from isal import igzip
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from raycrawl.errors import BadInput
from raycrawl.store.files.folder import Folder
from raycrawl.store.files.storage import NewFile
from raycrawl.version import __version__
from raycrawl.web.urls import without_route

FILE_BYTES = 10**9  # The standard's annex recommends this size.

_ENDING = ".warc.gz"
_PROFILES = "http://netpreserve.org/warc/1.1/revisit/"
_WIRE_HEADERS = {"content-encoding", "transfer-encoding", "content-md5", "digest", "content-digest", "repr-digest"}
_IS_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII).fullmatch
_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")

_COLUMNS = "fetch_id, url, fetched_at, ip, status, http_version, headers"
_RESPONSES = f"""
    select {_COLUMNS}, coalesce(body, '') as body from fetches
    where kind = 'page' and {{chosen}} and (
        outcome in ('ok', 'redirect') and body is not null or outcome = 'redirect' and status >= 300)"""
# A rendered page is unchanged if its DOM is. That does not show that its body is the same, so it gets no such record.
_REVISITS = f"""
    select {_COLUMNS}, original from fetches join (
        select fetch_id as content_id, {{{{'url': url, 'at': fetched_at, 'id': fetch_id, 'sha1': sha1(body),
            'bytes': bytes}}}} as original
        from fetches
        where body is not null and not rendered
            and fetch_id in (select content_id from _fetches where outcome = 'unchanged')
    ) using (content_id)
    where kind = 'page' and outcome = 'unchanged' and {{chosen}}"""


class WarcCounts(NamedTuple):
    """How many files and records an export has written."""

    files: int
    responses: int
    revisits: int


class _Head(StatusAndHeaders):  # type: ignore[misc]
    def compute_headers_buffer(self, header_filter: object = None) -> None:
        """Write the headers as UTF-8. warcio would percent-encode what is not ASCII."""
        self.headers_buff = self.to_bytes(encoding="utf-8")


class _WarcFiles:
    """Writes records to a series of files of about FILE_BYTES each.

    Each file appears whole or not at all, and begins with a warcinfo record.
    """

    def __init__(self, destination: Folder, info: dict[str, str]) -> None:
        self._destination, self._info = destination, info
        self._prefix = f"raycrawl-{datetime.now(UTC):%Y%m%d%H%M%S}"
        self._record = BytesIO()
        self._writer = WARCWriter(self._record, gzip=False, warc_version="1.1")
        self._file: NewFile | None = None
        self._info_id = ""
        self.count = 0

    def add(self, kind: str, row: dict[str, Any], head: _Head | None, body: bytes, more: dict[str, str]) -> None:
        if self._file is None:
            self._begin()
        fields = {
            "WARC-Record-ID": _record_id(row["fetch_id"], row["url"], row["fetched_at"]),
            "WARC-Date": _date(row["fetched_at"]),
            "WARC-Warcinfo-ID": self._info_id,
        } | ({"WARC-IP-Address": row["ip"]} if row["ip"] else {})
        record = self._writer.create_warc_record(
            without_route(row["url"]),
            kind,
            payload=BytesIO(body),
            length=len(body),
            warc_headers_dict=fields | more,
            http_headers=head,
        )
        self._write(record)
        if self._file and self._file.stream.tell() >= FILE_BYTES:
            self.end()

    def end(self) -> None:
        if self._file:
            self._file.commit()
            self._file = None

    def _begin(self) -> None:
        name = f"{self._prefix}-{self.count:05}{_ENDING}"
        self._file = self._destination.storage.new_file(name)
        self.count += 1
        record = self._writer.create_warcinfo_record(name, self._info)
        self._info_id = record.rec_headers["WARC-Record-ID"]
        self._write(record)

    def _write(self, record: Any) -> None:
        """Write the record as a gzip member of its own, so that a reader can start at any record."""
        assert self._file is not None
        self._writer.write_record(record)
        self._file.stream.write(igzip.compress(self._record.getvalue(), mtime=0))
        self._record.seek(0)
        self._record.truncate()


def check_destination(destination: Folder) -> None:
    """Raise BadInput unless the folder can be listed and holds no WARC files yet."""
    try:
        names = destination.storage.top_names()
    except OSError as error:
        raise BadInput(f"cannot use {destination.name} as a folder: {error.strerror or error}") from None
    if any(name.endswith(_ENDING) for name in names):
        raise BadInput(f"{destination.name} already holds WARC files; give a new folder")


def write_warc(sql: duckdb.DuckDBPyConnection, destination: Folder, contact: str | None, chosen: str) -> WarcCounts:
    """Write the rows of `fetches` that meet the SQL condition `chosen`. `contact` is named as the operator."""
    info = {"software": f"raycrawl/{__version__}", "format": "WARC File Format 1.1", "robots": "obey"}
    files = _WarcFiles(destination, info | {"operator": contact or ""})
    written, revisits = 0, 0
    with destination.writing():
        for row in _rows(sql, _RESPONSES.format(chosen=chosen)):
            files.add("response", row, _head(row, len(row["body"])), row["body"], {})
            written += 1
        for row in _rows(sql, _REVISITS.format(chosen=chosen)):
            original = row["original"]
            refers = {
                "WARC-Profile": _PROFILES
                + ("server-not-modified" if row["status"] == 304 else "identical-payload-digest"),
                "WARC-Refers-To": _record_id(original["id"], original["url"], original["at"]),
                "WARC-Refers-To-Target-URI": without_route(original["url"]),
                "WARC-Refers-To-Date": _date(original["at"]),
                "WARC-Payload-Digest": f"sha1:{b32encode(bytes.fromhex(original['sha1'])).decode()}",
            }
            # Replay tools send a revisit's own status and headers if it has any, and a 304 would hide the page.
            # The standard lets a revisit have an empty block, and they then send those of the original.
            files.add("revisit", row, None if row["status"] == 304 else _head(row, original["bytes"]), b"", refers)
            revisits += 1
        files.end()
    return WarcCounts(files.count, written, revisits)


def _rows(sql: duckdb.DuckDBPyConnection, query: str) -> Iterator[dict[str, Any]]:
    names = [name for name, *_ in sql.execute(query).description]
    while rows := sql.fetchmany(100):
        yield from (dict(zip(names, row, strict=True)) for row in rows)


def _head(row: dict[str, Any], length: int) -> _Head:
    """Return a row's status line and headers. HTTP/2 is written as HTTP/1.1, which is all that WARC readers know."""
    fields = []
    for name, values in (row["headers"] or {}).items():
        if name == "content-length" and values == str(length):
            continue
        label = f"x-crawler-{name}" if name in _WIRE_HEADERS or name == "content-length" else name
        fields += [(label.title(), _CONTROLS.sub(" ", value)) for value in values.split("\n") if _IS_TOKEN(name)]
    fields.append(("Content-Length", str(length)))
    protocol = "HTTP/1.0" if row["http_version"] == "1.0" else "HTTP/1.1"
    return _Head(f"{row['status']} {responses.get(row['status'], 'Unknown')}", fields, protocol)


def _record_id(fetch_id: str, url: str, at: datetime) -> str:
    """Return an ID that is the same in every export of the crawl, so that a revisit can refer to another export."""
    return f"<urn:uuid:{uuid.uuid5(uuid.NAMESPACE_URL, f'{url} {fetch_id} {_date(at)}')}>"


def _date(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}Z"
