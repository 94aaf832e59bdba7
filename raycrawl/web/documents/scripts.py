"""Judges what a page's scripts could do to it, from their elements alone. No script is fetched or run."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from raycrawl.web.documents.trackers import is_tracker
from raycrawl.web.html.markup import Element
from raycrawl.web.urls import host_of

_IS_EXECUTABLE_TYPE = re.compile(
    r"|module|(?:text|application)/(?:x-)?(?:java|ecma|j|live)script[\d.]*(?:;.*)?"
).fullmatch
# These handlers run with no action by a user.
_LOAD_HANDLERS = re.compile(rb"""on(?:load|pageshow|error)\s*+=\s*+("[^"]*+|'[^']*+|[^\s>]*+)""").findall
_IS_OWN_TRACKER = re.compile(r"/(?:matomo|piwik|gtag|gtm|analytics|ga)\.js(?:\?|$)").search
_HOSTS = re.compile(r"//([\w.-]+)").findall
_CALLS_TRACKER = re.compile(
    r"\b(?:gtag|ga|fbq|ym)\(|\b(?:dataLayer|_gaq|_gat|_paq|_hmt|adsbygoogle|sc_project)\b"
).search
_LONGEST_SNIPPET = 2000
_SETS_CONTENT = re.compile(
    r"innerHTML|innerText|textContent|insertAdjacent|\bfetch\(|XMLHttpRequest|\bimport\b|\.(?:html|text|mount|render)\("
    r"|location(?:\.href|\.hash)?\s*=(?!=)|location\.(?:replace|assign)"
).search
# A script that only declares data has no call, no template and no import.
_ACTS = re.compile(r"[\w$\])]\s*+[(`]|\bimport\b|\blocation\b|\bdocument\b").search
_DATA_LITERAL = re.compile(r"(?:\A|=)\s*+[\[{]\s*+[^\s\]}]").search
_STRINGS = re.compile(r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|JSON\.parse""")


class Scripts(Enum):
    """The most that a page's scripts could do."""

    NONE = auto()  # Nothing would run, or only trackers would.
    DATA = auto()  # They only declare values.
    CODE = auto()  # They could change the page.


def scripts_of(url: str, elements: Sequence[Element], html: bytes) -> Scripts:
    """Judges the `script` elements of the page at `url`, and the handlers such as `onload` in `html`."""
    inline = []
    for _, attributes, code in elements:
        if not _IS_EXECUTABLE_TYPE((attributes.get("type") or "").strip().lower()):
            continue
        if source := attributes.get("src"):
            if not (_IS_OWN_TRACKER(source) or _names_tracker(source.partition("?")[0], url)):
                return Scripts.CODE
        elif code.strip() and not _is_tracker_snippet(code, url):
            inline.append(code)
    if any(_ACTS(_STRINGS.sub("0", code)) for code in inline) or any(_LOAD_HANDLERS(html.lower())):
        return Scripts.CODE
    return Scripts.DATA if inline else Scripts.NONE


def holds_data(elements: Sequence[Element]) -> bool:
    """Whether any of the `script` elements is a JSON value, or assigns an object or an array that is not empty."""
    return any(_DATA_LITERAL(code) for _, _, code in elements)


def _is_tracker_snippet(code: str, url: str) -> bool:
    if len(code) > _LONGEST_SNIPPET or _SETS_CONTENT(code):
        return False
    return bool(_CALLS_TRACKER(code)) or _names_tracker(code, url)


def _names_tracker(text: str, url: str) -> bool:
    return any(is_tracker(host.lower(), host_of(url)) for host in _HOSTS(text[:_LONGEST_SNIPPET]))
