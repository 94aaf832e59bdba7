"""Judges a body's media type from its first bytes, since its label may be wrong.

The label is the media type in the Content-Type header.
"""

import re

SNIFFED_BYTES = 2048
HTML = "text/html"
HTML_TYPES = (HTML, "application/xhtml+xml")
PDF, PLAIN_TEXT, MARKDOWN = DOCUMENT_TYPES = ("application/pdf", "text/plain", "text/markdown")
# Each of these labels is another name for a type of document.
ALIASES = {"application/x-pdf": PDF, "application/acrobat": PDF, "text/x-markdown": MARKDOWN}

# Servers send these labels when they do not know what a file is.
_VAGUE_TYPES = {
    *(None, "text/plain", "application/octet-stream", "application/unknown", "unknown/unknown", "*/*"),
    *("binary/octet-stream", "application/download", "application/x-download", "application/force-download"),
}
_IS_PDF = re.compile(rb"(?:\xef\xbb\xbf|\s){0,1000}%PDF-").match  # A script may print blank lines before the file.
_ENDING = re.compile(r"[^/]*+//[^/]*+/[^?#]*\.(md|markdown|txt)(?:[?#]|\Z)", re.IGNORECASE).match
_PROLOG = re.compile(rb"(?:\xef\xbb\xbf|\s|<\?[^>]*+>|<!--.*?-->)*+", re.DOTALL)
_DOCUMENT = re.compile(rb"<(?:!doctype\s+html|html[\s>])", re.IGNORECASE)
_FRAGMENT = re.compile(
    rb"<(?:head|body|title|meta|base|script|style|iframe|frameset|div|table|font|h[1-6]|ul|p|a|b|br)[\s/>]",
    re.IGNORECASE,
)
_SIGNATURES = {
    b"\x89PNG\r\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"PK\x03\x04": "application/zip",
    b"\x1f\x8b\x08": "application/gzip",
}
_ANY_SIGNATURE = tuple(_SIGNATURES)
JSON_LINES_TYPES = ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines")
_JSON_TYPES = ("application/json", "text/json", "application/x-json", "text/x-json", *JSON_LINES_TYPES)
_SCRIPT_TYPES = ("text/javascript", "application/javascript", "application/x-javascript")
# This is the start of an object or a list. It is strict enough to pass over text such as `[1] Notes` or `{{ title }}`.
_JSON_START = re.compile(
    rb"""(?:\)\]\}',?\s*+)?(?:\[\s*+)*+(?:\{\s*+(?:"(?:\\.|[^"\\])*+"\s*+:|\}\s*+(?:[,\]]|\Z)))"""
    rb"""|(?:\[\s*+)++(?:(?:"(?:\\.|[^"\\])*+"|-?\d[\d.]*+|null|true|false)\s*+(?:,|\]\s*+(?:[,\]]|\Z))|\]\s*+\Z)"""
)


def is_vague(label: str | None) -> bool:
    """Whether the label says nothing definite about the body."""
    return label in _VAGUE_TYPES or "/" not in (label or "")


def true_type(label: str | None, body: bytes, url: str = "") -> str | None:
    """The label, unless the body shows that it is wrong.

    A vague label or one of HTML gives way to the signature of a binary file, and a vague one also to a fragment of
    HTML. Any other label gives way only to a PDF, or to a whole HTML document. Text and Markdown have no signature, so
    under a vague label they are known by the ending of `url`. Markdown often begins with a fragment of HTML.
    """
    if _IS_PDF(body):
        return PDF
    if label in HTML_TYPES or is_vague(label):
        if body.startswith(_ANY_SIGNATURE):
            return next(name for signature, name in _SIGNATURES.items() if body.startswith(signature))
        if label in HTML_TYPES:
            return label
    start = after_prolog(body)
    if _DOCUMENT.match(start):
        return HTML
    if not is_vague(label):
        return label and ALIASES.get(label, label)
    ending = _ENDING(url)
    if ending and ending[1].lower() != "txt":
        return MARKDOWN
    if _FRAGMENT.match(start):
        return HTML
    return PLAIN_TEXT if ending else label


def is_json(label: str | None, body: bytes) -> bool:
    """Whether the body is JSON, by its label, or by its start if it has a label that careless APIs send."""
    if label in _JSON_TYPES or (label or "").endswith("+json"):
        return true_type(label, body) == label
    may_be_wrong = is_vague(label) or label in HTML_TYPES or label in _SCRIPT_TYPES
    return may_be_wrong and bool(_JSON_START.match(after_prolog(body)))


def looks_like_html(body: bytes) -> bool:
    return true_type(None, body) == HTML


def after_prolog(body: bytes) -> bytes:
    """The start of a body from its first tag or text on, without a byte order mark, an XML declaration or comments."""
    start = body[:SNIFFED_BYTES]
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        start = start.decode("utf-16", "replace").encode()
    return _PROLOG.sub(b"", start, count=1)
