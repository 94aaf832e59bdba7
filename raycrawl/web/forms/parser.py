"""Finds the forms of a page and their controls.

No tree is built. A form runs from its start tag to the next `</form>`, whatever elements lie between, which is also how
a browser decides where a control belongs. Most pages repeat their site's forms, so each form's markup is read once.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

import numpy as np

from raycrawl.records.forms import Control, ControlKind, Form
from raycrawl.web.charsets import UTF8, encoding_named, with_query_encoded
from raycrawl.web.html.content import raw_attributes_of
from raycrawl.web.html.entities import unescape, unescape_attribute
from raycrawl.web.html.tokens import Token, tokens_of
from raycrawl.web.urls import resolve, without_route

MAX_FORMS, MAX_CONTROLS, MAX_OPTIONS = 100, 200, 5000
_MOST_FORM_BYTES, _MOST_REMEMBERED_BYTES = 2**20, 16 * 2**10

# Comments and scripts are matched only to pass over them. The group is the name of a tag that counts.
_FORM_OR_BASE = re.compile(
    rb"<(?:!--(?:[^-]++|-(?!->))*+|script[\s>](?:[^<]++|<(?!/script))*+|(form|base)[\s/>])", re.IGNORECASE
).match
_FORM, _BASE, _SCRIPT, _COMMENT = (int.from_bytes(name, "little") for name in (b"form", b"base", b"scri", b"!--"))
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


def forms_in(url: str, html: bytes, encoding: str) -> list[Form]:
    """The first MAX_FORMS forms that submit to an HTTP(S) URL. `html` is UTF-8, and `encoding` is what it came in."""
    forms: list[Form] = []
    base, position, tries = None, 0, 0
    for start in _likely_tags(html):
        if tries >= MAX_FORMS:
            break
        if start < position or not (tag := _FORM_OR_BASE(html, start)):
            continue
        position = tag.end()
        if tag[1] is None:
            continue
        tries += 1
        if tag[1].lower() == b"base":
            href = _first_tag(html[tag.start() : position + 8192]).get("href")
            base = base or (href and resolve(url, href))
            continue
        end = _FORM_END(html, position, position + _MOST_FORM_BYTES)
        position = end.end() if end else position + _MOST_FORM_BYTES
        markup = html[tag.start() : position]
        attributes, controls = (_read_again if len(markup) <= _MOST_REMEMBERED_BYTES else _read)(markup)
        if (name := attributes.get("id")) and f'form="{name}"'.encode() in html:
            controls = _with_outside_controls(name, html[: tag.start()], markup, html[position:])
        if form := _form(url, base or url, attributes, controls, encoding):
            forms.append(form)
    return forms


def _likely_tags(html: bytes) -> list[int]:
    """Where a form, a base, a script or a comment may begin, up to the last form.

    Every page of a crawl comes here, and a regular expression takes several times as long to pass over all its tags.
    """
    if len(html) < len("<form"):
        return []
    starts = np.flatnonzero(np.frombuffer(html, np.uint8)[:-4] == ord("<"))
    # Each number holds the four bytes after a `<`, in lower case.
    names = np.ndarray((len(html) - 4,), "<u4", html, 1, (1,))[starts] | np.uint32(0x20202020)
    if not len(forms := np.flatnonzero(names == _FORM)):
        return []
    names = names[: forms[-1] + 1]
    is_likely = (names == _FORM) | (names == _BASE) | (names == _SCRIPT) | (names & 0xFFFFFF == _COMMENT)
    likely: list[int] = starts[: len(names)][is_likely].tolist()
    return likely


def _form(url: str, base: str, attributes: Attributes, controls: tuple[Control, ...], encoding: str) -> Form | None:
    method, reference = attributes.get("method", "").lower(), attributes.get("action", "").strip()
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


_read_again = lru_cache(maxsize=512)(_read)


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
    menu, selected = _OpenControl(name, "menu"), []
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
