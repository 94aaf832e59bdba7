"""The job keys that say what to take from a page: `extract`, `items` and `follow`."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from raycrawl.config.fields import MAX_COLUMNS
from raycrawl.config.section import Section
from raycrawl.config.values import Patterns

Expression = Annotated[str, Field(min_length=1, max_length=2000)]
FieldType = Literal["text", "integer", "number", "boolean", "date"]

# A selector may end in `::text` or `::attr(name)`, as in Scrapy. The groups are the selector and the attribute.
_SCRAPY_ENDING = re.compile(r"""(.*)::(?:text|attr\(\s*["']?([^\s"')]+)["']?\s*\))\s*""", re.DOTALL)


class Selection(Section):
    """One field of `extract`. A plain string stands for a selection that has only a selector."""

    selector: Expression | None = None
    json_path: Expression | None = Field(None, alias="json")
    attribute: str | None = None
    many: bool = False
    type: FieldType | None = None
    regex: Expression | None = None

    @model_validator(mode="before")
    @classmethod
    def _spelled_out(cls, given: Any) -> Any:
        if not isinstance(given, str | dict | Selection):
            raise ValueError("give a selector, in quotes if it begins with # or [")
        given = {"selector": given} if isinstance(given, str) else given
        if isinstance(given, dict) and (ending := _SCRAPY_ENDING.fullmatch(str(given.get("selector")))):
            return {"attribute": ending[2]} | given | {"selector": ending[1]}
        return given


class Item(Section):
    """One entry of `items`: where a page has such things, and the fields of each."""

    selector: Expression | None = None
    json_path: Expression | None = Field(None, alias="json")
    urls: Patterns = []
    fields: Annotated[dict[str, Selection], Field(min_length=1, max_length=MAX_COLUMNS)]


class FollowRule(Section):
    """One entry of `follow`."""

    selector: Expression | None = None
    json_path: Expression | None = Field(None, alias="json")
    parameter: Expression | None = None
    urls: Patterns = []
