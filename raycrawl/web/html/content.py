"""Defines what counts as a page's content, for the guesses about traps, parameters, near-duplicates and edits.

Content is whatever a page holds for a reader or a scraper: its text, its pictures with their queries, and the data in
its scripts, attributes and drawings. Comments, style sheets and the choice of tags are left out. The page is read as a
sequence of tags and texts, with no tree, so the time is in proportion to its length.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from types import SimpleNamespace
from typing import NamedTuple

from raycrawl.web import compiled
from raycrawl.web.html.entities import unescape
from raycrawl.web.html.tags import BLOCKS

_PARTS = re.compile(
    r"(<!--(?:[^-]++|-(?!->))*+(?:-->)?|<script\b(?:[^<]++|<(?!/script))*+|<style\b(?:[^<]++|<(?!/style))*+"
    r"|<[a-z/!][^>]*+>?)",
    re.IGNORECASE | re.ASCII,
)
_NAME = re.compile(r"</?(\w*)", re.ASCII).match
_ATTRIBUTES = re.compile(r"""\s([^\s=/>]++)(?:\s*+=\s*+("[^"]*+"?|'[^']*+'?|[^\s>]*+))?""", re.ASCII).findall
_CSS_PICTURES = re.compile(r"""\((?<=url\()\s*+["']?([^"'()]++)""", re.IGNORECASE | re.ASCII).findall
_IS_PICTURE = re.compile(r"(?:data-(?:[\w-]*-)?)?(?:src|srcset|poster|original|background|bg|image)|data").fullmatch
_IS_DATA = re.compile(r"data-.*|content|value|alt|title|datetime|aria-label|checked|on[a-z]+|srcdoc").fullmatch
_NAMES_PICTURE = re.compile(r"image|video|audio|thumbnail", re.IGNORECASE).search
_STATEMENTS = re.compile(r"[^\n;{}]+").findall

# The cells of a table's row stay on one line, since a cell means little without the rest of its row.
_GAPS = dict.fromkeys(BLOCKS | {"tr", "title", "body"}, "\0") | {"td": " ", "th": " "}
_SHAPES = {"path", "rect", "circle", "ellipse", "line", "polyline", "polygon"}  # These elements draw in SVG.
_LONGEST_CACHED_TAG = 200
# The compiled reader is given these rules, so that each is written once.
_RULES = SimpleNamespace(
    gaps=_GAPS,
    shapes=_SHAPES,
    css_pictures=_CSS_PICTURES,
    is_picture=_IS_PICTURE,
    is_data=_IS_DATA,
    names_picture=_NAMES_PICTURE,
    unescape=unescape,
)


class Content(NamedTuple):
    """The content of one page, in the order of its source."""

    text: list[str]  # This has a line for each block, and one for the title.
    data: list[str]  # These are the statements of scripts, and the values of attributes.
    pictures: list[str]  # These are the URLs of images, media and frames, as they are written.
    links: list[str]  # These are the references of anchors, as they are written.
    layout: str  # This has the classes and inline styles of all elements.


class _Tag(NamedTuple):
    """What one tag adds to the content. A script or a style sheet is read as one tag, with its text."""

    gap: str = ""  # This replaces the tag in the text: a NUL where a line ends, or a space between cells.
    data: tuple[str, ...] = ()
    pictures: tuple[str, ...] = ()
    link: str | None = None
    layout: str = ""


def content_of(html: str) -> Content:
    parts = compiled.core.content_parts(html.encode(), _RULES) if compiled.IS_BUILT else _parts_of(html)
    text, data, pictures, links, layouts = parts
    lines = map(" ".join, map(str.split, unescape(text).split("\0")))
    return Content(list(filter(None, lines)), data, pictures, links, " ".join(layouts))


def _parts_of(html: str) -> tuple[str, list[str], list[str], list[str], list[str]]:
    """The page's text with a gap in place of each tag, and its data, pictures, links and layouts."""
    parts = _PARTS.split(html)
    # Most tags of a page are repeats, so each distinct one is read once.
    read = {
        tag: _read_short_tag(tag) if len(tag) <= _LONGEST_CACHED_TAG else _read_tag(tag) for tag in set(parts[1::2])
    }
    tags = list(map(read.__getitem__, parts[1::2]))
    parts[1::2] = [tag.gap for tag in tags]
    return (
        "".join(parts),
        [value for tag in tags if tag.data for value in tag.data],
        [url for tag in tags if tag.pictures for url in tag.pictures],
        [tag.link for tag in tags if tag.link is not None],
        [tag.layout for tag in tags if tag.layout],
    )


def attributes_of(tag: str) -> Iterator[tuple[str, str]]:
    """The name, in lower case, and the value of each attribute in a start tag."""
    for name, value in raw_attributes_of(tag):
        yield name, unescape(value)


def raw_attributes_of(tag: str) -> list[tuple[str, str]]:
    """The same as `attributes_of`, with the character references left as they are written."""
    return [
        (name.lower(), value.strip(value[0]) if value.startswith(('"', "'")) else value)
        for name, value in _ATTRIBUTES(tag)
    ]


def _read_tag(tag: str) -> _Tag:
    match = _NAME(tag)
    name = match[1].lower() if match else ""
    gap = _GAPS.get(name, "")
    if not name or tag.startswith("</"):
        return _Tag(gap)
    if name == "style":
        return _Tag(pictures=tuple(_CSS_PICTURES(tag)))
    if name == "script":
        return _Tag(data=tuple(filter(None, map(str.strip, _STATEMENTS(tag.partition(">")[2])))))
    if name in _SHAPES:
        return _Tag(data=(tag,))
    attributes = dict(attributes_of(tag))
    pictures = _CSS_PICTURES(attributes.get("style", ""))
    data = []
    label = attributes.get("name") or attributes.get("property") or attributes.get("itemprop")
    for key, value in attributes.items():
        if _IS_PICTURE(key) or (key == "content" and label and _NAMES_PICTURE(label)):
            pictures.append(value)
        elif _IS_DATA(key) or (key == "href" and not (name in ("a", "area") or "rel" in attributes)):
            data.append(f"{label or key}={value}")
    link = attributes.get("href") if name in ("a", "area") else None
    layout = f"{attributes.get('class', '')} {attributes.get('style', '')}".strip()
    return _Tag(gap, tuple(data), tuple(pictures), link, layout)


_read_short_tag = lru_cache(maxsize=8192)(_read_tag)
