"""Applies a job's CSS selectors to a page, or to one element of it, and reads the matches' text and attributes."""

import re
from functools import lru_cache

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from raycrawl.config.selections import SCOPE
from raycrawl.web.html.formatting_elements import RENAMED_PREFIX, is_formatting_element, with_bounded_copies
from raycrawl.web.html.tags import BLOCKS
from raycrawl.web.link_limit import BaseUrl
from raycrawl.web.urls import absolute, resolve

_URL_ATTRIBUTES = ("href", "src", "action", "poster")
_UNSEEN = ("script", "style", "noembed", "noframes", "iframe")
_QUOTED = re.compile(r"""\\.|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'""", re.DOTALL)
# The group is the name of an element. The other branches pass over strings, attributes, classes, ids and the like.
_ELEMENT_NAME = re.compile(
    rf"{_QUOTED.pattern}|\[(?:{_QUOTED.pattern}|[^\]])*+\]|:lang\([^)]*+|[.#:](?:[\w-]|\\.)++|([\w-]++)", re.DOTALL
)
# Lexbor has no `:scope`. So an item's element has this attribute while its fields are selected.
_MARK = "data-raycrawl-scope"
_NAMES_CENTS = re.compile(r"cents|fraction|decimal", re.IGNORECASE).search
_ENDS_IN_WHOLE_NUMBER = re.compile(r"(?<![\d.,])\d+(?:[.,]\d{3})*$").search
# The group is the text in `:contains()`. The first branch passes over strings.
_CONTAINS = re.compile(rf"""{_QUOTED.pattern}|:contains\(\s*+((?:{_QUOTED.pattern}|[^()"'\\])++)\)""", re.DOTALL)
_TOKEN = re.compile(rf"{_QUOTED.pattern}|.", re.DOTALL)


def selector_problem(selector: str, *, is_relative: bool = False) -> str | None:
    """Why the text is not a valid selector, or None. One that is relative to an item may begin with `>` or `+`."""
    bare = _QUOTED.sub("", selector)
    if "\xa0" in bare:  # CSS takes it for a letter, so the selector would silently match nothing.
        return f"{selector!r} has a no-break space; type a plain one"
    if is_relative and any(part.removeprefix(SCOPE).lstrip().startswith("~") for part in _split(selector, ",")):
        return f"{selector!r} would match in the items that follow; use + for the next element"
    try:
        LexborHTMLParser("").css(_for_lexbor(_relative(selector)[0] if is_relative else selector))
    except (SelectolaxError, ValueError):
        hint = "; XPath is not supported" if bare.lstrip("(.").startswith("/") else ""
        return f"{selector!r} is not a CSS selector{hint}"
    # CSS closes any bracket that is still open at the end, which would hide the user's mistake.
    if bare.count("[") != bare.count("]") or bare.count("(") != bare.count(")"):
        return f"{selector!r} is not a CSS selector: a bracket is left open"
    return None


class Tree:
    """A parsed page. `html` is in UTF-8. Matches come in the page's order, and each comes once."""

    def __init__(self, url: str, html: bytes) -> None:
        bounded = with_bounded_copies(html, keeps_names=True)
        self._tree = LexborHTMLParser(bounded)
        self._is_renamed = bounded != html
        base = self._tree.css_first("base[href]")
        self.base = (resolve(url, base.attrs["href"] or "") if base else None) or url
        self._base_url = BaseUrl(self.base)

    @property
    def body(self) -> LexborNode | None:
        return self._tree.body

    @property
    def title(self) -> str:
        element = self._tree.css_first("title")
        return element.text() if element else ""

    def select(self, selector: str) -> list[LexborNode]:
        return _distinct(self._tree.css(self._for_this_page(selector)))

    def select_outermost(self, selector: str) -> list[LexborNode]:
        """The matches that lie in no other match."""
        inner = {node.mem_id for node in self.select(f":is({selector}) :is({selector})")}
        return [node for node in self.select(selector) if node.mem_id not in inner]

    def select_with_descendants(self, selector: str, wanted: str) -> list[LexborNode]:
        """The elements that match `wanted`, and that match `selector` or lie inside an element that does."""
        return self.select(f":is({selector}):is({wanted}), :is({selector}) :is({wanted})")

    def select_within(self, item: LexborNode, selector: str) -> list[LexborNode]:
        """The matches inside an element. Only `:scope` matches the element itself, and only `+` the one after it."""
        if selector == SCOPE:
            return [item]
        marked, looks_at_next = _relative(selector)
        roots = [item]
        if looks_at_next:
            following = item.next
            while following is not None and not following.is_element_node:
                following = following.next
            roots += [] if following is None else [following]
        item.attrs[_MARK] = ""
        try:
            return _distinct([node for root in roots for node in root.css(self._for_this_page(marked))])
        finally:
            del item.attrs[_MARK]

    def value_of(self, node: LexborNode, attribute: str | None, *, is_number: bool = False) -> str | None:
        """The element's text, or its attribute if it has that. An attribute that holds a URL is made absolute.

        With `is_number`, raised cents get their decimal mark, so that `$19<sup>99</sup>` does not read as 1999.
        """
        if attribute is None:
            return _text(node, is_number)
        if (value := attribute_of(node, attribute)) is None:
            return None
        is_url = attribute.lower() in _URL_ATTRIBUTES
        return absolute(self._base_url.part_kept_by(value), value) if is_url else value.strip()

    def _for_this_page(self, selector: str) -> str:
        selector = _for_lexbor(selector)
        return _for_renamed_elements(selector) if self._is_renamed else selector


