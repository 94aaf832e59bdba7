"""The syntax of Apache's LogFormat and nginx's log_format, as people copy them from a configuration file.

Both become one list of literal texts and variables. Apache's directives get the names of nginx's variables.
"""

import re
from typing import NamedTuple

from raycrawl.errors import BadInput

_WORD = re.compile(r"""#[^\n]*|"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s"';][^\s;]*)|;\s*|(\S)""", re.DOTALL)
_KEYWORD = re.compile(r"(?i)(log_format|LogFormat|CustomLog)\s")
# A format without its keyword may still be in the configuration's quotes. But the quotes of `"$host" "$request"` are
# part of the format, so double quotes count only if they enclose the whole, or pieces that hold their own spaces.
_IN_QUOTES = re.compile(
    r"""(?:[\w-]+\s+)?(?:escape=\w+\s+)?'.*'\s*;?|.*"\s*;|"(?:[^"\\]|\\.)*"(?:\s+[\w-]+)?|"(?:[^"\\]|\\.)* "\s+".*""",
    re.DOTALL,
)
_ESCAPES = {"t": "\t", "n": "", "r": "", '"': '"', "'": "'", "\\": "\\"}
_NGINX_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
_APACHE_DIRECTIVE = re.compile(r"%[!\d,<]*(>?)(?:\{([^}]*)\})?[<>]?(\^..|.?)")
_APACHE_NAMES = {
    "a": "remote_addr",
    "h": "remote_host",
    "u": "remote_user",
    "t": "bracketed_time",
    "r": "request",
    "m": "request_method",
    "U": "uri",
    "q": "query_with_mark",
    "H": "server_protocol",
    "s": "status_code",
    "b": "body_bytes_sent",
    "B": "body_bytes_sent",
    "O": "bytes_sent",
    "v": "server_name",
    "V": "host",
    "p": "server_port",
}
_OTHER_APACHE_LETTERS = [*"ACDILPRSTXcefklnox", "^ti", "^to", "^FB"]


class Variable(NamedTuple):
    name: str
    spelling: str  # This is how the user wrote it.
    time_format: str | None = None  # This is the FORMAT of Apache's %{FORMAT}t.


def parts_of(given: str) -> list[str | Variable]:
    """Split a format into its literal texts and its variables."""
    text = re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), _without_configuration(given))
    is_nginx = re.search(r"\$\{?[A-Za-z]", text)
    parts: list[str | Variable] = []
    end = 0
    for match in (_NGINX_VARIABLE if is_nginx else _APACHE_DIRECTIVE).finditer(text):
        variable = Variable((match[1] or match[2]).lower(), match[0]) if is_nginx else _from_apache(match)
        parts += [text[end : match.start()], variable]
        end = match.end()
    if not parts:
        raise BadInput(
            f"--log-format has no field such as %h or $remote_addr: {given[:200]!r}. Give the format itself and not "
            "its name, in single quotes so that the shell keeps each $. The common formats need no flag"
        )
    return [part for part in [*parts, text[end:]] if part]


def _without_configuration(given: str) -> str:
    """Take away the keyword, the format's name, options, comments and the quotes around the pieces."""
    text = re.sub(r"\\\r?\n|\A(?:\s*#.*\n)+", "", given).strip()
    keyword = _KEYWORD.match(text)
    if not keyword and not _IN_QUOTES.fullmatch(text):
        return text
    words = [match for match in _WORD.finditer(text) if match.lastindex]
    if any(word[4] for word in words):
        raise BadInput("--log-format has a quote that is not closed")
    if sum(bool(_KEYWORD.match(f"{word[3]} ")) for word in words) > 1:
        raise BadInput("--log-format holds several formats: give one, and repeat the flag for the others")
    pieces = [word[1] or word[2] or word[3] or "" for word in words if not word[3] or re.search("[$%]", word[3])]
    if keyword and keyword[1].lower() == "customlog":  # The log's path comes first, and may also be in quotes.
        return pieces[-1] if pieces else ""
    return "".join(pieces)


def _from_apache(match: re.Match[str]) -> str | Variable:
    spelling, is_final, argument, letter = match[0], *match.groups()
    if letter == "%":
        return "%"
    if letter == "i" and argument:
        return Variable(f"http_{argument.lower().replace('-', '_')}", spelling)
    if letter == "t" and (time_format := re.sub(r"^(?:begin|end)(?::|$)", "", argument or "")):
        return Variable("time", spelling, time_format)
    if letter == "s" and is_final:
        return Variable("status", spelling)
    if letter in _APACHE_NAMES:
        return Variable(_APACHE_NAMES[letter], spelling)
    if letter in _OTHER_APACHE_LETTERS:
        return Variable("other", spelling)
    raise BadInput(f"--log-format has {spelling}, which is not a directive of Apache's LogFormat")
