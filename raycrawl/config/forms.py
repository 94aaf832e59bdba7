"""The job keys about HTML forms: the form that logs in, and the search forms that are filled in."""

from typing import Annotated

from pydantic import Field

from raycrawl.config.section import Section
from raycrawl.config.values import Listed, Patterns, PositiveCount


class LoginForm(Section):
    """The `form` of an entry of `fetch.hosts`."""

    url: Annotated[str, Field(min_length=1)]  # This is the page that has the form. It may be relative to the host.
    fields: Annotated[dict[str, str], Field(min_length=1, repr=False)]
    success: Annotated[str, Field(min_length=1, max_length=2000)] | None = None  # Only a member's page matches this.


class Forms(Section):
    """Which search forms are filled in, and with what."""

    submit: bool = False
    """Whether to fill in [search forms](forms.md) that use GET."""
    values: dict[str, Annotated[list[str], Field(min_length=1), Listed]] = {}
    """The values to try in a field, by the field's name. They replace the ones that the crawl would choose."""
    max_requests: PositiveCount = 5000
    """The most times that one form is submitted."""
    allow: Patterns = []
    """Regular expressions. A form that uses POST or has a password is submitted only if its action matches one."""
