"""Reads the values of `extract` and `items` from a document.

A field's value is made in three steps: its selector or expression finds matches, its `regex` cuts them, and its `type`
converts them. A match that does not convert becomes None and is counted. No match, or an empty one, is not counted.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from selectolax.lexbor import LexborNode

from raycrawl.config.selections import SCOPE, Item, Selection
from raycrawl.config.url_patterns import capturing_pattern
from raycrawl.web.extraction.conversions import Context, as_text, converted
from raycrawl.web.extraction.document import Document, applies
from raycrawl.web.extraction.json_values import as_list, search

Row = dict[str, Any]

# Nested matches repeat their text, and links repeat their base, so a field could be far larger than its page.
_PER_CHARACTER, _AT_LEAST = 16, 2 * 2**20
_ATTRIBUTES_FOR_PEOPLE = (None, "title", "alt", "aria-label", "placeholder")


class FieldReader:
    """Reads one document. `unconverted` counts the values that did not convert, by job key.

    Its methods raise ValueError if one field of `extract`, or the items of one name, would be far larger than the page.
    """

    def __init__(self, document: Document) -> None:
        self._document = document
        self._limit = _AT_LEAST + _PER_CHARACTER * document.size
        self._used, self._reading = 0, ""
        self.unconverted: Counter[str] = Counter()

    def fields(self, selections: Mapping[str, Selection]) -> Row:
        """The fields of `extract`. One that is for HTML is left out of a JSON body's."""
        row = {}
        for name, field in selections.items():
            if field.selector and self._document.html is None:
                continue
            self._used, self._reading = 0, name
            if field.json_path:
                matches = self._document.results(field.selector, field.json_path, field.attribute)
            else:
                matches = self._texts(field, self._document.elements(field.selector or ""))
            row[name] = self._value(f"extract.{name}", field, matches, keeps_empty=not field.json_path)
        return row

    def items(self, name: str, item: Item) -> list[Row] | None:
        """The items of one name, in the page's order. The result is None if this page is no place to look for them."""
        source = self._document.html if item.selector else self._document.json
        if source is None or not applies(item.urls, self._document.url):
            return None
        self._used = 0
        self._reading = f"items.{name}"
        fields = [(column, f"items.{name}.{column}", field) for column, field in item.fields.items()]
        if item.json_path is None:
            return [
                {column: self._value(key, field, self._within(element, field)) for column, key, field in fields}
                for element in self._document.elements(item.selector or "")
            ]
        results = self._document.results(item.selector, item.json_path, item.attribute)
        return [
            {column: self._value(key, field, [search(field.json_path or "", entry)]) for column, key, field in fields}
            for entry in chain.from_iterable(map(as_list, results))
            if entry is not None and entry is not False  # A condition such as `kind == 'book' && @` gives false.
        ]

    def _within(self, item: LexborNode, field: Selection) -> Iterator[Any]:
        elements = self._document.tree.select_within(item, field.selector or SCOPE)
        if path := field.json_path:
            return (search(path, self._document.json_in(element, field.attribute)) for element in elements)
        return self._texts(field, elements)

    def _texts(self, field: Selection, elements: Iterable[LexborNode]) -> Iterator[str | None]:
        is_number = field.type in ("number", "integer")
        return (self._document.tree.value_of(element, field.attribute, is_number=is_number) for element in elements)

    def _value(self, key: str, field: Selection, matches: Iterable[Any], *, keeps_empty: bool = False) -> Any:
        """`keeps_empty` leaves empty text as it is, if the field has no type."""
        self._spend(1)
        is_json = field.json_path is not None
        is_data = is_json or field.attribute not in _ATTRIBUTES_FOR_PEOPLE
        context = Context(self._document.language, is_data)
        is_raw = field.type is None and field.regex is None
        found = (match for match in matches if match is not None)
        if field.many or not is_raw:
            found = (each for match in found for each in as_list(match))
        values = []
        for match, source in self._cut(field, found):
            if isinstance(match, str) and not match.strip() and not (is_raw and (is_json or keeps_empty)):
                match = None
            value = None if match is None else converted(match, field.type, context._replace(source=source))
            if value is None and match is not None:
                self.unconverted[key] += 1
            if field.many or match is not None:
                self._spend(len(str(value)))
                if not field.many:
                    return value
                values.append(value)
        return values if field.many else None

    def _cut(self, field: Selection, matches: Iterable[Any]) -> Iterator[tuple[Any, str]]:
        """Each match of the field's `regex` with the text that it is in. With no `regex`, the matches stay whole."""
        for match in matches:
            if field.regex is None:
                yield match, ""
            elif match is not None and not isinstance(match, list | dict):
                text = as_text(match)
                pattern = capturing_pattern(field.regex)
                for found in pattern.finditer(text):
                    # Of alternatives such as `(a)|(b)`, only one group takes part in a match.
                    if part := next(filter(None, found.groups()), None) if pattern.groups else found.group():
                        yield part.strip(), text

    def _spend(self, characters: int) -> None:
        self._used += characters
        if self._used > self._limit:
            raise ValueError(
                f"the matches of {self._reading} are over {self._limit:,} characters, which is too much for this page"
            )
