"""Reads sitemaps: XML sitemaps and their indexes, plain text, RSS and Atom, gzipped or not.

The XML parser, Expat, is given the text from the root element on. So it never sees a DTD, and has no entity to expand
or fetch. It builds no tree. After an error it starts again at the next entry, so one stray character costs one URL.
"""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from xml.parsers import expat

from raycrawl.records.links import SitemapEntry
from raycrawl.records.requests import Request
from raycrawl.web import charsets
from raycrawl.web.http.codings import GZIP_MAGIC, decompress
from raycrawl.web.link_limit import LinkLimit, Resolve
from raycrawl.web.media_types import SNIFFED_BYTES, after_prolog
from raycrawl.web.urls import host_of, normalise, origin_of, site_of

MAX_BYTES = 50 * 2**20
MAX_ENTRIES = 50_000

_MAX_ELEMENTS = 1_500_000
_MAX_NESTING = 100
_MAX_RESTARTS = 1000
_MAX_FIELD = 8192
_MAX_PROLOG = 2**16
_FREQUENCIES = {"always", "hourly", "daily", "weekly", "monthly", "yearly", "never"}
_DATES = ("lastmod", "updated", "pubdate", "date", "modified", "published")
_ENTRY_OF_ROOT = {"urlset": "url", "sitemapindex": "sitemap", "rss": "item", "rdf": "item", "feed": "entry"}

_ROOT = re.compile(rb"<(?:[\w.-]{1,30}:)?(%b)[\s>/]" % "|".join(_ENTRY_OF_ROOT).encode(), re.IGNORECASE)
_DOCTYPE = re.compile(rb"<!doctype\s+(?:[\w.-]+:)?(?:%b)\b" % "|".join(_ENTRY_OF_ROOT).encode(), re.IGNORECASE)
_URL_LINE = re.compile(rb"(?<![^\r\n])[ \t]*+(https?://[^\r\n]++)", re.IGNORECASE)
_CONTROLS = bytes(set(range(32)) - set(b"\t\r\n"))
_REFERENCES = (b"amp;", b"lt;", b"gt;", b"quot;", b"apos;", b"#")
# This byte replaces a stray ampersand while Expat reads. Unlike `&amp;`, it means the same inside and outside CDATA.
_STAND_IN_BYTE = b"\x7f"
_STAND_IN = _STAND_IN_BYTE.decode()


class Listing(NamedTuple):
    """The entries of one sitemap, each URL once."""

    entries: list[SitemapEntry]
    is_cut: bool = False  # A limit was reached, so some entries are missing.


class NotASitemap(Exception):
    """The body is in none of the formats of a sitemap."""


def looks_like_sitemap(start: bytes) -> bool:
    """Whether the first bytes of a body are those of a sitemap. Raises BadCompression for damaged gzip."""
    if start.startswith(GZIP_MAGIC):
        start = decompress(start, "gzip", SNIFFED_BYTES, whole=False)
    start = after_prolog(start)
    return bool(_ROOT.match(start) or _DOCTYPE.match(start) or _URL_LINE.match(start))


def read_sitemap(url: str, body: bytes, speaks_for: str) -> Listing:
    """Reads the sitemap at `url`. Raises NotASitemap or BadCompression.

    `speaks_for` is the origin that `owner_of` gives. It decides, with `url`, which entries are foreign.
    """
    if body.startswith(GZIP_MAGIC):
        body = decompress(body, "gzip", MAX_BYTES, whole=False)
    is_cut = len(body) > MAX_BYTES
    text = charsets.decode(body[:MAX_BYTES]).utf8
    entries = _Entries(url, speaks_for, LinkLimit(len(text)))
    start = after_prolog(text)
    try:
        if not start.startswith(b"<") and (_URL_LINE.search(start) or not start):
            _read_lines(text, entries, is_cut=is_cut)
        elif root := _ROOT.search(text, 0, _MAX_PROLOG):
            _read_xml(text, root, entries)
        else:
            raise NotASitemap
    except _Full:
        is_cut = True
    return Listing(list(entries.by_url.values()), is_cut or entries.link_limit.has_refused)


def owner_of(sitemap: Request) -> str:
    """The origin whose robots.txt led to a sitemap, or the sitemap's own origin if it is a seed."""
    return sitemap.via if sitemap.depth and sitemap.via else origin_of(sitemap.url)


def is_foreign(url: str, sitemap: str, speaks_for: str) -> bool:
    """Whether a listed URL is on neither the sitemap's own site nor that of the origin `speaks_for`."""
    return site_of(host_of(url)) not in (site_of(host_of(sitemap)), site_of(host_of(speaks_for + "/")))


class _Full(Exception):
    """One of the limits on a sitemap has been reached. The entries read so far are kept."""


class _Entries:
    """Collects the entries of one sitemap, and raises `_Full` when there are too many."""

    def __init__(self, sitemap: str, speaks_for: str, link_limit: LinkLimit) -> None:
        self._sitemap, self._speaks_for = sitemap, speaks_for
        self.link_limit = link_limit
        self.resolve = link_limit.resolver(sitemap)
        self._count = 0
        self.by_url: dict[str, SitemapEntry] = {}

    def add(self, url: str | None, fields: dict[str, str], *, is_sitemap: bool = False) -> None:
        self._count += 1
        if self._count > MAX_ENTRIES:
            raise _Full
        if url is None or url in self.by_url:
            return
        frequency = fields.get("changefreq", "").lower()
        self.by_url[url] = SitemapEntry(
            url,
            is_sitemap,
            is_foreign(url, self._sitemap, self._speaks_for),
            next((_date(fields[name]) for name in _DATES if name in fields), None),
            frequency if frequency in _FREQUENCIES else None,
            _priority(fields["priority"]) if "priority" in fields else None,
        )


