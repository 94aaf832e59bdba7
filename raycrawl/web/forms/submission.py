"""What a browser sends for a form, by the HTML Standard's rules for form submission."""

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from urllib.parse import quote_plus

from raycrawl.records.forms import Control, Form
from raycrawl.web.charsets import codec_of
from raycrawl.web.http.payloads import Payload, with_payload

Entry = tuple[str, str]

_LINE_BREAK = re.compile(r"\r\n?|\n")
_IN_PART_NAME = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})


def entries(form: Form, values: Mapping[str, str], button: Control | None = None) -> list[Entry]:
    """The names and values to send. A control that is not in `values` keeps its default.

    `button` is the one that is pressed, by default the first. A value for a name that the form lacks goes last.
    """
    buttons = [control for control in form.controls if control.kind == "submit"]
    button = button or next((each for each in buttons if each.name in values), next(iter(buttons), None))
    # A hidden input often gives the value for an unticked checkbox of the same name, so the last control is filled in.
    filled = {each.name: each for each in form.controls if each.kind != "submit" or each is button}
    sent: list[Entry] = []
    for control in form.controls:
        if control.name in values and filled.get(control.name) is control:
            sent.append((control.name, values[control.name]))
        else:
            sent += [(control.name, value) for value in (control.options if control is button else control.defaults)]
    return sent + [(name, value) for name, value in values.items() if name not in filled]


def payload(form: Form, entries: Sequence[Entry]) -> Payload:
    """The body of a form that uses POST."""
    if not form.is_multipart:
        return Payload("POST", "application/x-www-form-urlencoded", _query(form, entries).encode(), is_form=True)
    parts = [
        b'Content-Disposition: form-data; name="%b"\r\n\r\n%b\r\n'
        % (_encoded(form, name.translate(_IN_PART_NAME)), _encoded(form, value))
        for name, value in entries
    ]
    # Equal entries give an equal body, so that the seen test knows a submission again.
    boundary = sha256(b"".join(parts)).hexdigest()[:32]
    body = b"".join(b"--%b\r\n%b" % (boundary.encode(), part) for part in parts) + f"--{boundary}--\r\n".encode()
    return Payload("POST", f"multipart/form-data; boundary={boundary}", body, is_form=True)


def url_of(form: Form, entries: Sequence[Entry]) -> str:
    """The submission as a URL. With GET, the entries replace any query that the action has."""
    if form.method == "POST":
        return with_payload(form.action, payload(form, entries))
    path = form.action.partition("?")[0]
    query = _query(form, entries)
    return f"{path}?{query}" if query else path


def _query(form: Form, entries: Sequence[Entry]) -> str:
    return "&".join("=".join(quote_plus(_encoded(form, text), safe="*") for text in entry) for entry in entries)


def _encoded(form: Form, text: str) -> bytes:
    return codec_of(form.encoding).encode(_LINE_BREAK.sub("\r\n", text), "xmlcharrefreplace")[0]
