"""The regular expression that splits the lines of an Apache or nginx format into their values."""

import re
from itertools import pairwise
from typing import NamedTuple

import re2

from raycrawl.analysis.logs.reading.directives import Variable, parts_of
from raycrawl.analysis.logs.reading.fields import is_known, missing_fields
from raycrawl.analysis.logs.reading.prefixes import PREFIX
from raycrawl.errors import BadInput

_LONGEST_FORMAT = 10_000
_APACHE_TIME = r"\d\d/\w\w\w/[\d:.]+ [+-]\d+"
_ADDRESS = r"[\w.:%\[\]-]*"
# The values of these variables have a known shape, which shows where they end.
_SHAPES = {
    "bracketed_time": rf"\[{_APACHE_TIME}\]",
    "time_local": _APACHE_TIME,
    "time_iso8601": r"\d+-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:?\d\d)",
    "msec": r"\d+\.\d\d\d",
    "remote_addr": _ADDRESS,
    "remote_host": _ADDRESS,
    "http_x_forwarded_for": rf'(?:{_ADDRESS}(?:, ?{_ADDRESS})*?|[^\s"]*)',
    "query_with_mark": r'(?:\?[^\s"]*)?',
    "is_args": r"\??",
    **dict.fromkeys(["status", "status_code"], r"\d\d\d"),
    **dict.fromkeys(["body_bytes_sent", "bytes_sent", "remote_port", "server_port"], r"(?:\d*|-)"),
}
# fields.py knows these variables under another name.
_RENAMED = {"bracketed_time": "time_local", "query_with_mark": "args"}
# These begin with a character that the value before them lacks, so they may follow it without a separator.
_SELF_SEPARATING = {"request_uri", "uri", "document_uri", "is_args", "query_with_mark", "bracketed_time"}
# The values of these variables often hold spaces.
_PHRASES = re.compile(r"http_(user_agent|cookie|authorization|accept.*|via|sec_ch_ua)|request_body|ssl_client_._dn")
_URLS = {"request", "request_uri", "uri", "document_uri", "args", "query_string", "http_referer"}
# A word may be a list, as nginx writes one for several upstreams, or have parameters, as a media type has.
_WORD = r"\S*(?:(?:,| :|;) \S+)*?"
_SHAPES_BETWEEN_SPACES = {"request": r"\S+ \S+ HTTP/[\d.]+|\S*", "remote_user": r'\S*(?: [^\s"]+)*?'}
_TIME_WORDS = {"msec_frac": "%g", "usec_frac": "%f"}
_TIME_ABBREVIATIONS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%e": "%d", "%h": "%b"}
_TIME_SHAPES = {
    **dict.fromkeys("dmyHIMS", r"[ \d]\d"),
    **dict.fromkeys("aAbBpZ", r"[A-Za-z]+"),
    **{"Y": r"\d\d\d\d", "g": r"\d\d\d", "f": r"\d+", "z": r"[+-]\d\d:?\d\d"},
}
_UNIX_TIMES = ("sec", "msec", "usec", "%s")
_ADVICE = {
    "the time": "%t or $time_local",
    "the client's address": "%h or $remote_addr",
    "the URL": "%r or $request",
    "the status": "%>s or $status",
}


class LineFormat(NamedTuple):
    """`pattern` matches a whole line, with any prefixes. `values` has SQL for each name, over the struct `found`."""

    pattern: str
    groups: list[str]
    values: dict[str, str]


def compile_format(given: str, *, allows_more: bool = False) -> LineFormat:
    """With `allows_more`, a line may have further fields at its end."""
    if len(given) > _LONGEST_FORMAT:
        raise BadInput(f"--log-format is longer than {_LONGEST_FORMAT:,} characters")
    if re.search("[\ud800-\udfff]", given):
        raise BadInput("--log-format has bytes that are not UTF-8")
    parts = _with_literals_joined(parts_of(given))
    _require_separators(parts)
    pattern, groups = "", list[str]()
    values: dict[str, str] = {}
    time_pieces: dict[str, str] = {}  # Apache's time may come in pieces. This has the value for each piece's format.
    for part, following in pairwise([*parts, ""]):
        if isinstance(part, str):
            # If the last value is empty, its line has lost the space before it.
            is_last_space = part.endswith(" ") and following is parts[-1]
            pattern += f"{re2.escape(part[:-1])}(?: |$)" if is_last_space else re2.escape(part)
            continue
        shape, name = _shape(part, following), _RENAMED.get(part.name, part.name)
        if not _is_wanted(part):
            pattern += f"(?:{shape})"
            continue
        pattern += f"({shape})"
        groups.append(f"v{len(groups)}")
        if part.time_format and part.time_format not in _UNIX_TIMES:
            time_pieces.setdefault(_strptime_format(part), f"found.{groups[-1]}")
        else:
            values.setdefault(name, f"found.{groups[-1]}")
    if time := _time_of(time_pieces):
        values.setdefault("datetime", time)
    if missing := missing_fields(values):
        raise BadInput(f"--log-format lacks {' and '.join(f'{each} ({_ADVICE[each]})' for each in missing)}")
    return LineFormat(f"^{PREFIX}*{pattern}{'(?: |$)' if allows_more else '$'}", groups, values)


