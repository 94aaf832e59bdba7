"""Finds a page's character encoding, and converts the page to UTF-8.

The sources are tried in the order of the HTML Standard: a byte order mark, the header, a meta tag, and then a guess.
"""

import codecs
import re
from functools import cache, lru_cache
from typing import NamedTuple
from urllib.parse import quote_from_bytes

import webencodings
from chardetng_py.detector import EncodingDetector

from raycrawl.web.urls import host_of, tld_of

UTF8 = "utf-8"

_BOMS = ((b"\xef\xbb\xbf", UTF8), (b"\xff\xfe", "utf-16le"), (b"\xfe\xff", "utf-16be"))
_IN_HEADER = re.compile(r"""charset\s*=\s*["']?([\w:.-]+)""", re.IGNORECASE)
_ATTRIBUTE = rb"""[\s/]*+([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+)))?+"""
_ATTRIBUTES = re.compile(_ATTRIBUTE)
# Every branch consumes all that it scans, so a search of the whole page takes linear time.
_MARKUP = re.compile(
    rb"<!(?=--).*?(?:-->|\Z)|<(?P<name>/?[a-z][^\s/>]*+)(?P<rest>(?:" + _ATTRIBUTE + rb")*+)[\s/]*+(?P<end>>?)"
    rb"|<[!/?][^>]*+",
    re.DOTALL,
)
_IN_CONTENT = re.compile(rb"""charset\s*+=\s*+(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*))?""")
_IN_XML_DECLARATION = re.compile(rb"""\s*<\?xml\s[^>]{0,200}?encoding\s*=\s*["']([\w:.-]+)""")
# The standard looks at only 1,024 bytes first, but a browser starts again when its parser meets a later declaration.
_PRESCAN_BYTES = 64 * 1024
_GUESS_BYTES = 16 * 1024
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_NOT_ASCII_RUN = re.compile(r"[^\x00-\x7f]+")
_QUERY_SAFE = "!$%()*+,/:=?@[\\]^`{|}"
# These declarations are corrected, as the standard says. A page whose meta tag can be read as ASCII is not in UTF-16.
_WHEN_IN_PAGE = {"utf-16le": UTF8, "utf-16be": UTF8, "x-user-defined": "windows-1252"}
# Python's codecs with these names lack characters that the Encoding Standard has, so wider ones are used.
_WIDER = {"gbk": "gb18030", "euc-jp": "euc_jis_2004", "iso-2022-jp": "iso2022_jp_ext"}


class Decoded(NamedTuple):
    """A body in UTF-8, with the name of the encoding that it came in."""

    utf8: bytes  # It may still hold invalid bytes, which the HTML parser replaces.
    encoding: str


def decode(body: bytes, content_type: str = "", url: str | None = None, *, is_xml: bool = False) -> Decoded:
    """Converts a body to UTF-8. `content_type` is the whole header, and the top-level domain of `url` helps a guess.

    In XML, a meta tag counts only where XML's own rules give no encoding.
    """
    for bom, name in _BOMS:
        if body.startswith(bom):
            return _transcode(body[len(bom) :], name)
    stated = _from_header(content_type) or (_by_xml_rules(body) if is_xml else None)
    return _transcode(body, stated or declared_in(body) or _guess(body, url))


def decode_text(body: bytes, content_type: str, url: str) -> str:
    """Decodes a file that is no HTML. A meta tag in such a file is only a quotation, so it does not count."""
    bom, name = next(((bom, name) for bom, name in _BOMS if body.startswith(bom)), (b"", _from_header(content_type)))
    return _transcode(body[len(bom) :], name or _guess(body, url)).utf8.decode(errors="replace")


def with_query_encoded(reference: str, encoding: str) -> str:
    """The reference with its query percent-encoded in the page's encoding.

    A browser sends a link's path in UTF-8, but its query in the page's own encoding. The URL parser, Ada, knows only
    UTF-8.
    """
    path, mark, query = reference.partition("#")[0].partition("?")
    if encoding.startswith("utf-") or query.isascii():
        return reference

    def escape(run: re.Match[str]) -> str:
        octets = codec_of(encoding).encode(run[0], "xmlcharrefreplace")[0]
        return quote_from_bytes(octets, safe=_QUERY_SAFE)

    fragment = reference[len(path + mark + query) :]
    return path + mark + _NOT_ASCII_RUN.sub(escape, query) + fragment


