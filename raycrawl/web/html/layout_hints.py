"""Quick tests that show most pages to have content in their main area, which spares them layout.py.

They take tens of microseconds, where reading a whole layout takes milliseconds. A false result shows nothing. The
terms are those of layout.py.
"""

import re

from raycrawl.web.html.layout import MOUNT_ID, is_placeholder, may_be_filled

_OPENING = 24_000  # A page's opening is at most this many bytes from its first main heading on.
# The opening ends at the footer, at a notice, or at a mount point, which may be empty.
_END_OF_OPENING = re.compile(
    rb"""<(?:footer|dialog|noscript>[^<]|[a-z]++-(?:root|app)"""
    rb"""|(?:main|div[^<>]{0,200}? id=["']?%s["' ]?)[^<>]*+>\s*+</"""
    rb"""|(?:div|section) [^<>]{0,200}?(?:["' ]footer["' ]|cookie|consent))""" % MOUNT_ID.encode()
).search
_IS_EMPTY_MAIN = re.compile(rb"<main[^<>]*+>(?:\s*+</?div[^<>]*+>){0,8}+\s*+</main").match
_EMPTY_MOUNT = re.compile(rb"""<(?:main|div id=["']?%s["']?)(?: [^<>]*+)?>[^<]{0,40}+</""" % MOUNT_ID.encode()).search
_PARAGRAPHS = re.compile(rb"<p(?: [^<>]*+)?>((?:[^<]++|</?(?:a|b|i|em|strong|span|code|br)\b[^<>]*+>)*+)").finditer
_TAGS = re.compile(rb"<[^<>]*+>")
# This finds a container that a script could address, and that holds only a few tags and at most one short text.
_BARE_CONTAINERS = re.compile(
    rb"<(?=main|tbody|article|[a-z]++-|(?:div|section|[uod]l|table|pre)\s[^<>]*?"
    rb"(?:id=|role=|data-|ng-|ui-|v-|hx-|load|spinner|skeleton))([a-z-]++)([^<>]*+)>"
    rb"(?:\s*+<(?!/\1)[^<>]*+>){0,12}+\s*+([^<]{0,120}+)(?:\s*+<(?!/\1)[^<>]*+>){0,6}+\s*+</\1"
).finditer
_LONGEST_SEARCHED = 200_000


def opens_with_prose(html: bytes, length: int) -> bool:
    """Whether paragraphs with this many bytes of text follow the page's main heading."""
    if (start := html.find(b"<h1")) < 0:
        return False
    found = 0
    for paragraph in _PARAGRAPHS(html, start, start + _OPENING):
        found += len(b" ".join(_TAGS.sub(b"", paragraph[1]).split()))
        if found >= length:
            # The heading may belong to a header or a notice, so an empty `main` anywhere overrules it.
            return not (_END_OF_OPENING(html, start, paragraph.end()) or has_empty_main(html))
    return False


def has_empty_main(html: bytes) -> bool:
    return _IS_EMPTY_MAIN(html, html.find(b"<main")) is not None


def has_empty_mount(html: bytes) -> bool:
    """Whether a mount point holds a few words at most, and no element."""
    return _EMPTY_MOUNT(html) is not None


def has_no_empty_place(html: bytes) -> bool:
    """Whether the page marks a main area with a heading, and has nothing like an empty mount point or slot."""
    if len(html) > _LONGEST_SEARCHED:
        return False
    start = max(html.find(b"<main"), html.find(b'role="main"'))
    if start < 0 or b"document.write" in html or b"{{" in html:
        return False
    heading_end = html.find(b"</h1>", start)
    if heading_end < 0 or html[heading_end + 5 : heading_end + 100].lstrip().startswith((b"</", b"<script")):
        return False
    for container in _BARE_CONTAINERS(html, html.find(b"<body") + 1):
        name, attributes, text = (part.decode(errors="replace").strip() for part in container.groups())
        if may_be_filled(name, f" {attributes}") and (not text or is_placeholder(text) or "javascript" in text.lower()):
            return False
    return True