def _with_literals_joined(parts: list[str | Variable]) -> list[str | Variable]:
    joined: list[str | Variable] = []
    for part in parts:
        if isinstance(part, str) and joined and isinstance(joined[-1], str):
            joined[-1] += part
        else:
            joined.append(part)
    # Lines lose the spaces at their ends, and so must the format.
    if isinstance(joined[0], str):
        joined[0] = joined[0].lstrip(" ")
    if isinstance(joined[-1], str):
        joined[-1] = joined[-1].rstrip(" ")
    return joined


def _is_wanted(variable: Variable) -> bool:
    return is_known(_RENAMED.get(variable.name, variable.name))


def _shape(variable: Variable, following: str | Variable) -> str:
    """Return the pattern of a variable's value. Most values end where the text that follows them begins."""
    if variable.time_format in _UNIX_TIMES:
        return r"\d+"
    if variable.time_format:
        pieces = re.split("%(.)", _strptime_format(variable))
        return "".join(_TIME_SHAPES[each] if place % 2 else re2.escape(each) for place, each in enumerate(pieces))
    if isinstance(following, str) and following.startswith('"') and variable.name != "status":
        return '[^"]*'
    if variable.name in _SHAPES:
        return _SHAPES[variable.name]
    if isinstance(following, Variable):
        return '[^"?]*' if following.name in ("is_args", "query_with_mark") else r'[^\s"/]*'
    if following.startswith("\t"):
        return r"[^\t]*"
    if following.strip(' "') or _PHRASES.fullmatch(variable.name):
        # Only a phrase or a URL is likely to hold the separator itself.
        is_free = _PHRASES.fullmatch(variable.name) or variable.name in _URLS or following.startswith(" ")
        return '[^"]*?' if is_free else f'[^"{re2.escape(following[0])}]*'
    return _SHAPES_BETWEEN_SPACES.get(variable.name, _WORD)


def _require_separators(parts: list[str | Variable]) -> None:
    """Refuse a format whose lines could be split in more than one way."""
    for first, second in pairwise(parts):
        if isinstance(first, str) or isinstance(second, str) or not (_is_wanted(first) or _is_wanted(second)):
            continue
        has_clear_end = first.time_format or first.name in ("is_args", "bracketed_time")
        if not has_clear_end and second.name not in _SELF_SEPARATING:
            raise BadInput(f"--log-format is ambiguous: nothing separates {first.spelling} from {second.spelling}")
    open_phrase = None  # No mark has come since this phrase that would show where it ends.
    for part in parts:
        if isinstance(part, str):
            open_phrase = None if part.strip(" ") else open_phrase
        elif _PHRASES.fullmatch(part.name):
            if open_phrase and (_is_wanted(open_phrase) or _is_wanted(part)):
                raise BadInput(
                    f"--log-format is ambiguous: both {open_phrase.spelling} and {part.spelling} may hold spaces, and "
                    "only spaces separate them. The server must log them in quotes"
                )
            open_phrase = part
        elif part.name in ("request", "time_local", "bracketed_time", "time_iso8601"):
            open_phrase = None


def _strptime_format(variable: Variable) -> str:
    """Translate the FORMAT of Apache's %{FORMAT}t into one that DuckDB reads."""
    given = variable.time_format or ""
    spelled = re.sub("%.", lambda match: _TIME_ABBREVIATIONS.get(match[0], match[0]), given)
    if unknown := [each for each in re.findall("%(.?)", spelled) if each not in _TIME_SHAPES or each in "gf"]:
        raise BadInput(f"--log-format has {variable.spelling}, whose %{unknown[0]} is not supported")
    return _TIME_WORDS.get(given, spelled)


def _time_of(pieces: dict[str, str]) -> str | None:
    """Return SQL that gives the time as text, or None if the pieces do not hold a whole date and time."""
    whole = " ".join(pieces)
    if not all(re.search(f"%[{letters}]", whole) for letters in ("Yy", "mbB", "d", "HI", "M")):
        return None
    text, literal = " || ' ' || ".join(pieces.values()), whole.replace("'", "''")
    return f"epoch(try_strptime({text}, '{literal}'))::varchar"
