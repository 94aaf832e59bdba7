"""Finds the button that a visitor would press to log in.

It need not be the form's first button. In ASP.NET one form spans the page, and so holds the search button too.
"""

import math
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from raycrawl.records.forms import Control, Form
from raycrawl.web.html.content import attributes_of
from raycrawl.web.html.tokens import Token, tokens_of

_LOGS_IN = re.compile(r"(?:log|sign)[\W_]?[io]n|anmeld|connexion|connecter|entrar|iniciar", re.IGNORECASE).search
_DOES_OTHERWISE = re.compile(
    r"cancel|forgot|reset|recover|regist|sign[\W_]?up|create|search|abbrechen|annuler|\bsso\b|passkey"
    r"|\bwith (?:google|github|apple|facebook|microsoft)",
    re.IGNORECASE,
).search
_POST_BACK_TARGET = re.compile(r"""(?:__doPostBack|PostBackOptions)\(\s*["']([^"']+)""").search
_EVENT_TARGET = "__EVENTTARGET"


class _Button(NamedTuple):
    label: str  # This has all that says what it does: its name, its value and its text.
    entries: dict[str, str]  # A browser sends these when it is pressed.
    is_after_fields: bool = False
    is_link: bool = False


def with_button_pressed(form: Form, html: bytes, field_names: Collection[str]) -> Form:
    """The form with hidden fields for what its login button sends, and no other button. The job's own choice wins."""
    if any(each.name in field_names for each in form.controls if each.kind == "submit" or each.name == _EVENT_TARGET):
        return form
    buttons = _buttons_of(form, html.decode(errors="replace"), field_names)
    if (button := min(buttons, key=_unlikeness, default=None)) is None:
        return form
    kept = (each for each in form.controls if each.kind != "submit" and each.name not in button.entries)
    pressed = (Control(name, "hidden", (value,)) for name, value in button.entries.items())
    return form._replace(controls=(*kept, *pressed))


def _unlikeness(button: _Button) -> tuple[bool, ...]:
    return bool(_DOES_OTHERWISE(button.label)), not button.is_after_fields, not _LOGS_IN(button.label), button.is_link


def _buttons_of(form: Form, html: str, field_names: Collection[str]) -> list[_Button]:
    """The buttons of the smallest form in the markup that has all the inputs of `form`."""
    wanted = {each.name for each in form.controls if each.kind != "submit"}
    fewest_inputs = math.inf
    chosen: list[_Button] = []
    for tokens in _forms_among(tokens_of(html)):
        names, buttons = set[str](), []
        for token in tokens:
            attributes = dict(attributes_of(f" {token.attributes}"))
            if button := _button(token, attributes):
                buttons.append(button._replace(is_after_fields=not names.isdisjoint(field_names)))
            elif token.name != "a" and "name" in attributes:
                names.add(attributes["name"])
        if names >= wanted and len(names) < fewest_inputs:
            fewest_inputs, chosen = len(names), buttons
    return chosen


def _forms_among(tokens: Iterator[Token]) -> Iterator[list[Token]]:
    """The start tags of each form's controls and links."""
    for start in tokens:
        if start.name == "form" and not start.is_end:
            inside = []
            for token in tokens:
                if token.name == "form" and token.is_end:
                    break
                if token.name in ("input", "button", "select", "textarea", "a") and not token.is_end:
                    inside.append(token)
            yield inside


def _button(token: Token, attributes: dict[str, str]) -> _Button | None:
    name = attributes.get("name", "")
    value = attributes.get("value", "")
    kind = attributes.get("type", "").lower()
    text = "" if token.name == "input" else token.text[:100]
    # In ASP.NET a name begins with those of its containers, as in `Login1$Help`. Only its end says what it does.
    label = " ".join([name.rpartition("$")[2], value, attributes.get("alt", ""), text])
    if token.name == "input" and kind == "image":
        prefix = f"{name}." if name else ""
        return _Button(label, {f"{prefix}x": "1", f"{prefix}y": "1"})
    if kind == "submit" or (token.name == "button" and kind not in ("button", "reset")):
        return _Button(label, {name: value} if name else {})
    script = attributes.get("href", "") + attributes.get("onclick", "")
    if (token.name == "a" or kind == "button") and (target := _POST_BACK_TARGET(script)):
        return _Button(f"{target[1].rpartition('$')[2]} {label}", {_EVENT_TARGET: target[1]}, is_link=True)
    return None
