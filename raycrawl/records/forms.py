"""An HTML form as a value, and what passes between a fetch task and the shard that fills the form in."""

import json
from collections.abc import Callable
from typing import Literal, NamedTuple

TEXT_FOR_WORDS = 2000  # Words for a search box are taken from this many characters of a page.

# A `menu` is a <select> or a group of radio buttons. An `other` holds a date, a number, an email address or the like.
ControlKind = Literal["text", "search", "textarea", "password", "hidden", "menu", "checkbox", "submit", "file", "other"]
Change = Callable[[str], str]


class Control(NamedTuple):
    """One named input of a form. Radio buttons or checkboxes that share a name are one control."""

    name: str
    kind: ControlKind
    defaults: tuple[str, ...] = ()  # A browser sends these values if the visitor changes nothing.
    options: tuple[str, ...] = ()  # A menu or a checkbox offers these values. A button has its one value here.


class Form(NamedTuple):
    """A form as its page offers it: where it is sent, how, and the controls whose values make up a submission."""

    action: str  # This is an absolute URL.
    method: Literal["GET", "POST"]
    controls: tuple[Control, ...]
    encoding: str = "utf-8"  # This is the character encoding in which the values are sent.
    is_multipart: bool = False
    refusal: str | None = None  # Once its page is read, this says why the job does not submit it.

    @property
    def has_password(self) -> bool:
        return any(control.kind == "password" for control in self.controls)

    def without_secrets(self, in_url: Change, in_text: Change) -> "Form":
        controls = tuple(
            Control(in_text(name), kind, tuple(map(in_text, defaults)), tuple(map(in_text, options)))
            for name, kind, defaults, options in self.controls
        )
        return self._replace(action=in_url(self.action), controls=controls)


# This says why a result page is requested. `empty` asks for the page with no results, `witness` looks for a short list
# of results, and `trial` repeats such a query with another value of a menu. A `link` was made by the site, not by us.
Purpose = Literal["empty", "witness", "trial", "search", "link"]


class Submission(NamedTuple):
    """Which page of which query a request is for."""

    form_id: str
    purpose: Purpose
    values: tuple[tuple[str, str], ...]  # These are sorted by name. The form's other fields keep their defaults.
    page: int = 1

    def to_json(self) -> str:
        return json.dumps(self)

    @staticmethod
    def from_json(text: str) -> "Submission":
        form_id, purpose, values, page = json.loads(text)
        return Submission(form_id, purpose, tuple(map(tuple, values)), page)


class FormFindings(NamedTuple):
    """What a page tells the shards if forms are filled in. A result page has only `links` and `rows`."""

    forms: tuple[Form, ...] = ()  # These may be submitted.
    text: str = ""  # This is the start of the page's text, from which words are taken.
    links: tuple[tuple[str, str], ...] = ()  # Each pair is a link's target and its text.
    rows: tuple[tuple[str, str], ...] = ()  # Each pair is the tag and class of a block, and its text.

    def without_secrets(self, in_url: Change, in_text: Change) -> "FormFindings":
        return FormFindings(
            tuple(form.without_secrets(in_url, in_text) for form in self.forms),
            in_text(self.text),
            tuple((in_url(url), in_text(text)) for url, text in self.links),
            tuple((in_text(block), in_text(text)) for block, text in self.rows),
        )


class FormSighting(NamedTuple):
    """A form that may be submitted, on its way to the shard that owns its action."""

    form: Form
    page: str
    depth: int
    text: str


class StoredResult(NamedTuple):
    """A result page that an earlier shard asked for."""

    url: str
    submission: Submission
    is_waiting: bool = False
    findings: FormFindings | None = None  # This is None unless the answer was a page.
    location: str | None = None
    status: int | None = None


# A rebuilt shard is told these. The pair is the URL and the text of a page that is no result page.
FormEvent = FormSighting | StoredResult | tuple[str, str]
