"""A page's character encoding: the byte order mark, then the header, then a meta tag, then a guess."""

import re

import webencodings

_BOMS = ((b"\xef\xbb\xbf", "utf-8"), (b"\xff\xfe", "utf-16le"), (b"\xfe\xff", "utf-16be"))
_IN_HEADER = re.compile(r"""charset\s*=\s*["']?([\w:.-]+)""", re.IGNORECASE)
_IN_PAGE = re.compile(
    rb"""<!--.*?(?:-->|\Z)|<(?:meta[\s/][^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?\s*([\w:.-]+)""",
    re.IGNORECASE | re.DOTALL,
)
_PRESCAN_BYTES = 8192


def to_utf8(body: bytes, content_type: str) -> bytes:
    """The page in UTF-8. Bytes that are invalid there are left for the HTML parser to replace."""
    for bom, name in _BOMS:
        if body.startswith(bom):
            return _transcode(body[len(bom) :], name)
    return _transcode(body, _from_header(content_type) or _from_page(body) or _guess(body))


def _transcode(body: bytes, name: str) -> bytes:
    if name == "utf-8":
        return body
    text: str = webencodings.lookup(name).codec_info.decode(body, "replace")[0]
    return text.encode(errors="replace")


def _known(label: str) -> str | None:
    encoding = webencodings.lookup(label)
    return str(encoding.name) if encoding else None


def _from_header(content_type: str) -> str | None:
    match = _IN_HEADER.search(content_type)
    return _known(match[1]) if match else None


def _from_page(body: bytes) -> str | None:
    for match in _IN_PAGE.finditer(body, 0, _PRESCAN_BYTES):
        if match[1] and (name := _known(match[1].decode())):
            return "utf-8" if name.startswith("utf-16") else name  # it was just read as ASCII, so it is not UTF-16
    return None


def _guess(body: bytes) -> str:
    try:
        body.decode()
    except UnicodeDecodeError as error:
        return "utf-8" if error.reason == "unexpected end of data" else "windows-1252"
    return "utf-8"
