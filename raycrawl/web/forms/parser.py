"""Finds the forms of a page and their controls.

No tree is built. A form runs from its start tag to the next `</form>`, whatever elements lie between, which is also how
a browser decides where a control belongs. Most pages repeat their site's forms, so each form's markup is read once.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

from raycrawl.records.forms import Control, ControlKind, Form
from raycrawl.web.charsets import UTF8, encoding_named, with_query_encoded
from raycrawl.web.forms.offsets import form_offsets_in
from raycrawl.web.html.content import raw_attributes_of
from raycrawl.web.html.entities import unescape, unescape_attribute
from raycrawl.web.html.markup import FormHints
from raycrawl.web.html.tokens import Token, tokens_of
from raycrawl.web.urls import resolve, without_route

MAX_FORMS, MAX_CONTROLS, MAX_OPTIONS = 100, 200, 5000
_MOST_FORM_BYTES, _MOST_BASE_BYTES, _MOST_CACHED_BYTES = 2**20, 8 * 2**10, 16 * 2**10

_FORM_END = re.compile(rb"</form[\s/>]", re.IGNORECASE).search
_TAG_WITH_OWNER = re.compile(r"<(?:input|select|textarea|button)\s[^<>]*?(?<=\s)form\s*=", re.IGNORECASE)
_INPUT_KINDS: dict[str, ControlKind | None] = {
    "search": "search",
    "password": "password",
    "hidden": "hidden",
    "radio": "menu",
    "checkbox": "checkbox",
    "submit": "submit",
    "file": "file",
    **dict.fromkeys(("button", "reset", "image"), None),
    **dict.fromkeys("color date datetime-local email month number range tel time url week".split(), "other"),
}

Attributes = dict[str, str]


def forms_in(url: str, html: bytes, encoding: str, hints: FormHints | None = None) -> list[Form]:
    """The distinct forms that submit to an HTTP(S) URL, among the first MAX_FORMS.

    `html` is UTF-8, and `encoding` is what it came in.
    """
    offsets, has_owner_attribute = hints or (form_offsets_in(html), True)
    forms: dict[bytes, Form | None] = {}
    base, end = None, 0
    for start in islice(offsets, MAX_FORMS):
        if start < end:
            continue  # A browser ignores a form within a form.
        if html[start : start + 5].lower() == b"<base":
            href = _first_tag(html[start : start + _MOST_BASE_BYTES]).get("href")
            base = base or (href and resolve(url, href))
            continue
        end_tag = _FORM_END(html, start, start + _MOST_FORM_BYTES)
        end = end_tag.end() if end_tag else start + _MOST_FORM_BYTES
        if (markup := html[start:end]) in forms:
            continue
        attributes, controls = (_read_cached if len(markup) <= _MOST_CACHED_BYTES else _read)(markup)
        if has_owner_attribute and (name := attributes.get("id")) and f'form="{name}"'.encode() in html:
            controls = _with_outside_controls(name, html[:start], markup, html[end:])
        forms[markup] = _form(url, base or url, attributes, controls, encoding)
    return list(dict.fromkeys(filter(None, forms.values())))


def _form(url: str, base: str, attributes: Attributes, controls: tuple[Control, ...], encoding: str) -> Form | None:
    method = attributes.get("method", "").lower()
    reference = attributes.get("action", "").strip()
    action = resolve(base, with_query_encoded(reference, encoding)) if reference else without_route(url)
    if action is None or method == "dialog":
        return None
    accepted = (encoding_named(label) for label in attributes.get("accept-charset", "").split())
    encoding = next(filter(None, accepted), encoding)
    is_multipart = method == "post" and attributes.get("enctype", "").lower() == "multipart/form-data"
    encoding = UTF8 if encoding.startswith("utf-") else encoding
    return Form(action, "POST" if method == "post" else "GET", controls, encoding, is_multipart)


def _read(markup: bytes) -> tuple[Attributes, tuple[Control, ...]]:
    attributes, reader = _first_tag(markup), _ControlReader()
    reader.read(markup.decode(errors="replace"), attributes.get("id", ""), is_inside=True)
    return attributes, reader.controls()


_read_cached = lru_cache(maxsize=512)(_read)


def _with_outside_controls(form_id: str, before: bytes, markup: bytes, after: bytes) -> tuple[Control, ...]:
    """A control anywhere on the page can name its form in the attribute `form`."""
    reader = _ControlReader()
    for part in (before, markup, after):
        text = part[:_MOST_FORM_BYTES].decode(errors="replace")
        if part is markup or _TAG_WITH_OWNER.search(text):
            reader.read(text, form_id, is_inside=part is markup)
    return reader.controls()


def _first_tag(markup: bytes) -> Attributes:
    return next(map(_attributes, islice(tokens_of(markup.decode(errors="replace")), 1, None)), {})


def _attributes(tag: Token) -> Attributes:
    """Of two attributes with one name, the first counts."""
    return {name: unescape_attribute(value) for name, value in reversed(raw_attributes_of(f" {tag.attributes}"))}


@dataclass
class _OpenControl:
    name: str
    kind: ControlKind
    defaults: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)


class _ControlReader:
    """Collects the controls of one form, in the page's order. Those that are disabled or have no name are left out."""

    def __init__(self) -> None:
        self._controls: list[_OpenControl] = []
        self._groups: dict[tuple[str, ControlKind], _OpenControl] = {}

    def controls(self) -> tuple[Control, ...]:
        return tuple(
            Control(each.name, each.kind, tuple(each.defaults), tuple(dict.fromkeys(each.options[:MAX_OPTIONS])))
            for each in self._controls
        )

    def read(self, markup: str, form_id: str, *, is_inside: bool) -> None:
        tokens = tokens_of(markup)
        for token in tokens:
            if len(self._controls) >= MAX_CONTROLS:
                return
            if token.is_end or token.name not in ("input", "select", "textarea", "button"):
                continue
            attributes = _attributes(token)
            is_owned = attributes["form"] == form_id if "form" in attributes else is_inside
            if not (is_owned and (name := attributes.get("name"))) or "disabled" in attributes:
                continue
            if token.name == "select":
                self._controls.append(_menu(name, tokens, takes_several="multiple" in attributes))
            elif token.name == "textarea":
                self._controls.append(_OpenControl(name, "textarea", [unescape(token.text).removeprefix("\n")]))
            elif kind := _kind(token.name, attributes.get("type", "").lower()):
                self._add_input(name, kind, attributes)

    def _add_input(self, name: str, kind: ControlKind, attributes: Attributes) -> None:
        if kind == "submit":
            self._controls.append(_OpenControl(name, kind, options=[attributes.get("value", "")]))
        elif kind not in ("menu", "checkbox"):
            self._controls.append(_OpenControl(name, kind, [attributes.get("value", "")]))
        else:
            if (group := self._groups.get((name, kind))) is None:
                group = self._groups[name, kind] = _OpenControl(name, kind)
                self._controls.append(group)
            group.options.append(value := attributes.get("value", "on"))
            if "checked" in attributes:
                if kind == "menu":
                    group.defaults.clear()
                group.defaults.append(value)


def _kind(element: str, input_type: str) -> ControlKind | None:
    if element == "button":
        return None if input_type in ("button", "reset") else "submit"
    return _INPUT_KINDS.get(input_type, "text")


def _menu(name: str, tokens: Iterator[Token], *, takes_several: bool) -> _OpenControl:
    """Reads up to the end of a `select`. If no option is selected, a browser selects the first."""
    menu = _OpenControl(name, "menu")
    selected = []
    for token in tokens:
        if token.name == "select":
            break
        if token.name == "option" and not token.is_end:
            attributes = _attributes(token)
            value = attributes.get("value", " ".join(unescape(token.text).split()))
            if "disabled" not in attributes:
                menu.options.append(value)
            if "selected" in attributes:
                selected.append(None if "disabled" in attributes else value)
    chosen = selected if takes_several else selected[-1:] or menu.options[:1]
    menu.defaults = [value for value in chosen if value is not None]
    return menu
