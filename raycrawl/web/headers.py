"""What response headers mean."""

from collections.abc import Iterable, Sequence
from datetime import UTC
from email.utils import parsedate_to_datetime

from raycrawl.web.robots import TOKEN

_MAX_RETRY_AFTER = 365 * 86400.0
_DIRECTIVES_WITH_VALUES = {"max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"}


def decode_field(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def merge(fields: Iterable[Sequence[str]]) -> dict[str, str]:
    """Fields by lower-case name. Repeats are joined by a newline, since a comma means something in several."""
    headers: dict[str, str] = {}
    for name, value in fields:
        name, value = name.strip().lower(), value.strip()
        headers[name] = f"{headers[name]}\n{value}" if name in headers else value
    return headers


def media_type(headers: dict[str, str]) -> str | None:
    return headers.get("content-type", "").rpartition("\n")[2].partition(";")[0].strip().lower() or None


def retry_after(headers: dict[str, str], now: float) -> float | None:
    """Seconds to wait (RFC 9110 §10.2.3). A date is read against the server's own clock where it sends one."""
    value = headers.get("retry-after", "").partition("\n")[0]
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return min(float(value), _MAX_RETRY_AFTER)
    until = _unix_time(value)
    if until is None:
        return None
    return min(max(until - (_unix_time(headers.get("date", "")) or now), 0.0), _MAX_RETRY_AFTER)


def _unix_time(value: str) -> float | None:
    try:
        date = parsedate_to_datetime(value)
        return (date if date.tzinfo else date.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def robots_directives(value: str) -> set[str]:
    """The directives that apply to us in X-Robots-Tag or a robots meta tag; `otherbot: noindex` does not."""
    found: set[str] = set()
    for line in value.lower().split("\n"):
        ours = True
        for part in line.split(","):
            agent, colon, rest = part.partition(":")
            agent = agent.strip()
            if colon and agent not in _DIRECTIVES_WITH_VALUES and " " not in agent:
                ours, part = agent in (TOKEN, "*"), rest
            elif colon:
                continue
            if ours:
                found.update(part.replace(";", " ").split())
    return found | {"noindex", "nofollow"} if "none" in found else found
