"""A seed that is more than a URL."""

from pydantic import Field, JsonValue

from raycrawl.config.section import Section


class SeedRequest(Section):
    url: str
    method: str | None = None
    body: str | None = None
    json_body: JsonValue = Field(None, alias="json")
