"""The types of the values in a job, and the ways in which a user may write each.

The types are at the end of the file, and config/job.py uses them. The functions before them are their pydantic
validators. Each takes a value as it was given, and returns it in its standard form, or raises a ValueError whose
message tells the user what to write.
"""

import re
import unicodedata
from typing import Annotated, Any
from urllib.parse import quote, urlsplit

import ada_url
from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, IPvAnyAddress, TypeAdapter

from raycrawl.config.fields import checked_field_name
from raycrawl.config.plugins import IS_IMPORT_PATH
from raycrawl.config.quiet_hours import Hours

ORDERS = ("blend", "opic", "bfs", "dfs", "larger-sites", "pagerank", "focused")

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_TRANSPORT_HEADERS = {"host", "connection", "content-length", "transfer-encoding"}
_LABEL = r"[^\s./@:?#<>()\[\],;\"']++"
# This finds the domains in `contact`. One follows `//` or the `@` of an email address, or stands alone and has a dot.
_DOMAIN = re.compile(rf"(?:(?<=//)|(?<=@)|(?<![^\s<(])(?={_LABEL}\.)){_LABEL}(?:\.{_LABEL})*+(?!@)")


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"([-+\d.e]+)\s*(ms|s|min|m|h|d)?", value.strip())
    if not match:
        raise ValueError("give seconds, or a number with ms, s, m, h or d")
    return float(match[1]) * _UNITS[match[2] or "s"]


def _listed(value: Any) -> Any:
    """Let one string or mapping stand for a list of one, and no value for an empty list."""
    if value is None:
        return []
    return [value] if isinstance(value, str | dict) else value


def _not_boolean(value: Any) -> Any:
    """Refuse true and false, which pydantic would otherwise read as 1 and 0."""
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


