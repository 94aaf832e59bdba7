"""What a body is, judged from its first bytes, for when its label may be wrong."""

import re

SNIFFED_BYTES = 2048
HTML = "text/html"
HTML_TYPES = (HTML, "application/xhtml+xml")

# What servers send when they do not know.
_VAGUE_TYPES = {None, "text/plain", "application/octet-stream", "application/unknown", "unknown/unknown", "*/*"}
_PROLOG = re.compile(rb"(?:\xef\xbb\xbf|\s|<\?[^>]*+>|<!--.*?-->)*+", re.DOTALL)
_DOCUMENT = re.compile(rb"<(?:!doctype\s+html|html[\s>])", re.IGNORECASE)
_FRAGMENT = re.compile(
    rb"<(?:head|body|title|meta|base|script|style|iframe|frameset|div|table|font|h[1-6]|ul|p|a|b|br)[\s/>]",
    re.IGNORECASE,
)
_SIGNATURES = {
    b"%PDF-": "application/pdf",
    b"\x89PNG\r\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"PK\x03\x04": "application/zip",
    b"\x1f\x8b\x08": "application/gzip",
}
_ANY_SIGNATURE = tuple(_SIGNATURES)


def is_vague(label: str | None) -> bool:
    return label in _VAGUE_TYPES or "/" not in (label or "")


def true_type(label: str | None, body: bytes) -> str | None:
    """The label, unless the body shows better. A definite label yields only to a whole HTML document."""
    if label in HTML_TYPES or is_vague(label):
        if body.startswith(_ANY_SIGNATURE):
            return next(name for signature, name in _SIGNATURES.items() if body.startswith(signature))
        if label in HTML_TYPES:
            return label
    start = after_prolog(body)
    return HTML if _DOCUMENT.match(start) or (is_vague(label) and _FRAGMENT.match(start)) else label


def looks_like_html(body: bytes) -> bool:
    return true_type(None, body) == HTML


def after_prolog(body: bytes) -> bytes:
    """The start of a body, from its first tag or text."""
    start = body[:SNIFFED_BYTES]
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        start = start.decode("utf-16", "replace").encode()
    return _PROLOG.sub(b"", start, count=1)
