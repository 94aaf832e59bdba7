"""Turns a parsed page into blocks. What no reader would take for text, such as scripts and controls, is left out."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from raycrawl.web.html.formatting_elements import RENAMED_PREFIX
from raycrawl.web.main_content.blocks import HEADINGS, TEXT, Block, Run, Style

Attributes = Mapping[str, str | None]

# Elements that lie deeper only begin a new line. So the code that works on blocks can be recursive.
_MAX_DEPTH = 100
_LONGEST_PAGING = 50
_BLOCKS = HEADINGS | frozenset(
    """
    address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure footer
    form header hgroup hr legend li main menu nav ol p pre search section summary table tbody td tfoot th thead tr ul
    """.split()
)
_NOT_TEXT = frozenset(
    """
    audio canvas datalist embed head iframe input map noembed noframes object rp rt script select style svg
    template textarea title video
    """.split()
)
_STYLES = {
    **dict.fromkeys(["b", "strong"], "is_bold"),
    **dict.fromkeys(["i", "em"], "is_italic"),
    **dict.fromkeys(["s", "del", "strike"], "is_struck"),
    **dict.fromkeys(["code", "tt", "kbd", "samp"], "is_code"),
}
_NAMES_LINE_NUMBERS = re.compile(r"line-?n(?:o|um)|\blnt?\b|gutter").search
# These classes mark text that is not shown, or that is a control: a heading's edit link, or the name of an icon.
_NAMES_UNSEEN = re.compile(
    r"(?:^|\s)(?:sr-only|visually-?hidden|screen-?reader[\w-]*|(?:\w+-)?editsection|skip-?link|material-icons"
    r"|off-?screen|katex-html)(?:\s|$)"
).search
_HIDES = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE).search
_PERMALINK_SIGNS = "#¶§⚓🔗◆\u200b\ufe0e\ufe0f\uf0c1 \t\n"
_IS_EXPONENT = re.compile(r"[-+\N{MINUS SIGN}]?\d+|\w").fullmatch
_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original", "src")
_SPACES = re.compile(r"[ \t\n\r\f\xa0]+")
_NEEDS_SPACING = re.compile(r"[\t\n\r\f\xa0]|  ").search


def is_hidden(attributes: Attributes) -> bool:
    if attributes.get("hidden", "until-found") != "until-found":
        return True
    return "style" in attributes and bool(_HIDES(attributes["style"] or ""))


def blocks_of(element: LexborNode) -> Block:
    """A block that holds the element."""
    return _Reader().read(element)


class _Place(NamedTuple):
    """What the elements around a node mean for it."""

    block: Block
    depth: int
    style: Style
    is_line: bool  # The nearest element begins and ends a line.


class _Reader:
    def __init__(self) -> None:
        self._runs: list[Run] = []  # These are the runs since the last edge of a block.
        self._has_paging_link = False

    def read(self, top: LexborNode) -> Block:
        """This is a loop and not a recursion, because pages with unclosed tags nest thousands deep."""
        root = Block("div")
        place, node = _Place(root, 0, Style(), True), top
        outer: list[tuple[LexborNode | None, _Place]] = []
        following: LexborNode | None = None
        while True:
            if node.is_text_node:
                self._add_text(node.text_content or "", place)
            elif node.is_element_node and (inner := self._enter(node, place)):
                outer.append((following, place))
                place, following = inner, node.first_child
            while following is None:
                if not outer:
                    self._leave(place, None)
                    return root
                following, around = outer.pop()
                if place.is_line:
                    self._leave(place, around.block)
                place = around
            node, following = following, following.next

    def _enter(self, node: LexborNode, place: _Place) -> _Place | None:
        """Return the place inside an element, or None if its children are not to be read."""
        tag, attributes = (node.tag or "").removeprefix(RENAMED_PREFIX), node.attributes
        if tag in _NOT_TEXT:
            return None
        if (
            attributes
            and _NAMES_LINE_NUMBERS(attributes.get("class") or "")
            and tag not in ("pre", "code")
            and _is_numbers(node)
        ):
            return None
        if tag in _BLOCKS or (("-" in tag or tag == "noscript") and _holds_blocks(node)):
            return self._enter_block(tag, attributes, place)
        if tag == "noscript":
            return None
        if tag == "img":
            self._add_image(attributes, place)
            return None
        if attributes and (is_hidden(attributes) or _NAMES_UNSEEN(attributes.get("class") or "")):
            return None
        style = self._style_in(node, tag, attributes, place)
        return None if style is None else _Place(place.block, place.depth, style, False)

    def _enter_block(self, tag: str, attributes: dict[str, str | None], place: _Place) -> _Place:
        self._end_line(place.block)
        is_too_deep = place.depth > _MAX_DEPTH and (place.block.tag in HEADINGS or tag not in (*HEADINGS, "pre"))
        if is_too_deep or place.block.tag == "pre":
            return place._replace(is_line=True)
        block = Block(tag, attributes)
        place.block.children.append(block)
        return _Place(block, place.depth + 1, place.style, True)

    def _style_in(self, node: LexborNode, tag: str, attributes: Attributes, place: _Place) -> Style | None:
        """The style of the text in an inline element, or None if that text has been dealt with."""
        style = place.style
        if tag == "span":
            return style
        if tag in _STYLES:
            if tag == "code" and place.block.tag == "pre":  # The language is named on either of the two.
                classes = f"{place.block.attribute('class')} {attributes.get('class') or ''}"
                place.block.attributes |= {**attributes, "class": classes}
            return style._replace(**{_STYLES[tag]: True})  # type: ignore[arg-type]
        if tag == "a" and (href := attributes.get("href")) is not None:
            if "#" in href and (text := node.text()) and not text.strip(_PERMALINK_SIGNS):
                return None
            self._has_paging_link |= attributes.get("rel") in ("next", "prev", "previous", "up")
            is_self_link = href.startswith("#") and place.block.tag in HEADINGS
            return style if is_self_link else style._replace(href=href)
        if tag == "br":
            self._runs.append(Run("\n", style))
        elif tag == "button":  # The button in a heading opens a section, and its text is the heading's.
            return style if place.block.tag in HEADINGS or place.block.tag in ("dt", "th") else None
        elif tag == "math" and (source := _tex_of(node)):
            self._add_text(source, place._replace(style=style._replace(is_code=True)))
            return None
        elif tag == "sup" and (text := node.text(deep=False)) and _IS_EXPONENT(text):
            self._add_text("^", place)  # Without it, 10<sup>6</sup> would read as 106.
        return style

    def _add_text(self, text: str, place: _Place) -> None:
        if place.block.tag != "pre":
            if not self._runs and text.isspace():
                return
            if _NEEDS_SPACING(text):
                text = _SPACES.sub(" ", text)
        self._runs.append(Run(text, place.style))

    def _add_image(self, attributes: Attributes, place: _Place) -> None:
        sources = ((attributes.get(name) or "").strip() for name in _LAZY_SOURCES)
        source = next((each for each in sources if each and not each.startswith("data:")), None)
        is_tracker = attributes.get("width") in ("0", "1") or attributes.get("height") in ("0", "1")
        if source and not is_tracker and place.block.tag != "pre":
            self._runs.append(Run(" ".join((attributes.get("alt") or "").split()), place.style, source))

    def _leave(self, place: _Place, outer_block: Block | None) -> None:
        block = place.block
        if block is outer_block:
            self._end_line(block)
        elif block.tag == "pre":
            block.runs, self._runs = self._runs, []
            block.size = len("".join(run.text for run in block.runs).strip().encode())
        else:
            self._end_line(block)
            block.count_children()

    def _end_line(self, block: Block) -> None:
        if not self._runs:
            return
        if block.tag == "pre":
            if not self._runs[-1].text.endswith("\n"):
                self._runs.append(Run("\n", Style()))
            return
        leaf, self._runs = Block(TEXT, runs=self._runs), []
        for text, style, image in leaf.runs:
            size = 0 if image else len(text.strip().encode())
            leaf.size += size
            if style.href is not None:
                leaf.linked += size
        leaf.is_paging, self._has_paging_link = (
            self._has_paging_link and leaf.size - leaf.linked < _LONGEST_PAGING,
            False,
        )
        if leaf.size or any(run.image for run in leaf.runs):
            block.children.append(leaf)


def _is_numbers(element: LexborNode) -> bool:
    return "".join(element.text().split()).isdecimal()


def _holds_blocks(element: LexborNode) -> bool:
    """A custom element may be a whole section of the page, or a word in a sentence."""
    return any(child.tag in _BLOCKS for child in element.iter())


def _tex_of(formula: LexborNode) -> str | None:
    annotation = formula.css_first("annotation")
    return annotation.text() if annotation else formula.attributes.get("alttext")