def checked_pattern(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return value


def _header_value(value: str) -> str:
    if not re.fullmatch(r"[ -~]*", value):
        raise ValueError("goes in an HTTP header, so it must be printable ASCII on one line")
    return value.strip()


def _ascii_contact(value: str) -> str:
    """Make the contact fit a header. A domain is written in IDNA, and other non-ASCII text is percent-encoded."""
    with_ascii_domains = _DOMAIN.sub(_ascii_domain, unicodedata.normalize("NFC", value.strip()))
    return re.sub(r"[^\0-\x7f]+", lambda match: quote(match[0]), with_ascii_domains)


def _ascii_domain(match: re.Match[str]) -> str:
    is_in_path = re.search(r"[^/:]/\S*$", match.string[: match.start()])
    if match[0].isascii() or is_in_path or not ada_url.check_url(f"http://{match[0]}"):
        return match[0]
    return str(ada_url.URL(f"http://{match[0]}").hostname)


def _header_name(value: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", value, re.ASCII):
        raise ValueError("not a header name")
    if value.lower() in _TRANSPORT_HEADERS:
        raise ValueError("this header is the transport's to set")
    return value


def _cookie_name(value: str) -> str:
    if not re.fullmatch(r"[!-:<>-~]+", value):
        raise ValueError("not a cookie name")
    return value


def _host_or_origin(value: str) -> str:
    if not re.fullmatch(r"(?i:https?://)?(?:[\w-]+(?:\.[\w-]+)*\.?|\[[\da-fA-F:.]+\])(?::\d{1,5})?/?", value):
        raise ValueError("give one host, such as some.site or https://some.site, with no path or wildcard")
    return value


def _import_path(value: Any) -> Any:
    if not (isinstance(value, str) and IS_IMPORT_PATH(value)):
        raise ValueError("give an import path such as my_module:function, since other processes have to import it")
    return value


def _media_type(value: str) -> str:
    if not re.fullmatch(r"[\w.+*-]+/[\w.+*-]+", value):
        raise ValueError("give a content type such as application/pdf")
    return value.lower()


def _nameserver(value: str) -> str:
    with_port = re.fullmatch(r"(?:\[(.+)\]|([^:]+)):(\d{1,5})", value)
    try:
        TypeAdapter(IPvAnyAddress).validate_python(with_port[1] or with_port[2] if with_port else value)
    except ValueError:
        raise ValueError("give an IP address, or address:port") from None
    return value


def _proxy(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme != "http" or not parts.hostname or parts.port == 0:
        raise ValueError("give a URL such as http://proxy.example:3128")
    return value


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _order(value: str) -> str:
    if (name := value.strip().lower()) in ORDERS:
        return name
    if not IS_IMPORT_PATH(value):
        raise ValueError(f"give one of {', '.join(ORDERS)}, or an import path such as my_module:priority")
    return value


def _column(value: str) -> str:
    value = value.strip()
    if not value or re.fullmatch(r"-\d+|0+", value):
        raise ValueError("give a column's heading, or its number from 1")
    return value


def _by_domain(value: Any) -> Any:
    """Let one span of hours stand for the same hours on every host."""
    if isinstance(value, str):
        return {"*": value}
    return {} if value is None else value


def _hours(value: str) -> str:
    Hours.parse(value)
    return value


def _per_second(value: Any) -> Any:
    """Turn a bandwidth into a size that pydantic can read: `5 MB/s` into `5 MB`, and `40 Mbps` into `40 Mbit`."""
    if not isinstance(value, str):
        return value
    return re.sub(r"(?:/s|ps)$", "", re.sub(r"b(?:ps|/s)$", "bit", value.strip()))


def _requests_per_second(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(
        r"([-+\d.e]+)\s*(?:/\s*(?:(s)(?:ec|econd)?|(m)(?:in|inute)?|(h)(?:our)?|(d)(?:ay)?))?", value.strip()
    )
    if not match:
        raise ValueError("give requests a second, or a rate such as 30/m, 100/h or 500/d")
    return float(match[1]) / _UNITS[next(filter(None, match.groups()[1:]), "s")]


def _whole_size(value: Any) -> Any:
    """Refuse a size with anything extra in it. pydantic would read `1,5MB` as one byte, and `1GB/h` as 1GB."""
    if isinstance(value, str) and not re.fullmatch(r"\s*\d*\.?\d+\s*[A-Za-z]*\s*", value):
        raise ValueError("give bytes, or a number with a unit such as MB or GiB")
    return value


def _name_or_any(value: str) -> str:
    if not re.fullmatch(r"\*|(?:\*?\.)?[\w-]+(?:\.[\w-]+)*\.?", value):
        raise ValueError("give a name such as some.site, which covers its subdomains, or *")
    return value


def _keyword(value: str) -> str:
    if not re.search(r"[^\W_]", value):
        raise ValueError("a keyword needs a letter or a digit")
    return value.strip()


def _split_at_commas(value: Any) -> Any:
    return [part for part in value.split(",") if part.strip()] if isinstance(value, str) else _listed(value)


# These three are added to another type, as in `Annotated[list[str], Listed]`.
AnyCase = BeforeValidator(_lower_case)
Listed = BeforeValidator(_listed)
Number = BeforeValidator(_not_boolean)

Seconds = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False), BeforeValidator(_seconds), Number]
Count = Annotated[int, Field(ge=0), Number]
PositiveCount = Annotated[int, Field(gt=0), Number]
Patterns = Annotated[list[Annotated[str, AfterValidator(checked_pattern)]], Listed]
Size = Annotated[ByteSize, Field(gt=0), BeforeValidator(_whole_size), Number]
Rate = Annotated[Size, BeforeValidator(_per_second)]
Keyword = Annotated[str, Field(max_length=200), AfterValidator(_keyword)]
HoursByName = dict[Annotated[str, AfterValidator(_name_or_any)], Annotated[str, AfterValidator(_hours)]]
HeaderValue = Annotated[str, AfterValidator(_header_value)]
Contact = Annotated[str, Field(max_length=2000), AfterValidator(_ascii_contact), AfterValidator(_header_value)]
Column = Annotated[str, Field(max_length=200), AfterValidator(_column), Number]
Headers = dict[Annotated[str, AfterValidator(_header_name)], HeaderValue]
CookieName = Annotated[str, AfterValidator(_cookie_name)]
HostOrOrigin = Annotated[str, AfterValidator(_host_or_origin)]
ImportPath = Annotated[str, BeforeValidator(_import_path)]
FieldName = Annotated[str, AfterValidator(checked_field_name)]
MediaType = Annotated[str, AfterValidator(_media_type)]
Order = Annotated[str, AfterValidator(_order)]
Proxy = Annotated[str, AfterValidator(_proxy)]
Nameserver = Annotated[str, AfterValidator(_nameserver)]
QuietHours = Annotated[HoursByName, BeforeValidator(_by_domain)]
RequestRate = Annotated[float, Field(gt=0, le=1e6), BeforeValidator(_requests_per_second), Number]
Keywords = Annotated[list[Keyword], Field(max_length=1000), BeforeValidator(_split_at_commas)]
