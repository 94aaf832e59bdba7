"""What counts as a page's content. Traps, parameters, near-duplicates and edits all read a page through this.

Content is whatever a page holds for a reader or a scraper: its text, its pictures with their queries, and the data in
its scripts, attributes and drawings. Comments, style sheets and the choice of tags are left out. The page is read as a
row of tags and texts, with no tree, so the time is in proportion to its length.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from raycrawl.web.html.entities import unescape
from raycrawl.web.html.tags import BLOCKS

_PARTS = re.compile(
    r"(<!--(?:[^-]++|-(?!->))*+(?:-->)?|<script\b(?:[^<]++|<(?!/script))*+|<style\b(?:[^<]++|<(?!/style))*+"
    r"|<[a-z/!][^>]*+>?)",
    re.IGNORECASE,
)
_NAME = re.compile(r"</?(\w*)").match
_ATTRIBUTES = re.compile(r"""\s([^\s=/>]++)(?:\s*+=\s*+("[^"]*+"?|'[^']*+'?|[^\s>]*+))?""").findall
_CSS_PICTURES = re.compile(r"""url\(\s*+["']?([^"'()]++)""", re.IGNORECASE).findall
_IS_PICTURE = re.compile(r"(?:data-(?:[\w-]*-)?)?(?:src|srcset|poster|original|background|bg|image)|data").fullmatch
_IS_DATA = re.compile(r"data-.*|content|value|alt|title|datetime|aria-label|checked|on[a-z]+|srcdoc").fullmatch
_NAMES_PICTURE = re.compile(r"image|video|audio|thumbnail", re.IGNORECASE).search
_STATEMENTS = re.compile(r"[^\n;{}]+").findall

# The cells of a row stay on one line, since a row is what a table says.
_CELLS = {"td", "th"}
_LINE_ENDS = (BLOCKS - _CELLS) | {"tr", "title", "body"}
_SHAPES = {"path", "rect", "circle", "ellipse", "line", "polyline", "polygon"}  # of a drawing in SVG
_LONGEST_CACHED_TAG = 200


class Content(NamedTuple):
    text: list[str]  # a line for each block, the title included
    data: list[str]  # the statements of scripts, and the values of attributes
    pictures: list[str]  # the URLs of images, media and frames, as they are written
    links: list[str]  # as they are written
    layout: str  # the classes and inline styles of all elements, in order


class _Tag(NamedTuple):
    gap: str = ""  # what it puts into the text
    data: tuple[str, ...] = ()
    pictures: tuple[str, ...] = ()
    link: str | None = None
    layout: str = ""


def content_of(html: str) -> Content:
    parts = _PARTS.split(html)
    tags = [_read_short_tag(tag) if len(tag) <= _LONGEST_CACHED_TAG else _read_tag(tag) for tag in parts[1::2]]
    parts[1::2] = [tag.gap for tag in tags]
    lines = (" ".join(line.split()) for line in unescape("".join(parts)).split("\0"))
    return Content(
        text=[line for line in lines if line],
        data=[value for tag in tags for value in tag.data],
        pictures=[url for tag in tags for url in tag.pictures],
        links=[tag.link for tag in tags if tag.link is not None],
        layout=" ".join([tag.layout for tag in tags if tag.layout]),
    )


def attributes_of(tag: str) -> Iterator[tuple[str, str]]:
    """The names, in lower case, and the values in a start tag."""
    for name, value in _ATTRIBUTES(tag):
        yield name.lower(), unescape(value.strip(value[0]) if value.startswith(('"', "'")) else value)


def _read_tag(tag: str) -> _Tag:
    match = _NAME(tag)
    name = match[1].lower() if match else ""
    gap = "\0" if name in _LINE_ENDS else " " if name in _CELLS else ""
    if not name or tag.startswith("</"):
        return _Tag(gap)
    if name == "style":
        return _Tag(pictures=tuple(_CSS_PICTURES(tag)))
    if name == "script":
        return _Tag(data=tuple(filter(None, map(str.strip, _STATEMENTS(tag.partition(">")[2])))))
    if name in _SHAPES:
        return _Tag(data=(tag,))
    attributes = dict(attributes_of(tag))
    pictures, data = _CSS_PICTURES(attributes.get("style", "")), []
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
