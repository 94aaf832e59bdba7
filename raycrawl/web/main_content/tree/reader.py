"""Turns a parsed page into blocks. What no reader would take for text, such as scripts and controls, is left out."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from raycrawl.web.html.formatting_elements import RENAMED_PREFIX
from raycrawl.web.main_content.tree import elements
from raycrawl.web.main_content.tree.blocks import HEADINGS, TEXT, Block, Run, Style
from raycrawl.web.main_content.tree.elements import Attributes

# Elements that lie deeper only begin a new line. So the code that works on blocks can be recursive.
_MAX_DEPTH = 100
# Deeper than this, no element is searched for line numbers or a formula, since each search would cover the same text.
_MAX_SEARCHED_DEPTH = 300
_LONGEST_PAGING = 50
_LONGEST_CLASSES = 300
_TITLES = HEADINGS | {"dt", "th", "summary"}
_BLOCKS = HEADINGS | frozenset(
    """
    address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure footer
    form header hgroup hr legend li main menu nav ol p pre search section summary table tbody td tfoot th thead tr ul
    """.split()
)
_NOT_TEXT = frozenset(
    """
    audio canvas datalist embed head iframe map noembed noframes object rp rt select style svg
    template textarea title video
    """.split()
)
_STYLES = {
    **dict.fromkeys(["b", "strong"], "is_bold"),
    **dict.fromkeys(["i", "em"], "is_italic"),
    **dict.fromkeys(["s", "del", "strike"], "is_struck"),
    **dict.fromkeys(["code", "tt", "kbd", "samp"], "is_code"),
}
_INLINE_BOXES = ("a", "button", "input", "label")  # Two of these in a row are shown apart.
# A style sheet sets two elements apart if the first ends and the second begins so, as in `Price` and `$5`.
_IS_WORD_BREAK = re.compile(r"[a-z][A-Z\d$€£]|[\d%][A-Za-z$€£]").fullmatch
_ENDS_IN_WHOLE_PRICE = re.compile(r"[$€£] ?[\d,]+$").search
_IS_EXPONENT = re.compile(r"[-+\N{MINUS SIGN}]?\d+|\w").fullmatch
_SPACES = re.compile(r"[ \t\n\r\f\xa0]+")
_NEEDS_SPACING = re.compile(r"[\t\n\r\f\xa0]|  ").search


def blocks_of(element: LexborNode) -> Block:
    """A block that holds the element."""
    return _Reader(element).read()


class _Place(NamedTuple):
    """What the elements around a node mean for it."""

    block: Block
    depth: int
    style: Style
    is_line: bool  # The nearest element begins and ends a line.
    element: LexborNode | None = None  # The block was made from it.


class _Reader:
    """Walks the nodes of one element in the page's order, and builds its blocks. It is used once."""

    def __init__(self, top: LexborNode) -> None:
        self._top = top
        self._runs: list[Run] = []  # These are the runs since the last edge of a block.
        self._has_paging_link = self._follows_toggle = False
        # React sends a slow part of a page at the end, hidden, as `S:1`. A script moves it to the template `B:1`.
        self._late_parts = {(part.id or "").replace("S:", ""): part for part in top.css('div[hidden][id*="S:"]')}

    def read(self) -> Block:
        """This is a loop and not a recursion, because pages with unclosed tags nest thousands deep."""
        root = Block("div")
        place = _Place(root, 0, Style(), True)
        node = self._top
        outer: list[tuple[LexborNode | None, _Place]] = []
        following: LexborNode | None = None
        while True:
            if node.is_text_node:
                self._add_text(node.text_content or "", place)
            elif self._late_parts and (part := self._late_part_for(node)):
                outer.append((following, place))
                place = place._replace(is_line=False)
                following = part.first_child
            elif node.is_element_node and (inner := self._enter(node, place, len(outer) < _MAX_SEARCHED_DEPTH)):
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

    def _late_part_for(self, node: LexborNode) -> LexborNode | None:
        return self._late_parts.pop(re.sub("[BP]:", "", node.id or ""), None) if node.tag == "template" else None

    def _enter(self, node: LexborNode, place: _Place, may_search: bool) -> _Place | None:
        """Return the place inside an element, or None if its children are not to be read.

        `may_search` is false below `_MAX_SEARCHED_DEPTH`.
        """
        tag = (node.tag or "").removeprefix(RENAMED_PREFIX)
        attributes = node.attributes
        if tag in _NOT_TEXT or (may_search and attributes and elements.is_line_numbers(node, tag, attributes)):
            return None
        if tag in _BLOCKS or (("-" in tag or tag == "noscript") and _holds_blocks(node)):
            return self._enter_block(node, tag, attributes, place)
        if tag == "img":
            self._add_image(attributes, place)
            return None
        if may_search and tag in ("math", "script") and (source := elements.tex_of(node, tag, attributes)):
            self._add_text(source, place._replace(style=place.style._replace(is_code=True)))
            return None
        if tag in ("noscript", "script") or (attributes and elements.is_unseen_inline(node, attributes)):
            return None
        style = self._style_in(node, tag, attributes, place)
        if style is None:
            return None
        if self._runs and place.block.tag != "pre" and not style.is_code and (mark := self._mark_before(node, tag)):
            self._runs.append(Run(mark, place.style))
        return _Place(place.block, place.depth, style, False)

    def _enter_block(self, node: LexborNode, tag: str, attributes: dict[str, str | None], place: _Place) -> _Place:
        self._end_line(place.block)
        tag = _shown_as(node, tag, attributes) if attributes else tag
        is_too_deep = place.depth > _MAX_DEPTH and (place.block.tag in HEADINGS or tag not in (*HEADINGS, "pre"))
        if is_too_deep or place.block.tag == "pre":
            return place._replace(is_line=True)
        block = Block(tag, attributes, follows_toggle=self._follows_toggle)
        self._follows_toggle = False
        place.block.children.append(block)
        return _Place(block, place.depth + 1, place.style, True, node)

    def _style_in(self, node: LexborNode, tag: str, attributes: Attributes, place: _Place) -> Style | None:
        """The style of the text in an inline element, or None if that text is left out."""
        style = place.style
        if tag in _STYLES:
            if tag == "code" and place.block.tag == "pre" and not self._runs:  # Either may name the language.
                classes = f"{attributes.get('class') or ''} {place.block.attribute('class')[:_LONGEST_CLASSES]}"
                place.block.attributes |= {**attributes, "class": classes}
            return style._replace(**{_STYLES[tag]: True})  # type: ignore[arg-type]
        if tag == "a" and (href := attributes.get("href")) is not None:
            if elements.is_permalink(node, href):
                return None
            self._has_paging_link |= attributes.get("rel") in ("next", "prev", "previous", "up")
            is_label = attributes.get("role") == "tab" or (href.startswith("#") and place.block.tag in HEADINGS)
            return style if is_label else style._replace(href=href)
        if tag == "br":
            self._runs.append(Run("\n", style))
        elif tag == "button":
            is_title = place.block.tag in _TITLES and not self._runs  # Beside a title's text, it is a control.
            if not is_title and (place.block.tag == "pre" or not elements.opens_panel(node, attributes)):
                return None
            self._follows_toggle = True
        elif tag == "input" and "disabled" in attributes and attributes.get("type") == "checkbox" and not self._runs:
            self._add_text("[x] " if "checked" in attributes else "[ ] ", place)  # It begins an item of a task list.
        return style

    def _mark_before(self, node: LexborNode, tag: str) -> str:
        """What keeps an inline element's text from running into the text before it, as a style sheet does."""
        last = self._runs[-1].text[-1:]
        first = node.first_child
        if tag == "sup" and first and _IS_EXPONENT(text := first.text(deep=False)):
            before = "".join([run.text[-20:] for run in self._runs[-3:]])
            is_cents = len(text) == 2 and text.isdecimal() and _ENDS_IN_WHOLE_PRICE(before)
            return "." if is_cents else "^"  # Without it, 10<sup>6</sup> would read as 106.
        if last.isspace() or tag == "sub" or (previous := node.prev) is None or not previous.is_element_node:
            return ""
        if tag in _INLINE_BOXES and previous.tag in _INLINE_BOXES:
            return " "
        is_break = first and first.is_text_node and _IS_WORD_BREAK(last + (first.text_content or "")[:1])
        return " " if is_break and previous.tag not in ("sub", "sup", "wbr") else ""

    def _add_text(self, text: str, place: _Place) -> None:
        if place.block.tag != "pre":
            if not self._runs and text.isspace():
                return
            if _NEEDS_SPACING(text):
                text = _SPACES.sub(" ", text)
        elif text == "\n" and place.element and place.element.tag != "pre":
            return  # Its lines are elements, which have ended the line already.
        self._runs.append(Run(text, place.style))

    def _add_image(self, attributes: Attributes, place: _Place) -> None:
        if place.block.tag != "pre" and (source := elements.image_source(attributes)):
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
            if block.tag == "td" and place.element and not block.children:
                self._add_text(elements.icon_label(place.element), place)
                self._end_line(block)
            block.count_children()

    def _end_line(self, block: Block) -> None:
        if not self._runs:
            return
        if block.tag == "pre":
            if not self._runs[-1].text.endswith("\n"):
                self._runs.append(Run("\n", Style()))
            return
        leaf = Block(TEXT, runs=self._runs)
        self._runs = []
        for text, style, image in leaf.runs:
            size = 0 if image else len(text.strip().encode())
            leaf.size += size
            if style.href is not None:
                leaf.linked += size
        leaf.is_paging = self._has_paging_link and leaf.size - leaf.linked < _LONGEST_PAGING
        self._has_paging_link = False
        if leaf.size or any(run.image for run in leaf.runs):
            block.children.append(leaf)


def _shown_as(element: LexborNode, tag: str, attributes: Attributes) -> str:
    """The tag that says what a block is, since a `div` may stand for a heading or for Doxygen's lines of code."""
    if attributes.get("role") == "heading":
        return level if (level := f"h{attributes.get('aria-level')}") in HEADINGS else "h2"
    first = element.first_child if attributes.get("class") == "fragment" else None
    return "pre" if first and first.is_element_node and first.attributes.get("class") == "line" else tag


def _holds_blocks(element: LexborNode) -> bool:
    """A custom element may be a whole section of the page, or a word in a sentence."""
    return any(child.tag in _BLOCKS for child in element.iter())
