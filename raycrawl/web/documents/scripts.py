"""Judges what a page's scripts could do to it, from their elements alone. No script is fetched or run."""

import re
from collections.abc import Sequence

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
    r"innerHTML|innerText|textContent|insertAdjacent|createTextNode|\bfetch\(|XMLHttpRequest|\bimport\b"
    r"|\.(?:html|text|mount|render|append|prepend|replaceChildren)\("
    r"|location(?:\.href|\.hash)?\s*=(?!=)|location\.(?:replace|assign)"
).search
# A script that only declares data has no call, no template and no import, and sets properties only on `window`.
_ACTS = re.compile(r"[\w$\])]\s*+[(`]|\b(?:import|location|document)\b|(?:(?<!window)\.\w++|\])\s*+\+?=(?!=)").search
_DATA_LITERAL = re.compile(r"(?:\A|=)\s*+[\[{]\s*+[^\s\]}]").search
# These are strings, block comments and the calls that change nothing.
_INERT = re.compile(
    r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|/\*(?:[^*\n]++|\*(?!/))*+|JSON\.parse\(|console\.\w++\("""
)


def may_change_page(url: str, elements: Sequence[Element], html: bytes) -> bool:
    """Judges the `script` elements of the page at `url`, and the handlers such as `onload` in `html`.

    Trackers do not count, and nor do scripts that only declare values or write to the console.
    """
    inline = []
    for _, attributes, code in elements:
        if not _IS_EXECUTABLE_TYPE((attributes.get("type") or "").strip().lower()):
            continue
        if source := attributes.get("src"):
            if not (_IS_OWN_TRACKER(source) or _names_tracker(source.partition("?")[0], url)):
                return True
        elif code.strip() and not _is_tracker_snippet(code, url):
            inline.append(code)
    return any(_ACTS(_INERT.sub(";", code)) for code in inline) or any(_LOAD_HANDLERS(html.lower()))


def sets_content(elements: Sequence[Element]) -> bool:
    """Whether the code within any of the `script` elements is seen to fetch something or to write into the page."""
    return any(_SETS_CONTENT(code) for _, _, code in elements)


def holds_data(elements: Sequence[Element]) -> bool:
    """Whether any of the `script` elements is a JSON value, or assigns an object or an array that is not empty."""
    return any(_DATA_LITERAL(code) for _, _, code in elements)


def _is_tracker_snippet(code: str, url: str) -> bool:
    if len(code) > _LONGEST_SNIPPET or _SETS_CONTENT(code):
        return False
    return bool(_CALLS_TRACKER(code)) or _names_tracker(code, url)


def _names_tracker(text: str, url: str) -> bool:
    return any(is_tracker(host.lower(), host_of(url)) for host in _HOSTS(text[:_LONGEST_SNIPPET]))
