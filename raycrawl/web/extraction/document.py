"""A page as the job's selections see it: a tree of HTML, a JSON value, or neither."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from selectolax.lexbor import LexborNode

from raycrawl.config.url_patterns import surely_matches
from raycrawl.web.extraction.json_values import json_in_script, search
from raycrawl.web.html.selectors import Tree, attribute_of
from raycrawl.web.http.payloads import without_payload


def applies(patterns: Sequence[str], url: str) -> bool:
    """Whether an item or a rule with these `urls` applies to a page."""
    return not patterns or surely_matches(tuple(patterns), without_payload(url))


class Document:
    """One page, ready for selectors and JMESPath expressions.

    `html` is in UTF-8, and is parsed once, when it is first needed. `json` is the parsed body of a JSON response.
    """

    def __init__(
        self, url: str, size: int, *, html: bytes | None = None, json: Any = None, language: str | None = None
    ) -> None:
        self.url, self.size, self.html, self.json, self.language = url, size, html, json, language
        self._scripts: dict[tuple[int, str | None], Any] = {}

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.url, self.html or b"")

    def elements(self, selector: str) -> list[LexborNode]:
        return [] if self.html is None else self.tree.select(selector)

    def json_in(self, element: LexborNode, attribute: str | None = None) -> Any:
        """The JSON in an element's text or attribute, or None. Many fields may read one script, so it is kept."""
        key = element.mem_id, attribute
        if key not in self._scripts:
            text = element.text() if attribute is None else attribute_of(element, attribute)
            self._scripts[key] = json_in_script(text or "")
        return self._scripts[key]

    def results(self, selector: str | None, expression: str, attribute: str | None = None) -> Iterator[Any]:
        """The result of the expression for each element that the selector picks, or else for the JSON body."""
        if selector is None:
            yield search(expression, self.json)
            return
        for element in self.elements(selector):
            yield search(expression, self.json_in(element, attribute))
