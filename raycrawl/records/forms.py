"""An HTML form as a value."""

from typing import Literal, NamedTuple

# A `menu` is a <select> or a group of radio buttons. An `other` holds a date, a number, an email address or the like.
ControlKind = Literal["text", "search", "textarea", "password", "hidden", "menu", "checkbox", "submit", "file", "other"]


class Control(NamedTuple):
    """One named input of a form. Radio buttons or checkboxes that share a name are one control."""

    name: str
    kind: ControlKind
    defaults: tuple[str, ...] = ()  # A browser sends these values if the visitor changes nothing.
    options: tuple[str, ...] = ()  # A menu or a checkbox offers these values. A button has its one value here.


class Form(NamedTuple):
    action: str  # This is an absolute URL.
    method: Literal["GET", "POST"]
    controls: tuple[Control, ...]
    encoding: str = "utf-8"  # This is the character encoding in which the values are sent.
    is_multipart: bool = False

    @property
    def has_password(self) -> bool:
        return any(control.kind == "password" for control in self.controls)


class FormFindings(NamedTuple):
    """What a page tells the shard that fills in its host's forms."""

    forms: tuple[Form, ...] = ()