def attribute_of(node: LexborNode, attribute: str) -> str | None:
    """The value as it is written. The name may be in any case."""
    return next((value or "" for name, value in node.attributes.items() if name.lower() == attribute.lower()), None)


def _distinct(nodes: list[LexborNode]) -> list[LexborNode]:
    """A list such as `p, .a` finds some nodes twice."""
    return list({node.mem_id: node for node in nodes}.values())


@lru_cache(maxsize=4096)
def _relative(selector: str) -> tuple[str, bool]:
    """The selector as one that starts at the marked element, and whether it looks at the element after that.

    As in Scrapy, the item may be the first step of a longer selector, such as `.product h2`, but its ancestors may not.
    """
    alternatives, looks_at_next = [], False
    for part in _split(selector, ","):
        if part.startswith(SCOPE):
            part = f"[{_MARK}]{part.removeprefix(SCOPE)}"
        elif part.startswith((">", "+")):
            part = f"[{_MARK}] {part}"
        elif part:
            first = _split(part, " \t\n>+~")[0]
            if (rest := part.removeprefix(first)) and not rest.lstrip().startswith(("+", "~")):
                alternatives.append(f"{first}[{_MARK}]{rest}")
            alternatives.append(f"[{_MARK}] {part}")
            continue
        alternatives.append(part)
        looks_at_next = looks_at_next or len(_split(part, "+")) > 1
    return ", ".join(alternatives), looks_at_next


def _split(selector: str, separators: str) -> list[str]:
    """The parts between those separators that are outside strings and brackets."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(selector):
        if token in ("(", "["):
            depth += 1
        elif token in (")", "]"):
            depth -= 1
        if depth == 0 and len(token) == 1 and token in separators:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


@lru_cache(maxsize=4096)
def _for_lexbor(selector: str) -> str:
    """Spell `:contains()` in Lexbor's way. Its own test sees only the text that lies directly in an element."""

    def spelled(part: re.Match[str]) -> str:
        if part[1] is None:
            return part[0]
        text = part[1] if part[1].startswith(("'", '"')) else f'"{part[1].strip()}"'
        return f":is(:lexbor-contains({text}), :has(:lexbor-contains({text})))"

    return _CONTAINS.sub(spelled, selector)


def _for_renamed_elements(selector: str) -> str:
    """The same selector for a page whose formatting elements `with_bounded_copies` has renamed."""

    def renamed(part: re.Match[str]) -> str:
        return f":is({part[1]}, {RENAMED_PREFIX}{part[1]})" if part[1] and is_formatting_element(part[1]) else part[0]

    return _ELEMENT_NAME.sub(renamed, selector)


def _text(top: LexborNode, marks_cents: bool) -> str:
    """An element's text as a reader sees it. Spaces separate its blocks, and its scripts and styles are left out."""
    parts: list[str] = []
    pending: list[LexborNode | None] = [*reversed(list(top.iter(include_text=True)))]  # None marks a block's edge.
    while pending:
        node = pending.pop()
        if node is None:
            parts.append(" ")
        elif node.is_text_node:
            parts.append(node.text_content or "")
        elif node.tag not in _UNSEEN:
            if marks_cents and _is_cents(node):
                _add_decimal_mark(parts)
            edge = [None] if node.tag in BLOCKS else []
            pending += [*edge, *list(node.iter(include_text=True))[::-1], *edge]
    return " ".join("".join(parts).split())


def _is_cents(node: LexborNode) -> bool:
    is_marked = node.tag == "sup" or (node.is_element_node and _NAMES_CENTS(node.attributes.get("class") or ""))
    return bool(is_marked and re.fullmatch(r"\d\d", node.text().strip()))


def _add_decimal_mark(parts: list[str]) -> None:
    """If the text so far ends in a whole number, end it with the mark that the number does not use for thousands."""
    while parts and not parts[-1].strip():
        parts.pop()
    if parts and (whole := _ENDS_IN_WHOLE_NUMBER(parts[-1].rstrip()[-40:])):
        parts[-1] = parts[-1].rstrip() + ("," if "." in whole[0] else ".")
