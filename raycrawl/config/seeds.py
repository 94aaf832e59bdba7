"""A seed that is a request with a method and a body. inputs/seeds.py turns one into a URL."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, JsonValue, Tag, model_validator

from raycrawl.config.section import Section


def _upper_case(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


def _text_or_fields(value: Any) -> Any:
    """Give every field a list of values. A field with no value is sent empty, as a browser sends it."""
    if value is None or isinstance(value, str):
        return value
    if not isinstance(value, dict):
        raise ValueError("give text or a mapping of form fields, or use `json`")
    fields = {}
    for name, given in value.items():
        values = given if isinstance(given, list) else [given]
        if not all(isinstance(each, str | int | float | None) for each in values):
            raise ValueError(f"the form field {name} needs text or a list of texts; use `json` for nested values")
        fields[name] = list(map(_field_text, values))
    return fields


def _field_text(value: str | float | None) -> str:
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


class SeedRequest(Section):
    """An entry of `seeds` that is a mapping. By default the method is POST if there is a body, and else GET."""

    url: str
    method: Annotated[Literal["GET", "POST", "PUT", "PATCH", "QUERY"] | None, BeforeValidator(_upper_case)] = None
    body: Annotated[str | dict[str, list[str]] | None, BeforeValidator(_text_or_fields)] = Field(None, repr=False)
    json_body: JsonValue = Field(None, alias="json", repr=False)

    @property
    def has_body(self) -> bool:
        return self.body is not None or self.json_body is not None

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        if self.body is not None and self.json_body is not None:
            raise ValueError("give `body` or `json`, not both")
        if self.has_body and self.method == "GET":
            raise ValueError("a GET has no body; put the values in the URL's query, or leave out `method`")
        if (self.has_body or self.method not in (None, "GET")) and re.search(r"#[/!]", self.url):
            raise ValueError("a URL with a route, such as #/page, can only be fetched with GET")
        return self


# Pydantic puts these two into the place of an error, and inputs/job_file.py leaves them out.
SEED_TAGS = _URL, _REQUEST = "[url]", "[request]"

Seed = Annotated[
    Annotated[str, Tag(_URL)] | Annotated[SeedRequest, Tag(_REQUEST)],
    Discriminator(lambda seed: _REQUEST if isinstance(seed, dict | SeedRequest) else _URL),
]
