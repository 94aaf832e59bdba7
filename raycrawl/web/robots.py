"""robots.txt by RFC 9309.

Protego matches the paths. The groups are chosen here, because Protego departs from the RFC: it takes a group for
`ray` to mean us and one for `raycrawl/1.0` not to, and it lets any unknown line end a list of user agents.
"""

import math
import re
from collections.abc import Callable, Iterator
from urllib.parse import quote_from_bytes, unquote_to_bytes

from protego import Protego

from raycrawl.records.fetches import RobotsRules
from raycrawl.web.sniffing import looks_like_html
from raycrawl.web.urls import resolve

TOKEN = "raycrawl"
MAX_BYTES = 512 * 1024  # §2.5 asks for at least 500 KiB

_PRINTABLE = bytes(range(0x20, 0x7F))
_LINE = re.compile(
    rb"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>di(?:ss?all?|asll)[oa]w)"
    rb"|(?P<delay>crawl[- ]?delay)|(?P<sitemap>site[- ]?map))(?:\s*:|\s)([^#]*)",
    re.IGNORECASE,
)
_TAG = re.compile(rb"<[^<>]*+>")
_MAX_SITEMAPS = 1000
_SEPARATOR_ESCAPES = re.compile(r"%(2f|3f)", re.IGNORECASE)  # in a path, `%2F` is not `/`
_MAX_WILDCARDS_BEFORE_QUERY = 8


def _token_of(agent: str) -> str:
    return "*" if agent.split()[:1] == ["*"] else re.split(r"[^a-z_-]", agent.lower(), maxsplit=1)[0]


def read_rules(body: bytes, token: str = TOKEN, url: str = "", naming: Callable[[str], str] = _token_of) -> RobotsRules:
    """The merged groups that name `token`, or else those for `*` (§2.2.1)."""
    rules: dict[str, list[str]] = {}
    delays: dict[str, float] = {}
    group: set[str] = set()
    sitemaps: dict[str, None] = {}
    in_rules = has_groups = False
    is_html = looks_like_html(body)
    for field, value in _records(_TAG.sub(b"\n", body) if is_html else body):  # some sites wrap real rules in HTML
        if field == "sitemap":
            is_reference = value.lower().startswith(("/", "http")) or value.endswith((".xml", ".gz"))
            if is_reference and len(sitemaps) < _MAX_SITEMAPS and (sitemap := resolve(url, value)):
                sitemaps[sitemap] = None
        elif field == "agent":
            has_groups = True
            if in_rules:
                group, in_rules = set(), False
            if (name := naming(value)) in (token, "*"):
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
    lines, is_filler = tuple(rules.get(chosen, ())), is_html and not has_groups
    return RobotsRules(lines, delays.get(chosen, 0.0), tuple(sitemaps), is_filler)


def groups_in(body: bytes, naming: Callable[[str], str]) -> set[str]:
    return {naming(value) for field, value in _records(body) if field == "agent"} - {""}


def _records(body: bytes) -> Iterator[tuple[str, str]]:
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body.decode("utf-16", "replace").encode()
    if len(body) >= MAX_BYTES:
        # A rule cut short would say something else.
        body = body[: max(body.rfind(b"\n", 0, MAX_BYTES), body.rfind(b"\r", 0, MAX_BYTES), 0)]
    for line in body.lstrip(b"\xef\xbb\xbf").splitlines():
        if match := _LINE.match(line):
            field = next(name for name, text in match.groupdict().items() if text)
            yield field, quote_from_bytes(match[6].strip(), _PRINTABLE)


def _seconds(value: str) -> float:
    number = re.match(r"\d*\.?\d+", value.replace(",", "."))
    seconds = float(number[0]) if number else 0.0
    return seconds if math.isfinite(seconds) else 0.0


class RobotsMatcher:
    """Protego is given each octet in hex. Left to itself it takes all escapes that are not UTF-8 for equal and `%3F`
    for `?`, counts a `?` as three octets in the longest match, and reads `Allow: /index.html` as allowing `/`.
    """

    def __init__(self, rules: RobotsRules) -> None:
        lines = ["User-agent: *"]
        for field, _, pattern in (line.partition(": ") for line in rules.lines):
            end = "..$" if pattern.endswith("$") else ""
            lines += [f"{field}: /{spelling}{end}" for spelling in _spellings(pattern.removesuffix("$"))]
        self._parser = Protego.parse("\n".join(lines)) if rules.lines else None

    def allows(self, url: str) -> bool:
        path = url[url.find("/", 8) :] if "/" in url[8:] else "/"
        if self._parser is None or path == "/robots.txt":
            return True
        return self._parser.can_fetch(f"/{_in_hex(_escapes_kept(path))}..", TOKEN)


def _spellings(pattern: str) -> Iterator[str]:
    """A rule as Protego is given it. Each octet and each wildcard takes three characters.

    In a query an octet is the same whether it is escaped or not (§2.2.2). A wildcard may cover the `?`, so a rule with
    an escape after a wildcard is also given with the query starting there. `*q*` is a wildcard that covers a `?`.
    """
    in_path = _escapes_kept(pattern).split("*")
    yield "***".join(map(_in_hex, in_path))
    in_query = _escapes_kept("?" + pattern)[1:].split("*")
    for place in range(1, min(len(in_path), _MAX_WILDCARDS_BEFORE_QUERY + 1)):
        if in_path[place:] != in_query[place:]:
            yield "*q*".join("***".join(map(_in_hex, parts)) for parts in (in_path[:place], in_query[place:]))


def _escapes_kept(text: str) -> str:
    """Escapes once more the escapes that make a difference, so that they outlast `_in_hex`."""
    if "%" not in text:
        return text
    path, mark, query = text.replace("%25", "%2525").partition("?")
    return _SEPARATOR_ESCAPES.sub(lambda escape: "%25" + escape[1].upper(), path) + mark + query


def _in_hex(text: str) -> str:
    return ("-" + unquote_to_bytes(text).hex("-")).replace("-3f", "-qq") if text else ""


def forbidding_rule(rules: RobotsRules, url: str) -> str | None:
    """The longest Disallow line that matches. Slow: it is for explaining a refusal, not for making one."""
    matching = (line for line in rules.lines if not RobotsMatcher(RobotsRules((line,))).allows(url))
    return max(matching, key=len, default=None)