def declared_in(body: bytes) -> str | None:
    """The encoding that the page itself declares, in a meta tag or else in an XML declaration."""
    name = _in_meta_cached(body[: body.find(b">", body.find(b"charset", 0, 1024), 1024) + 1])
    name = name or _in_meta(body[:_PRESCAN_BYTES])
    return _WHEN_IN_PAGE.get(name, name) if name else _in_xml_declaration(body)


def _in_xml_declaration(body: bytes) -> str | None:
    declaration = _IN_XML_DECLARATION.match(body[:_PRESCAN_BYTES].lower())
    name = encoding_named(declaration[1].decode()) if declaration else None
    return name and _WHEN_IN_PAGE.get(name, name)


def _by_xml_rules(body: bytes) -> str | None:
    """The encoding in the XML declaration, or else UTF-8 if the body is valid in that."""
    if name := _in_xml_declaration(body):
        return name
    try:
        codecs.getincrementaldecoder(UTF8)().decode(body)
    except UnicodeDecodeError:
        return None
    return None if b"\0" in body[:4] or b"\x1b$B" in body else UTF8  # UTF-16 and ISO-2022-JP can pass for UTF-8.


def _in_meta(start: bytes) -> str | None:
    head = start.lower()
    last_mention = head.rfind(b"charset")
    for tag in _MARKUP.finditer(head):
        if tag.start() > last_mention:
            break
        if tag["name"] == b"meta" and tag["end"] and (name := _from_meta(tag["rest"])):
            return name
    return None


_in_meta_cached = lru_cache(maxsize=4096)(_in_meta)  # Most pages of a site begin with the same bytes.


def _from_meta(markup: bytes) -> str | None:
    attributes = {name: b"".join(value) for name, *value in reversed(_ATTRIBUTES.findall(markup))}
    label = attributes.get(b"charset")
    if label is None and attributes.get(b"http-equiv") == b"content-type":
        match = _IN_CONTENT.search(attributes.get(b"content", b""))
        label = match and (match[1] or match[2] or match[3])
    return encoding_named(label.decode("latin-1")) if label else None


def _from_header(content_type: str) -> str | None:
    labels = _IN_HEADER.findall(content_type)
    return encoding_named(labels[-1]) if labels else None


def encoding_named(label: str) -> str | None:
    """The Encoding Standard's name for a label, or None if the label is of no use."""
    encoding = webencodings.lookup(label)
    # For safety, a browser shows nothing of a page in a "replacement" encoding. Ignoring the label keeps its links.
    return str(encoding.name) if encoding and encoding.name != "replacement" else None


def _guess(body: bytes, url: str | None) -> str:
    if body[:1] == b"<" and body[1:4:2] == b"\0\0":
        return "utf-16le"
    if body[:2] == b"\0<" and body[2:3] == b"\0":
        return "utf-16be"
    first = _NOT_ASCII.search(body) if not body.isascii() else None
    if first is None:
        return "iso-2022-jp" if b"\x1b$B" in body else UTF8
    text = codecs.getincrementaldecoder(UTF8)("replace").decode(body)  # A cut last character is no fault.
    faults = text.count("\N{REPLACEMENT CHARACTER}")
    if 5 * faults < len(text) - len(text.encode("ascii", "ignore")):
        return UTF8  # Text in an older encoding is hardly ever mostly valid as UTF-8.
    detector = EncodingDetector()
    start = max(first.start() - 100, 0)
    tld = url and tld_of(host_of(url))
    detector.feed(body[start : start + _GUESS_BYTES], last=False)
    guess = detector.guess(tld=tld.encode() if tld else None, allow_utf8=False)
    return encoding_named(guess) or encoding_named(guess.replace("cp", "windows-")) or "windows-1252"


def _transcode(body: bytes, name: str) -> Decoded:
    if name == UTF8:
        return Decoded(body, name)
    return Decoded(codec_of(name).decode(body, "replace")[0].encode(errors="replace"), name)


@cache
def codec_of(name: str) -> codecs.CodecInfo:
    codec: codecs.CodecInfo = codecs.lookup(_WIDER[name]) if name in _WIDER else webencodings.lookup(name).codec_info
    return codec
