"""Each crawler's requests against a robots.txt."""

import math
import re
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import pyarrow as pa

from raycrawl.analysis.logs.reading import Log
from raycrawl.errors import BadInput
from raycrawl.inputs.files import open_input
from raycrawl.records.fetches import RobotsRules
from raycrawl.store.query.reader import Record
from raycrawl.web.robots import MAX_BYTES, RobotsMatcher, groups_in, read_rules

_EXAMPLES = 5
_NO_NAMES = {"*", "mozilla", "compatible", "bot", "bots", "robot", "spider", "crawler"}
_ASIDES = re.compile(r"://[^/ ]*|\S+@\S+|\blike \S+")  # of a user agent: they name others


def read_robots_file(path: Path) -> bytes:
    """It stays bytes, since it is to be read exactly as a crawler would read it from the site."""
    with open_input(path, "--robots") as file:
        body: bytes = file.read(MAX_BYTES)
    has_text = any(line.strip() for line in re.sub(rb"#.*|\xef\xbb\xbf", b"", body).splitlines())
    if has_text and not groups_in(body, _product) and not read_rules(body, url="http://site/").sitemaps:
        raise BadInput(f"--robots {path} is not a robots.txt: it has no User-agent line")
    return body


def check(log: Log, body: bytes) -> dict[int, Record]:
    """By subject. One of the user's own may have several user agents, and each goes by its own group."""
    group_for = _chooser(groups_in(body, _product))
    agents = log.records("select distinct subject, name, _clients.agent from _clients join _subjects using (name)")
    if not agents:
        return {}
    log.take("_chosen", pa.Table.from_pylist([row | {"rules": group_for(row["name"], row["agent"])} for row in agents]))
    log.define(files(__package__) / "sql/rules.sql")
    # A log's times are in whole seconds, so a gap is a breach only if it was too short for certain.
    is_exact = log.value("select bool_or(moment <> floor(moment)) from _moments")
    busiest = log.counts("select subject, arg_max(rules, requests) from _asked_under group by subject")
    findings: dict[int, Record] = {
        row["subject"]: {
            "robots_group": busiest.get(row["subject"], "*"),
            "forbidden_requests": 0,
            "forbidden_examples": [],
            "crawl_delay": None,
            "crawl_delay_breaches": 0,
        }
        for row in agents
    }
    for group in log.counts("select distinct rules, null from _chosen order by all"):
        rules = read_rules(body, group, naming=_product)
        _count_forbidden(log, group, rules, findings)
        least = rules.crawl_delay if is_exact else math.floor(rules.crawl_delay)
        for subject, count in log.counts("from _breaches(?, ?)", group, least).items() if rules.crawl_delay else ():
            findings[subject]["crawl_delay_breaches"] += count
            findings[subject]["crawl_delay"] = max(findings[subject]["crawl_delay"] or 0, rules.crawl_delay)
    return findings


def _product(agent: str) -> str:
    """What a User-agent line names. Many real names have digits, dots or spaces, which the RFC does not allow."""
    name = re.sub(r"/.*| v?\d[\d.]*$", "", agent.lower()).strip()
    return "*" if name.split()[:1] == ["*"] else name.rstrip("*")


def _chooser(groups: set[str]) -> Callable[[str, str], str]:
    """The longest name that the user agent has, so Googlebot-Image goes by Googlebot's rules if it has none."""
    names = [re.escape(name) for name in sorted(groups - _NO_NAMES, key=len, reverse=True)]
    family = ["yandex(?=[a-z])"] * ("yandex" in groups)
    find = re.compile(
        rf"(?<![\w-])(?:{'|'.join([*(f'{name}(?![a-z0-9])' for name in names), *family, '(?!)'])})"
    ).findall
    return lambda name, agent: max(find(_ASIDES.sub(" ", agent.lower())) or find(name.lower()), key=len, default="*")


def _count_forbidden(log: Log, group: str, rules: RobotsRules, findings: dict[int, Record]) -> None:
    """The matcher is slow, so it sees only the paths that have the plain parts of a Disallow line, or an escape."""
    patterns = [line.removeprefix("Disallow: ") for line in rules.lines if line.startswith("Disallow")]
    if not patterns:
        return
    hints = (".*".join(map(re.escape, each.partition("%")[0].removesuffix("$").split("*"))) for each in patterns)
    query = """
        with suspect as (
            select url, _from_root(path) as path from _url_texts
            semi join (from _asked_under where rules = $group) using (url)
            where regexp_matches(_from_root(path), $hints)
        )
        select path, list([subject, requests]) from suspect join _asked_under using (url) where rules = $group
        group by path order by sum(requests) desc, path"""
    matcher = RobotsMatcher(rules)
    for rows in log.batches(query, group=group, hints=f"^(?:{'|'.join(hints)})|%|\\\\x" if len(patterns) < 500 else ""):
        for path, askers in rows:
            if path.startswith("/") and not matcher.allows("http://site" + path.replace("\\x", "%")):
                for subject, requests in askers:
                    finding = findings[subject]
                    finding["forbidden_requests"] += requests
                    finding["forbidden_examples"] = list(dict.fromkeys([*finding["forbidden_examples"], path]))[
                        :_EXAMPLES
                    ]
