"""The check of each crawler's requests against a robots.txt: its forbidden requests and breaches of Crawl-delay."""

import re
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import pyarrow as pa

from raycrawl.analysis.logs.reading.access_log import AccessLog
from raycrawl.errors import BadInput
from raycrawl.inputs.files import open_input
from raycrawl.records.fetches import RobotsRules
from raycrawl.store.query.reader import Record
from raycrawl.web.robots import MAX_BYTES, RobotsMatcher, groups_in, read_rules

_EXAMPLES = 5
# These words are in so many user agents that a group with such a name is not taken to mean any one of them.
_GENERIC_NAMES = {"*", "mozilla", "compatible", "bot", "bots", "robot", "spider", "crawler"}
# These parts of a user agent name somebody else: a host, an e-mail address, or "like TwitterBot".
_NAMES_OF_OTHERS = re.compile(r"://[^/ ]*|\S+@\S+|\blike \S+")


def read_robots_file(path: Path) -> bytes:
    """Return the file as bytes, so that it is parsed exactly as a crawler would parse it from the site."""
    with open_input(path, "--robots") as file:
        body: bytes = file.read(MAX_BYTES)
    has_text = any(line.strip() for line in re.sub(rb"#.*|\xef\xbb\xbf", b"", body).splitlines())
    if has_text and not groups_in(body, _product_name) and not read_rules(body, url="http://site/").sitemaps:
        raise BadInput(f"--robots {path} is not a robots.txt: it has no User-agent line")
    return body


def check_compliance(log: AccessLog, body: bytes) -> dict[int, Record]:
    """Return the findings for each subject.

    A crawler that the user has named may have several user agents, and each of those is held to its own group.
    """
    group_for = _group_chooser(groups_in(body, _product_name))
    agents = log.records("select distinct subject, name, _clients.agent from _clients join _subjects using (name)")
    if not agents:
        return {}
    log.take(
        "_agent_groups", pa.Table.from_pylist([row | {"rules": group_for(row["name"], row["agent"])} for row in agents])
    )
    log.define(files(__package__) / "sql/robots_compliance.sql")
    busiest = log.counts("select subject, arg_max(rules, requests) from _url_counts_by_group group by subject")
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
    for group in log.counts("select distinct rules, null from _agent_groups order by all"):
        rules = read_rules(body, group, naming=_product_name)
        _count_forbidden(log, group, rules, findings)
        if not rules.crawl_delay:
            continue
        for subject, count in log.counts("from _breaches(?, ?)", group, rules.crawl_delay).items():
            findings[subject]["crawl_delay_breaches"] += count
            findings[subject]["crawl_delay"] = max(findings[subject]["crawl_delay"] or 0, rules.crawl_delay)
    return findings


def _product_name(agent: str) -> str:
    """Return the name in a User-agent line. Many real names have digits, dots or spaces, which RFC 9309 forbids."""
    name = re.sub(r"/.*| v?\d[\d.]*$", "", agent.lower()).strip()
    return "*" if name.split()[:1] == ["*"] else name.rstrip("*")


def _group_chooser(groups: set[str]) -> Callable[[str, str], str]:
    """Return a function that chooses the group for a crawler's name and user agent.

    It chooses the longest group name that the user agent holds. So Googlebot-Image is held to the rules for Googlebot
    if it has no group of its own.
    """
    patterns = [f"{re.escape(name)}(?![a-z0-9])" for name in sorted(groups - _GENERIC_NAMES, key=len, reverse=True)]
    if "yandex" in groups:
        patterns.append("yandex(?=[a-z])")  # Yandex's crawlers, such as YandexBot, all obey the group Yandex.
    alternatives = "|".join(patterns) or "(?!)"  # With no named group, nothing may match.
    find = re.compile(rf"(?<![\w-])(?:{alternatives})").findall
    return lambda name, agent: max(
        find(_NAMES_OF_OTHERS.sub(" ", agent.lower())) or find(name.lower()), key=len, default="*"
    )


def _count_forbidden(log: AccessLog, group: str, rules: RobotsRules, findings: dict[int, Record]) -> None:
    """Add to `findings` the requests that the rules of this group forbid.

    The matcher is slow. So it is given only the paths that hold the literal parts of a Disallow line, or an escape.
    """
    patterns = [line.removeprefix("Disallow: ") for line in rules.lines if line.startswith("Disallow")]
    if not patterns:
        return
    hints = (".*".join(map(re.escape, each.partition("%")[0].removesuffix("$").split("*"))) for each in patterns)
    query = """
        with suspect as (
            select url, _from_root(path) as path from _url_texts
            semi join (from _url_counts_by_group where rules = $group) using (url)
            where regexp_matches(_from_root(path), $hints)
        )
        select path, list([subject, requests]) from suspect join _url_counts_by_group using (url) where rules = $group
        group by path order by sum(requests) desc, path"""
    matcher = RobotsMatcher(rules)
    # An empty expression lets every path through. It is used where one made of all the lines would be too large.
    prefilter = f"^(?:{'|'.join(hints)})|%|\\\\x|[^ -~]" if len(patterns) < 500 else ""
    for rows in log.batches(query, group=group, hints=prefilter):
        for path, counts in rows:
            if path.startswith("/") and not matcher.allows("http://site" + path.replace("\\x", "%")):
                for subject, requests in counts:
                    finding = findings[subject]
                    finding["forbidden_requests"] += requests
                    examples = finding["forbidden_examples"]
                    if path not in examples and len(examples) < _EXAMPLES:
                        examples.append(path)
