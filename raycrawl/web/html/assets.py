"""Finds the images, scripts and stylesheets that a browser would load for a page.

The page is read as a sequence of tags, without a tree. Every pattern consumes all that it scans, so the time is in
proportion to the length of the page, whatever the page holds.

The content of `noscript` counts, as it does for links. It often holds the real image that a script would load later.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal

from raycrawl.web.html.entities import unescape_attribute

AssetKind = Literal["image", "script", "stylesheet"]

_ATTRIBUTE = rb"""[\s/]*+([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+)))?+"""
_ATTRIBUTES = re.compile(_ATTRIBUTE).findall
_NEXT_MARKUP = re.compile(
    rb"<!--(?:-?>|.*?(?:--!?>|\Z))"
    rb"|<(?P<end>/?)(?P<name>[a-zA-Z][^\s/>]*+)(?P<attributes>(?:%b)*+)(?P<closing>[\s/]*+>?)"
    rb"|<[!/?][^>]*+" % _ATTRIBUTE,
    re.DOTALL,
).search
# Within these elements, what looks like a tag is text. Each has the search for its end tag.
_END_OF_RAW_TEXT = {
    name: re.compile(rb"</%b[\s/>]" % name, re.IGNORECASE).search
    for name in b"script style title textarea xmp iframe noembed noframes".split()
}
_LOADING_TAGS = frozenset(b"img source input video link script".split())
_CONTAINERS = frozenset(b"template picture svg math".split())
# A candidate of a srcset is a URL, which may hold commas, and then descriptors up to the next comma.
_SRCSET_URLS = re.compile(r"([^\s,]\S*+)(?:(?<=,)|(?:[^,(]++|\([^)]*+\)?)*+)", re.ASCII).findall
_IS_SCRIPT_TYPE = re.compile(r"|module|(?:text|application)/(?:x-)?(?:(?:java|ecma|j|live)script)[\d.]*").fullmatch


def asset_references(html: bytes) -> Iterator[tuple[str, AssetKind]]:
    """The references to assets as they are written, each with its kind. Some may be empty. `html` is in UTF-8."""
    open_elements: Counter[bytes] = Counter()
    position = 0
    while markup := _NEXT_MARKUP(html, position):
        position = markup.end()
        if not (markup["name"] and markup["closing"].endswith(b">")):
            continue
        name = markup["name"].lower()
        if markup["end"]:
            if open_elements[name]:
                open_elements[name] -= 1
            continue
        if name in _LOADING_TAGS and not open_elements[b"template"]:
            attributes = _attributes_of(markup["attributes"])
            yield from _references_of(name, attributes, is_in_picture=open_elements[b"picture"] > 0)
        # Only in SVG and MathML does `/>` end an element.
        is_foreign = name in (b"svg", b"math") or open_elements[b"svg"] or open_elements[b"math"]
        if is_foreign and markup["closing"].endswith(b"/>"):
            continue
        if name in _CONTAINERS:
            open_elements[name] += 1
        elif name in _END_OF_RAW_TEXT:
            end_tag = _END_OF_RAW_TEXT[name](html, position)
            position = end_tag.start() if end_tag else len(html)
        elif name == b"plaintext":
            return


def _references_of(
    tag: bytes, attributes: Mapping[str, str], *, is_in_picture: bool
) -> Iterator[tuple[str, AssetKind]]:
    source = attributes.get("src", "")
    declared_type = attributes.get("type", "").strip().lower()
    if tag == b"img" or (tag == b"input" and declared_type == "image"):
        yield source, "image"
    if tag == b"img" or (tag == b"source" and is_in_picture):
        for url in _SRCSET_URLS(attributes.get("srcset", "")):
            yield url.rstrip(","), "image"
    elif tag == b"video":
        yield attributes.get("poster", ""), "image"
    elif tag == b"script" and _IS_SCRIPT_TYPE(declared_type):
        yield source, "script"
    elif tag == b"link":
        href = attributes.get("href", "")
        relations = attributes.get("rel", "").lower().split()
        if "stylesheet" in relations:
            yield href, "stylesheet"
        elif "modulepreload" in relations:
            yield href, "script"
        elif "icon" in relations:
            yield href, "image"


def _attributes_of(markup: bytes) -> dict[str, str]:
    """The attributes of a start tag, by their names in lower case. Of two with one name, the first counts."""
    return {
        name.decode(errors="replace").lower(): unescape_attribute(b"".join(value).decode(errors="replace"))
        for name, *value in reversed(_ATTRIBUTES(markup))
    }
