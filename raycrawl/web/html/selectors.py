"""Applies the CSS selectors of the job key `extract` to a page, which gives the values of the job's fields."""

import re
from collections.abc import Iterator, Mapping

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from raycrawl.config.selections import Selection
from raycrawl.errors import BadInput
from raycrawl.web.html.formatting_elements import RENAMED_PREFIX, is_formatting_element, with_bounded_copies
from raycrawl.web.html.tags import BLOCKS
from raycrawl.web.link_limit import BaseUrl
from raycrawl.web.urls import absolute, resolve

_URL_ATTRIBUTES = ("href", "src", "action", "poster")
_UNSEEN = ("script", "style", "noembed", "noframes", "iframe")
# Nested matches repeat their text, and links repeat their base, so a field could be far larger than its page.
_FIELD_PER_CHARACTER, _FIELD_AT_LEAST = 16, 2 * 2**20
_QUOTED = re.compile(r"""\\.|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'""", re.DOTALL)
# The group is the name of an element. The other branches pass over strings, attributes, classes, ids and the like.
_ELEMENT_NAME = re.compile(
    rf"{_QUOTED.pattern}|\[(?:{_QUOTED.pattern}|[^\]])*+\]|:lang\([^)]*+|[.#:](?:[\w-]|\\.)++|([\w-]++)", re.DOTALL
)


def check_selectors(selections: Mapping[str, Selection]) -> None:
    """Raises BadInput, with the name of the field, if a selector is not valid CSS."""
    empty = LexborHTMLParser("")
    for name, selection in selections.items():
        bare = _QUOTED.sub("", selection.selector)
        try:
            empty.css(selection.selector)
        except (SelectolaxError, ValueError):
            hint = "; XPath is not supported" if bare.lstrip("(.").startswith("/") else ""
            raise BadInput(f"extract.{name}: {selection.selector!r} is not a CSS selector{hint}") from None
        # CSS closes any bracket that is still open at the end, which would hide the user's mistake.
        if bare.count("[") != bare.count("]") or bare.count("(") != bare.count(")"):
            raise BadInput(f"extract.{name}: {selection.selector!r} is not a CSS selector: a bracket is left open")


def select(selections: Mapping[str, Selection], url: str, html: str) -> dict[str, str | list[str] | None]:
    """The value of each field. Raises ValueError if a field would be far larger than the page."""
    source = html.encode(errors="replace")
    bounded = with_bounded_copies(source, keeps_names=True)
    tree = LexborHTMLParser(bounded)
    if base := tree.css_first("base[href]"):
        url = resolve(url, base.attrs["href"] or "") or url
    base_url, limit = BaseUrl(url), _FIELD_AT_LEAST + _FIELD_PER_CHARACTER * len(html)
    fields: dict[str, str | list[str] | None] = {}
    for name, selection in selections.items():
        selector = selection.selector if bounded == source else _for_renamed_elements(selection.selector)
        nodes = {node.mem_id: node for node in tree.css(selector)}  # A list such as `p, .a` finds some nodes twice.
        found = (_value(node, selection.attribute, base_url) for node in nodes.values())
        values = (value for value in found if value is not None)
        fields[name] = _all(name, values, limit) if selection.many else next(values, None)
    return fields


def _for_renamed_elements(selector: str) -> str:
    """The same selector for a page whose formatting elements `with_bounded_copies` has renamed."""

    def renamed(part: re.Match[str]) -> str:
        return f":is({part[1]}, {RENAMED_PREFIX}{part[1]})" if part[1] and is_formatting_element(part[1]) else part[0]

    return _ELEMENT_NAME.sub(renamed, selector)


def _all(field: str, values: Iterator[str], limit: int) -> list[str]:
    kept, length = [], 0
    for value in values:
        length += len(value)
        if length > limit:
            raise ValueError(f"the matches of {field} are over {limit:,} characters, which is too much for this page")
        kept.append(value)
    return kept


def _value(node: LexborNode, attribute: str | None, base: BaseUrl) -> str | None:
    if attribute is None:
        return _text(node)
    for name, value in node.attributes.items():
        if name.lower() == attribute.lower():
            value = value or ""
            return absolute(base.part_kept_by(value), value) if name in _URL_ATTRIBUTES else value.strip()
    return None


def _text(top: LexborNode) -> str:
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
            edge = [None] if node.tag in BLOCKS else []
            pending += [*edge, *list(node.iter(include_text=True))[::-1], *edge]
    return " ".join("".join(parts).split())