def _read_lines(text: bytes, entries: _Entries, *, is_cut: bool) -> None:
    for line in _URL_LINE.finditer(text):
        if not (is_cut and line.end() == len(text)):
            entries.add(_url(line[1][: 4 * _MAX_FIELD].decode(errors="replace").strip(), normalise), {})


def _url(reference: str, resolve: Resolve) -> str | None:
    return resolve(reference) if 0 < len(reference) < _MAX_FIELD else None


def _read_xml(text: bytes, root: re.Match[bytes], entries: _Entries) -> None:
    entry_name = _ENTRY_OF_ROOT[root[1].decode().lower()]
    handler = _Handler(entry_name, entries, has_entities=b"<!ENTITY" in text[: root.start()])
    xml = text[root.start() :].translate(None, _CONTROLS + _STAND_IN_BYTE)
    xml = xml.replace(b"&", _STAND_IN_BYTE)
    for reference in _REFERENCES:
        xml = xml.replace(_STAND_IN_BYTE + reference, b"&" + reference)
    next_entry = re.compile(rb"<(?:[\w.-]{1,30}:)?%b[\s>]" % entry_name.encode(), re.IGNORECASE)
    position, opening = 0, b""
    for _ in range(_MAX_RESTARTS):
        parser = handler.new_parser()
        try:
            parser.Parse(opening)
            parser.Parse(memoryview(xml)[position:], True)
            return
        except expat.ExpatError:
            entry = next_entry.search(xml, position + max(parser.ErrorByteIndex - len(opening), 1))
        if entry is None:
            return
        position, opening = entry.start(), b"<entries>"
    raise _Full


class _Handler:
    """Receives Expat's events, and collects the text of each entry's own children.

    Prefixes and namespaces are ignored, because many sites get them wrong.
    """

    def __init__(self, entry_name: str, entries: _Entries, *, has_entities: bool) -> None:
        self._entry_name, self._entries, self._has_entities = entry_name, entries, has_entities
        self._elements = self._depth = self._entry_depth = 0
        # For each open element, this has the resolver for its base, which `xml:base` may change.
        self._bases = [entries.resolve]
        self._fields: dict[str, str] = {}
        self._field_bases: dict[str, Resolve] = {}
        self._text = ""

    def new_parser(self) -> expat.XMLParserType:
        # Reading starts again among the entries, so the base of their parent still holds.
        self._bases = [self._bases[self._entry_depth - 1 if self._entry_depth else -1]]
        self._depth = self._entry_depth = 0
        parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        return parser

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self._elements += 1
        if self._elements > _MAX_ELEMENTS or self._depth > _MAX_NESTING:
            raise _Full
        self._text = ""
        self._bases.append(self._base(attributes["xml:base"]) if "xml:base" in attributes else self._bases[-1])
        name = name.rpartition(":")[2].lower()
        if not self._entry_depth and name == self._entry_name:
            self._entry_depth, self._fields = self._depth, {}
        elif name == "link" and self._is_in_field() and attributes.get("rel", "alternate") == "alternate":
            self._keep("href", attributes.get("href", "").strip())

    def _base(self, reference: str) -> Resolve:
        base = self._bases[-1](reference.replace(_STAND_IN, "&"))
        link_limit = self._entries.link_limit
        return link_limit.resolver(base) if base and link_limit.spend(len(base)) else normalise

    def _keep(self, field: str, value: str) -> None:
        if value and field not in self._fields:
            self._fields[field], self._field_bases[field] = value, self._bases[-1]

    def _characters(self, text: str) -> None:
        if len(self._text) < 2 * _MAX_FIELD:
            self._text += text

    def _end(self, name: str) -> None:
        text = self._text.strip()
        if self._is_in_field():
            self._keep(name.rpartition(":")[2].lower(), text)
        elif self._depth == self._entry_depth:
            self._entry_depth = 0
            self._add_entry(text)
        self._depth -= 1
        self._bases.pop()
        self._text = ""

    def _add_entry(self, own_text: str) -> None:
        """Adds the entry that has just ended.

        A feed's link may be any relative reference. In other fields, `a.test/page` or `17` is more likely a mistake or
        an id, so there only an absolute URL or path counts.
        """
        field = next((name for name in ("loc", "link", "href", "guid") if name in self._fields), None)
        location, resolve = (self._fields[field], self._field_bases[field]) if field else (own_text, self._bases[-1])
        if field not in ("link", "href") and not location.startswith("/"):
            resolve = normalise
        if not (self._has_entities and _STAND_IN in location):
            url = _url(location.replace(_STAND_IN, "&"), resolve)
            self._entries.add(url, self._fields, is_sitemap=self._entry_name == "sitemap")

    def _is_in_field(self) -> bool:
        return self._entry_depth > 0 and self._depth == self._entry_depth + 1


def _date(text: str) -> datetime | None:
    text += {4: "-01-01", 7: "-01"}.get(len(text), "")  # A W3C date may end after the year or the month.
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        try:
            date = parse(text[:100])
            return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            continue
    return None


def _priority(text: str) -> float | None:
    try:
        priority = float(text.replace(",", "."))
    except ValueError:
        return None
    return priority if 0 <= priority <= 1 else None
