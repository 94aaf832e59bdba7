"""robots.txt by RFC 9309.

Protego matches the paths. The groups are chosen here, because Protego departs from the RFC: it takes a group for
`ray` to mean us and one for `raycrawl/1.0` not to, and it lets any unknown line end a list of user agents.
"""

import math
import re
from collections.abc import Iterator
from urllib.parse import quote_from_bytes

from protego import Protego

from raycrawl.records import RobotsRules

TOKEN = "raycrawl"
MAX_BYTES = 512 * 1024  # §2.5 asks for at least 500 KiB

_PRINTABLE = bytes(range(0x20, 0x7F))
_LINE = re.compile(
    rb"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>di(?:ss?all?|asll)[oa]w)"
    rb"|(?P<delay>crawl[- ]?delay))(?:\s*:|\s)([^#]*)",
    re.IGNORECASE,
)


def read_rules(body: bytes, token: str = TOKEN) -> RobotsRules:
    """The merged groups that name `token`, or else those for `*` (§2.2.1)."""
    rules: dict[str, list[str]] = {}
    delays: dict[str, float] = {}
    group: set[str] = set()
    in_rules = False
    for field, value in _records(body):
        if field == "agent":
            if in_rules:
                group, in_rules = set(), False
            name = "*" if value.split()[:1] == ["*"] else re.split(r"[^a-z_-]", value.lower(), maxsplit=1)[0]
            if name in (token, "*"):
                group.add(name)
                rules.setdefault(name, [])
        elif field == "delay":
            for name in group:
                delays[name] = max(delays.get(name, 0.0), _seconds(value))
        else:
            in_rules = True
            for name in group if value else ():
                rules[name].append(f"{field.capitalize()}: {value}")
    chosen = token if token in rules else "*"
    return RobotsRules(tuple(rules.get(chosen, ())), delays.get(chosen, 0.0))


def _records(body: bytes) -> Iterator[tuple[str, str]]:
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body.decode("utf-16", "replace").encode()
    if len(body) >= MAX_BYTES:
        # A rule cut short would say something else.
        body = body[: max(body.rfind(b"\n", 0, MAX_BYTES), body.rfind(b"\r", 0, MAX_BYTES), 0)]
    for line in body.lstrip(b"\xef\xbb\xbf").splitlines():
        if match := _LINE.match(line):
            field = next(name for name, text in match.groupdict().items() if text)
            yield field, quote_from_bytes(match[5].strip(), _PRINTABLE)


def _seconds(value: str) -> float:
    number = re.match(r"\d*\.?\d+", value.replace(",", "."))
    seconds = float(number[0]) if number else 0.0
    return seconds if math.isfinite(seconds) else 0.0


class RobotsMatcher:
    def __init__(self, rules: RobotsRules) -> None:
        # The `*` stops Protego from reading `Allow: /index.html` as allowing `/` too.
        lines = [line + "*" * (line.startswith("Allow") and line.endswith("/index.html")) for line in rules.lines]
        self._parser = Protego.parse("\n".join(["User-agent: *", *lines])) if lines else None

    def allows(self, url: str) -> bool:
        return self._parser is None or self._parser.can_fetch(url, TOKEN)


def forbidding_rule(rules: RobotsRules, url: str) -> str | None:
    """The longest Disallow line that matches. Slow: it is for explaining a refusal, not for making one."""
    matching = (line for line in rules.lines if not RobotsMatcher(RobotsRules((line,))).allows(url))
    return max(matching, key=len, default=None)
