"""Which forms count as the same, which of them may be submitted, and what may be stored of one."""

import json
import re
from functools import lru_cache

from raycrawl.config.job import Job
from raycrawl.config.url_patterns import SlowPattern, UrlPatterns
from raycrawl.records.forms import Control, Form
from raycrawl.web.documents.unsafe_links import unsafe_reason_of
from raycrawl.web.forms.submission import entries, url_of
from raycrawl.web.patterns import is_token, segments_of
from raycrawl.web.urls import fingerprint, origin_of

_NAMES_SECRET = re.compile(r"token|key|secret|sess|sid|auth|nonce|[cx]srf|pass|sig|hash|sectok|state|code", re.I).search
_IS_PLAIN_VALUE = re.compile(r"[A-Z]?[a-z]{0,16}(?:[_:/. -][A-Z]?[a-z]{1,16}){0,2}|\d{1,3}").fullmatch
_NAMES_QUERY = re.compile(r"^(?:q|s|k|kw|text|terms?|words?)$|query|search|keyword|find", re.I).search
_NAMES_MESSAGE = re.compile(
    r"e-?mail|phone|message|comment|captcha|coupon|voucher|quantity|^qty$|^amount$", re.I
).search
_IS_SIGN_UP = re.compile(r"newsletter|sign[-_]?up|register|checkout|(?:cart|basket)[-_/]add", re.I).search
_NUMBER = re.compile(r"\d+")


def form_id(form: Form) -> str:
    """Forms are the same if they differ only in values, in hidden fields, or in their paths' numbers and tokens."""
    return _form_id(form, family_id(form))


def _form_id(form: Form, family: str) -> str:
    path = [
        "#" if is_token(part) or _NUMBER.fullmatch(part) else part
        for part in segments_of(form.action.partition("?")[0])
    ]
    return f"{fingerprint(repr((family, path))):016x}"


def family_id(form: Form) -> str:
    """This ignores the path too. A form with no action submits to each page that repeats it, and is still one form."""
    shown = [each for each in form.controls if each.kind not in ("hidden", "submit")]
    names = sorted({_NUMBER.sub("#", each.name) for each in shown or form.controls})
    return f"{fingerprint(repr((form.method, origin_of(form.action), names))):016x}"


def submits_to(form: Form, url: str) -> bool:
    return form.action.partition("?")[0] == url.partition("#")[0].partition("?")[0]


def search_box(form: Form) -> Control | None:
    boxes = [each for each in form.controls if each.kind in ("search", "text") and not _NAMES_MESSAGE(each.name)]
    return min(boxes, key=lambda each: (each.kind != "search", not _NAMES_QUERY(each.name)), default=None)


def may_be_secret(control: Control) -> bool:
    """Only a short word or a small number under an ordinary name is surely no secret, as in `type=book`."""
    return bool(_NAMES_SECRET(control.name)) or not all(map(_IS_PLAIN_VALUE, control.defaults))


@lru_cache(maxsize=256)
def stored_form(form: Form) -> tuple[str, str, str]:
    """The form's id, its family's id, and the form as JSON, without what was typed in and what may be secret.

    A form that is to be submitted keeps its hidden values. A resumed search needs them, and its URLs hold them anyway.
    """
    is_submitted = form.refusal is None
    controls = [each if _is_stored(each, is_submitted) else each._replace(defaults=()) for each in form.controls]
    action = form.action if form.method == "POST" else form.action.partition("?")[0]
    fields = form._asdict() | {"action": action, "controls": [each._asdict() for each in controls]}
    del fields["refusal"]
    family = family_id(form)
    return _form_id(form, family), family, json.dumps(fields)


def _is_stored(control: Control, is_submitted: bool) -> bool:
    if control.kind in ("hidden", "checkbox"):
        return is_submitted or not may_be_secret(control)
    return control.kind == "menu"


def form_from_json(text: str) -> Form:
    fields = json.loads(text)
    controls = (
        Control(each["name"], each["kind"], tuple(each["defaults"]), tuple(each["options"]))
        for each in fields.pop("controls")
    )
    return Form(controls=tuple(controls), **fields)


class FormRules:
    """The job's rules about which forms may be submitted. The scope is applied later, to each submission."""

    def __init__(self, job: Job) -> None:
        self._values = job.forms.values
        self._allow = UrlPatterns("forms.allow", job.forms.allow)
        self.refusal = lru_cache(maxsize=256)(self._refusal)

    def _refusal(self, form: Form) -> str | None:
        """Why the form is not submitted even with `forms.submit`, or None. docs/forms.md explains the reasons."""
        if any(control.kind == "file" for control in form.controls):
            return "file"
        if (form.has_password or form.method == "POST") and not self._is_named(form):
            return "password" if form.has_password else "post"
        if _may_change_something(form) and not self._is_named(form):
            return "unsafe"
        has_choice = any(len(each.options) > 1 or each.name in self._values for each in form.controls)
        return None if has_choice or search_box(form) else "no_fields"

    def _is_named(self, form: Form) -> bool:
        self._allow.limit.begin_batch()
        try:
            return bool(self._allow) and self._allow.first_match(form.action) is not None
        except SlowPattern:
            return False


def _may_change_something(form: Form) -> bool:
    """Judge the URLs that the form can make. A token beside a search box is no sign: some sites add one to all."""
    box = search_box(form)
    is_search = box is not None and (box.kind == "search" or bool(_NAMES_QUERY(box.name)))
    if _IS_SIGN_UP(form.action.partition("?")[0].removeprefix(origin_of(form.action))) and not is_search:
        return True
    typed = [each for each in form.controls if each.kind not in ("hidden", "submit", "checkbox")]
    if not is_search and any(each.kind == "textarea" or _NAMES_MESSAGE(each.name) for each in typed):
        return True
    sent = [(name, value) for name, value in entries(form, {}) if not (is_search and _NAMES_SECRET(name))]
    commands = [
        each for each in form.controls if each.kind == "menu" and each.name.lower() in ("action", "do", "op", "cmd")
    ]
    sent += [(each.name, value) for each in commands for value in each.options]
    if box:
        sent = [(name, value) for name, value in sent if name != box.name]  # Its default may echo any query.
    return unsafe_reason_of(url_of(form._replace(method="GET"), sent)) is not None
