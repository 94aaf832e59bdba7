"""Reads robots.txt by RFC 9309, and says whether its rules allow a URL.

`read_rules` picks the rules that speak to one crawler out of a file, and `RobotsMatcher` applies them.
The reading forgives common misspellings, as the RFC allows (§2.3.1.5).
"""

import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote_from_bytes

from raycrawl.records.fetches import RobotsRules
from raycrawl.web.media_types import looks_like_html
from raycrawl.web.robots_patterns import PathPattern, SuffixIndex, comparable
from raycrawl.web.urls import MAX_URL_LENGTH, resolve, without_route

TOKEN = "raycrawl"
MAX_BYTES = 512 * 1024  # §2.5 asks a crawler to read at least 500 KiB.

_PRINTABLE = bytes(range(0x20, 0x7F))
_LINE = re.compile(
    rb"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>di(?:ss?all?|asll)[oa]w)"
    rb"|(?P<delay>crawl[- ]?delay)|(?P<sitemap>site[- ]?map))(?:\s*:|\s)(?P<value>[^#]*)",
    re.IGNORECASE,
)
_TAG = re.compile(rb"<[^<>]*+>")
_MAX_SITEMAPS = 1000
# Building a `SuffixIndex` pays off only when many pieces are searched for in a long path. It briefly takes memory in
# proportion to the square of the path, so a path that is far too long to be requested gets none.
_MANY_PIECES = 1000
_LENGTHS_TO_INDEX = range(512, 2 * MAX_URL_LENGTH)


def _token_of(agent: str) -> str:
    """The product token of a User-agent line: `RayCrawl/1.0` gives `raycrawl`."""
    return "*" if agent.split()[:1] == ["*"] else re.split(r"[^a-z_-]", agent.lower(), maxsplit=1)[0]


def read_rules(body: bytes, token: str = TOKEN, url: str = "", naming: Callable[[str], str] = _token_of) -> RobotsRules:
    """The merged rules of the groups that name `token`, or of those for `*` if none does (§2.2.1).

    `url` is the file's own, against which its sitemaps are resolved. `naming` gives the token of a User-agent line.
    """
    rules: dict[str, list[str]] = {}
    delays: dict[str, float] = {}
    group: set[str] = set()
    sitemaps: dict[str, None] = {}
    in_rules = has_groups = False
    is_html = looks_like_html(body)
    for field, value in _records(_TAG.sub(b"\n", body) if is_html else body):  # Some sites wrap real rules in HTML.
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
    lines = tuple(rules.get(chosen, ()))
    is_html_page = is_html and not has_groups
    return RobotsRules(lines, delays.get(chosen, 0.0), tuple(sitemaps), is_html_page)


def groups_in(body: bytes, naming: Callable[[str], str]) -> set[str]:
    """The tokens of all the crawlers that the file has a group for."""
    return {naming(value) for field, value in _records(body) if field == "agent"} - {""}


def _records(body: bytes) -> Iterator[tuple[str, str]]:
    """The field and the value of each line that is understood. A value is percent-encoded where it is not ASCII."""
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body.decode("utf-16", "replace").encode()
    if len(body) >= MAX_BYTES:
        # The last line may have been cut short by the limit, which would change its meaning, so it is dropped.
        body = body[: max(body.rfind(b"\n", 0, MAX_BYTES), body.rfind(b"\r", 0, MAX_BYTES), 0)]
    for line in body.lstrip(b"\xef\xbb\xbf").splitlines():
        if match := _LINE.match(line):
            field = next(name for name, text in match.groupdict().items() if text)
            yield field, quote_from_bytes(match["value"].strip(), _PRINTABLE)


def _seconds(value: str) -> float:
    number = re.match(r"\d*\.?\d+", value.replace(",", "."))
    seconds = float(number[0]) if number else 0.0
    return seconds if math.isfinite(seconds) else 0.0


class _Rule(NamedTuple):
    pattern: PathPattern
    allows: bool

    @property
    def rank(self) -> tuple[int, bool]:
        """Of the rules that match, the longest decides. Between two of one length, Allow wins (§2.2.2)."""
        return self.pattern.length, self.allows


class RobotsMatcher:
    """The Allow and Disallow rules of one origin, prepared for testing many URLs.

    A URL is allowed unless the best rule that matches it is a Disallow. `/robots.txt` itself is always allowed.
    A test takes a time that is nearly linear in the size of the rules plus the length of the URL.
    A matcher holds only plain values, so it can be pickled when its host is spilled to disk.
    """

    def __init__(self, rules: RobotsRules) -> None:
        # Most rules are plain prefixes. They are looked up in a table, which says for each whether it allows.
        self._prefixes: dict[bytes, bool] = {}
        self._others: list[_Rule] = []  # These have a wildcard or a `$`. The best is first.
        for line in dict.fromkeys(rules.lines):
            field, _, text = line.partition(": ")
            pattern = PathPattern.parse(text)
            allows = field == "Allow"
            if "*" in text or pattern.is_anchored:
                self._others.append(_Rule(pattern, allows))
            else:
                self._prefixes[pattern.start] = allows or self._prefixes.get(pattern.start, False)
        self._others.sort(key=lambda rule: rule.rank, reverse=True)
        self._prefix_lengths = sorted(set(map(len, self._prefixes)), reverse=True)
        self._has_many_pieces = sum(len(rule.pattern.pieces) for rule in self._others) > _MANY_PIECES

    def allows(self, url: str) -> bool:
        if not (self._prefixes or self._others):
            return True
        url = without_route(url)
        path_start = url.find("/", len("https://"))
        written = url[path_start:] if path_start >= 0 else "/"
        if written == "/robots.txt":
            return True
        path = comparable(written)
        best_length, is_allowed = self._longest_prefix(path)
        if not self._others:
            return is_allowed
        path_end = path.index(b"?") if b"?" in path else len(path)
        is_indexed = self._has_many_pieces and len(path) in _LENGTHS_TO_INDEX
        find = SuffixIndex(path).find if is_indexed else path.find
        for pattern, allows in self._others:
            if pattern.length < best_length:
                break
            if pattern.matches(path, path_end, find):
                return allows or (is_allowed and pattern.length == best_length)
        return is_allowed

    def _longest_prefix(self, path: bytes) -> tuple[int, bool]:
        """The length of the longest plain rule that matches, and whether it allows. With none, that is 0 and True."""
        for length in self._prefix_lengths:
            if length <= len(path) and (allows := self._prefixes.get(path[:length])) is not None:
                return length, allows
        return 0, True


def forbidding_rule(rules: RobotsRules, url: str) -> str | None:
    """The longest Disallow line that matches. This is slow, and is meant only for explaining a refusal."""
    matching = (line for line in rules.lines if not RobotsMatcher(RobotsRules((line,))).allows(url))
    return max(matching, key=len, default=None)
