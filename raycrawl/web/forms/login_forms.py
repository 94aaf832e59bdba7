"""Recognises the login form, the login page, and a page that only leads on from a login."""

import re
from collections.abc import Collection, Iterable, Mapping

from raycrawl.records.forms import Form
from raycrawl.web.html.content import attributes_of
from raycrawl.web.http.headers import refresh_target
from raycrawl.web.parameters import parameters_of
from raycrawl.web.urls import host_of, path_of, route_as_path

_TYPED = ("text", "textarea", "password", "other")
_META_TAGS = re.compile(r"<meta\s[^<>]*+>", re.IGNORECASE).findall
_WITHOUT_SCRIPTS = re.compile(r"<noscript[\s>](?:[^<]++|<(?!/noscript))*+", re.IGNORECASE)
_HEAD_BYTES = 2**16


def login_form_among(forms: Iterable[Form], field_names: Collection[str]) -> Form | None:
    """The form that has all these fields. A form to register has them too, but leaves more for the visitor to type."""

    def unlikeness(form: Form) -> tuple[bool, int]:
        left = sum(1 for each in form.controls if each.kind in _TYPED and each.name not in field_names)
        return not form.has_password, left

    suitable = (form for form in forms if {control.name for control in form.controls}.issuperset(field_names))
    return min(suitable, key=unlikeness, default=None)


def is_among_pages(url: str, pages: Iterable[str]) -> bool:
    """Whether the URL is one of these pages. It may have further parameters, such as the page to return to."""
    return any(
        _place(url) == _place(page) and set(parameters_of(url)).issuperset(parameters_of(page)) for page in pages
    )


def refresh_of(html: bytes, headers: Mapping[str, str]) -> str | None:
    """Where the page sends its visitor after a moment, as many sites do after a login."""
    head = _WITHOUT_SCRIPTS.sub("", html[:_HEAD_BYTES].decode(errors="replace"))
    tags = (dict(attributes_of(tag)) for tag in _META_TAGS(head))
    contents = (tag.get("content", "") for tag in tags if tag.get("http-equiv", "").lower() == "refresh")
    return next(filter(None, map(refresh_target, [headers.get("refresh", ""), *contents])), None)


def _place(url: str) -> tuple[str, str]:
    return host_of(url), path_of(route_as_path(url)).partition(";")[0].rstrip("/")
