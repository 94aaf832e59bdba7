"""The job keys that say what to take from a page: `extract`, `items` and `follow`.

CSS is not checked here, because that needs a parser: see web/extraction/checks.py.
"""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from raycrawl.config.fields import MAX_COLUMNS, checked_item_field_name
from raycrawl.config.section import Section
from raycrawl.config.values import AnyCase, Patterns, checked_pattern

SCOPE = ":scope"  # In a field of an item, this selector stands for the item's own element.
FieldType = Literal["text", "integer", "number", "boolean", "date"]

# A selector may end in `::text` or `::attr(name)`, as in Scrapy. The groups are the selector and the attribute.
_SCRAPY_ENDING = re.compile(r"""(.*)::(?:text|attr\(\s*["']?([^\s"')]+)["']?\s*\))\s*""", re.DOTALL)


def _jmespath(expression: str) -> str:
    import jmespath  # Most jobs have no expression, and every command loads this module.
    from jmespath.functions import Functions

    try:
        pending: list[Any] = [jmespath.compile(expression).parsed]
    except (ValueError, RecursionError):
        hint = 'put a name with @, - or : in double quotes, as in "@type"'
        if expression.startswith(("$", ".")):
            hint = "begin with a name, as in data.items, with no $ or dot before it"
        raise ValueError(f"not a JMESPath expression; {hint}") from None
    # The library looks at a function only when it is called, which would be in the middle of the crawl.
    functions: dict[str, Any] = Functions.FUNCTION_TABLE
    while pending:
        node = pending.pop()
        pending += [child for child in node["children"] if isinstance(child, dict)]
        if node["type"] != "function_expression":
            continue
        if node["value"] not in functions:
            raise ValueError(f"JMESPath has no function {node['value']}")
        signature = functions[node["value"]]["signature"]
        given = len(node["children"])
        if given < len(signature) or (given > len(signature) and not signature[-1].get("variadic")):
            raise ValueError(f"the function {node['value']} takes {len(signature)} argument(s), not {given}")
    return expression


Expression = Annotated[str, Field(min_length=1, max_length=2000)]
JsonPath = Annotated[Expression, AfterValidator(_jmespath)]


def require_distinct(names: Iterable[str]) -> None:
    """Raise ValueError if SQL could not tell two of the names apart."""
    seen: dict[str, str] = {}
    for name in names:
        if seen.setdefault(name.lower(), name) != name:
            raise ValueError(
                f"SQL cannot tell {seen[name.lower()]} from {name}: they differ only in case, so rename one"
            )


class _Source(Section):
    """Where values come from: elements, a JSON body, or with both keys the JSON inside elements."""

    selector: Expression | None = None
    json_path: JsonPath | None = Field(None, alias="json")
    attribute: Expression | None = None

    @model_validator(mode="before")
    @classmethod
    def _spelled_out(cls, given: Any) -> Any:
        if not isinstance(given, str | dict | cls):
            raise ValueError("give a selector, in quotes if it begins with # or [")
        given = {"selector": given} if isinstance(given, str) else given
        if isinstance(given, dict) and (ending := _SCRAPY_ENDING.fullmatch(str(given.get("selector")))):
            return given | {"selector": ending[1].strip() or SCOPE, "attribute": given.get("attribute") or ending[2]}
        return given


class Selection(_Source):
    """One field of `extract` or of an item. A plain string stands for a selection that has only a selector."""

    many: bool = False
    type: Annotated[FieldType, AnyCase] | None = None
    regex: Annotated[Expression, AfterValidator(checked_pattern)] | None = None


class Item(_Source):
    """One entry of `items`: where a page has such things, and the fields of each.

    If the item has `json`, so has each of its fields, and a plain string stands for that expression.
    """

    urls: Patterns = []
    fields: Annotated[
        dict[Annotated[str, AfterValidator(checked_item_field_name)], Selection],
        Field(min_length=1, max_length=MAX_COLUMNS),
    ]

    @model_validator(mode="before")
    @classmethod
    def _with_json_fields(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and given.get("json") and isinstance(given.get("fields"), dict)):
            return given
        fields = {name: {"json": field} if isinstance(field, str) else field for name, field in given["fields"].items()}
        for name, field in fields.items():
            if isinstance(field, dict) and field.get("json") is None:
                fields[name] = field | {"json": "@"}
        return given | {"fields": fields}

    @field_validator("fields")
    @classmethod
    def _distinct(cls, fields: dict[str, Selection]) -> dict[str, Selection]:
        require_distinct(fields)
        return fields

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.selector or self.json_path):
            raise ValueError("give a selector, json or both; for one item a page, give `selector: html`")
        if self.attribute and not (self.selector and self.json_path):
            raise ValueError("an item's attribute holds its JSON, so it needs both selector and json")
        for name, field in self.fields.items():
            if self.json_path and (field.selector or field.attribute or not field.json_path):
                raise ValueError(f"the item is JSON, so its field {name} takes json, and no selector or attribute")
        return self


def _named(items: Any) -> Any:
    is_one_item = isinstance(items, dict) and any(isinstance(items.get(key), str) for key in ("selector", "json"))
    if is_one_item or isinstance(items, list):
        raise ValueError("give the item a name, as in `items: {products: {selector: .product, fields: {name: h2}}}`")
    return items


Items = Annotated[dict[str, Item], Field(max_length=100), BeforeValidator(_named)]


class FollowRule(_Source):
    """One entry of `follow`. A plain string stands for a rule that has only a selector."""

    parameter: Expression | None = None
    urls: Patterns = []

    @property
    def limits_links(self) -> bool:
        """Whether the rule picks among a page's links. A rule with `json` only adds to them."""
        return self.json_path is None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.selector in ("true", "false"):  # As a selector it would match nothing, and so end the crawl.
            raise ValueError(f"give a selector or json, not {self.selector}; with no rule, every link is followed")
        if self.parameter and not self.json_path:
            raise ValueError("parameter needs json, which says where the parameter's value is")
        if not (self.selector or self.json_path):
            raise ValueError("give a selector, json or both")
        if self.attribute and not self.selector:
            raise ValueError("attribute needs a selector")
        return self
