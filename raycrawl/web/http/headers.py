"""Parses response headers, and reads the values of those that a crawl needs.

Headers are kept in a dictionary by lower-case name. The values of a repeated header are joined by newlines.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC
from email.utils import parsedate_to_datetime
from urllib.parse import quote_from_bytes

from raycrawl.web.robots import TOKEN

TEMPORARY_REDIRECTS = (302, 303, 307)
PERMANENT_REDIRECTS = (301, 308)
REDIRECTS = (*PERMANENT_REDIRECTS, *TEMPORARY_REDIRECTS)

_MAX_RETRY_AFTER = 365 * 86400.0
_SPACES = " \t\r\n"  # Plain `str.strip` would also take the bytes 0x85 and 0xA0 from the end of a cookie.
_DIRECTIVES = {"all", "none", "index", "noindex", "follow", "nofollow", "noarchive", "nosnippet", "unavailable_after"}
# A directive such as `max-snippet` is skipped together with its value, which may be `none`. A colon marks the name of
# an agent, unless a digit follows it, as in a time of day.
_ROBOTS_WORDS = re.compile(
    r"max-[\w-]++[\s:=]*+(?:-?\d++|none|standard|large)?|(?P<word>[^\s,;:]++)(?P<colon>\s*+:(?!\d))?"
).finditer
_REFRESH = re.compile(
    r"""\s*+[\d.]++(?:\s*+[;,]|\s)\s*+(?:url\s*+=\s*+)?(?:"([^"]*)|'([^']*)|(.+))""", re.IGNORECASE | re.DOTALL
)
_LINK = re.compile(r"""<([^<>]*+)>((?:[^<"\n]++|"(?:[^"\\\n]++|\\.)*+"?)*+)""")
_LINK_PARAMETER = re.compile(r""";\s*+([\w*-]++)\s*+(?:=\s*+(?:"((?:[^"\\]++|\\.)*+)"?|([^\s;,]*+)))?""")
_MEDIA_TYPE = re.compile(r"[^\s;,\"']+")


def decode_field(raw: bytes, name: str = "") -> str:
    """Decodes a header's name or value as UTF-8, or else in a way that loses no byte."""
    name = name.strip().lower()
    if name == "set-cookie":
        return raw.decode("latin-1")  # A character stands for each byte, so that the same bytes can be sent back.
    try:
        return raw.decode()
    except UnicodeDecodeError:
        # A Location is percent-encoded, so that the server gets exactly its own bytes back.
        return quote_from_bytes(raw, bytes(range(128))) if name == "location" else raw.decode("latin-1")


def fields_of(head: bytes) -> dict[str, str]:
    """The fields in the lines after a status line. Folded lines are joined, and a line that is no field is skipped."""
    if b"\n " in head or b"\n\t" in head:
        head = re.sub(rb"\n[ \t]+", b" ", head)
    if head.isascii():
        return merge(line.split(":", 1) for line in head.decode().split("\n") if ":" in line)
    fields = (line.split(b":", 1) for line in head.split(b"\n") if b":" in line)
    return merge((label := decode_field(name), decode_field(value, label)) for name, value in fields)


def merge(fields: Iterable[Sequence[str]]) -> dict[str, str]:
    """The fields by lower-case name. Repeats are joined by a newline, since a comma has a meaning in some values."""
    headers: dict[str, str] = {}
    for name, value in fields:
        name, value = name.strip().lower(), value.strip(_SPACES)
        headers[name] = f"{headers[name]}\n{value}" if name in headers else value
    return headers


def first_value(headers: Mapping[str, str], name: str) -> str:
    """The value of the first field with this name, or an empty string if there is none."""
    return headers.get(name, "").partition("\n")[0]


def media_type(headers: dict[str, str]) -> str | None:
    """The media type in the last Content-Type header, in lower case and without its parameters."""
    match = _MEDIA_TYPE.search(headers.get("content-type", "").rpartition("\n")[2].partition(";")[0])
    return match[0].lower() if match else None


def codings_of(headers: dict[str, str]) -> str:
    """The body's codings, in the order in which they were applied. The transport undoes only `chunked`."""
    return f"{headers.get('content-encoding', '')} {headers.get('transfer-encoding', '')}"


def refresh_target(value: str) -> str | None:
    """The reference in a Refresh header, or in the meta tag that stands for one."""
    match = _REFRESH.match(value)
    return (match[1] or match[2] or match[3]) if match else None


def link_fields(value: str) -> Iterator[tuple[str, dict[str, str]]]:
    """The reference and the parameters of each link in a Link header. Links about another page are left out."""
    for reference, rest in _LINK.findall(value):
        parameters = {name.lower(): quoted or bare for name, quoted, bare in reversed(_LINK_PARAMETER.findall(rest))}
        if not parameters.get("anchor", "").partition("#")[0]:
            yield reference, parameters


def canonical_link(value: str) -> str | None:
    """The reference that a Link header gives as the canonical URL."""
    return next((link for link, said in link_fields(value) if "canonical" in said.get("rel", "").lower().split()), None)


def retry_after(headers: dict[str, str], now: float) -> float | None:
    """Seconds to wait (RFC 9110 §10.2.3). A date is read against the server's own clock where it sends one."""
    value = first_value(headers, "retry-after")
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return min(float(value), _MAX_RETRY_AFTER)
    until = unix_time(value)
    if until is None:
        return None
    return min(max(until - (unix_time(headers.get("date", "")) or now), 0.0), _MAX_RETRY_AFTER)


def unix_time(value: str) -> float | None:
    """The Unix time of an HTTP date, or None if it cannot be read."""
    try:
        date = parsedate_to_datetime(value)
        return (date if date.tzinfo else date.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def robots_directives(value: str) -> set[str]:
    """The directives in X-Robots-Tag or a robots meta tag that apply to this crawler, so not `otherbot: noindex`.

    Commas, semicolons and spaces all separate directives. An agent's name holds until the next name or the line's end.
    """
    found: set[str] = set()
    for line in value.lower().split("\n"):
        ours = True
        for match in _ROBOTS_WORDS(line):
            word = match["word"]
            if match["colon"] and word not in _DIRECTIVES:
                ours = word in (TOKEN, "*")
            elif word and ours:
                found.add(word)
    return found | {"noindex", "nofollow"} if "none" in found else found
