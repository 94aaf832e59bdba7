"""What became of one URL, and how the crawl came to it."""

from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from raycrawl.config.job import Parameters
from raycrawl.errors import BadInput
from raycrawl.inputs.seeds import parse_seed
from raycrawl.records.outcomes import Skip
from raycrawl.web.parameters import LinkCleaner
from raycrawl.web.robots import forbidding_rule, read_rules
from raycrawl.web.urls import origin_of


class Explanation(NamedTuple):
    url: str
    state: str  # fetched, failed, skipped, waiting or unseen
    reason: str | None
    rule: str
    depth: int | None
    chain: list[str]  # from a seed to the URL
    requests: list[dict[str, Any]]


def explain(sql: DuckDBPyConnection, text: str, parameters: Parameters | None = None) -> Explanation:
    """`parameters` are the crawl's settings, by which its links were rewritten."""
    given = parse_seed(text)
    if given is None:
        raise BadInput(f"{text[:200]!r} is not an HTTP(S) URL")
    sql.execute("create or replace temp table _urls as from urls")
    spellings = [given.url, given.url.replace("https", "http", 1)] if given.bare else [given.url]
    found = sql.execute(
        "select url, state, reason, detail, depth from _urls where url in $urls order by state = 'skipped', url desc",
        {"urls": spellings},
    ).fetchone()
    if found is None and (clean := LinkCleaner(parameters or Parameters()).url(given.url)) != given.url:
        told = explain(sql, clean, parameters)
        rewriting = f"session ids and tracking parameters are taken out of links, so this is {clean}"
        return told._replace(rule=f"{rewriting}: {told.rule}")
    if found is None:
        return _explain_unlisted(sql, given.url)
    url, state, reason, detail, depth = found
    requests = _requests(sql, url)
    if state == "waiting":
        rule = _why_waiting(sql, url)
    elif reason == Skip.ROBOTS:
        rule = f"{_robots_rule(sql, url) or 'a rule'} in {detail}"
    elif state == "fetched":
        status = sql.execute("select status from _finishes where url = ?", [url]).fetchall()[0][0]
        rule = f"HTTP {status}" + _redirect(sql, url) + _marks(sql, url) + _left_alone(sql, url)
    else:
        rule = detail or reason
    return Explanation(url, state, reason, rule, depth, _chain(sql, url), requests)


def _explain_unlisted(sql: DuckDBPyConnection, url: str) -> Explanation:
    query = "select state, reason, detail, via from sitemaps where url = ? order by state"
    if sitemap := sql.execute(query, [url]).fetchone():
        state, reason, detail, via = sitemap
        rule = f"a sitemap of {via}" + (f": {detail}" if detail else "")
        return Explanation(url, state, reason, rule, None, [], _requests(sql, url))
    return Explanation(url, "unseen", None, "no seed, link, redirect or sitemap names this URL", None, [], [])


def _marks(sql: DuckDBPyConnection, url: str) -> str:
    row = sql.execute("select duplicate_of, soft_404, plugin_error from pages where url = ?", [url]).fetchone()
    original, is_soft_404, error = row or (None, False, None)
    marks = [is_soft_404 and ", a soft 404", original and f", a duplicate of {original}", error and f"; {error}"]
    return "".join(filter(None, marks))


def _left_alone(sql: DuckDBPyConnection, url: str) -> str:
    query = """
        select reason from _decisions semi join _rounds using (run)
        where kind = 'skip' and url = $url
            and run > (select max(run) from _fetches where url = $url and kind <> 'probe')
        order by run desc"""
    row = sql.execute(query, {"url": url}).fetchone()
    return f"; a later recrawl left it alone: {row[0]}" if row else ""


def _requests(sql: DuckDBPyConnection, url: str) -> list[dict[str, Any]]:
    query = """
        select {'fetched_at': fetched_at, 'outcome': outcome, 'status': status, 'error': error}
        from fetches where url = $url and kind <> 'robots' order by run, fetched_at"""
    return [request for (request,) in sql.execute(query, {"url": url}).fetchall()]


def _redirect(sql: DuckDBPyConnection, url: str) -> str:
    row = sql.execute("select links[1].target from _current where url = ? and outcome = 'redirect'", [url]).fetchone()
    return f" to {row[0]}" if row else ""


def _why_waiting(sql: DuckDBPyConnection, url: str) -> str:
    if row := sql.execute("select detail from _set_aside where url = ?", [origin_of(url) + "/"]).fetchone():
        return f"its host was set aside until the next run: {row[0]}"
    query = "select reason from _decisions where kind = 'run' and run = (select max(run) from _decisions)"
    row = sql.execute(query).fetchone()
    return f"the run ended before its turn: {row[0]}" if row else "its turn has not come"


def _robots_rule(sql: DuckDBPyConnection, url: str) -> str | None:
    query = """
        select body from _fetches
        where kind = 'robots' and body is not null and (via = $origin or url = $origin || '/robots.txt')
        order by run desc, fetched_at desc"""
    for (body,) in sql.execute(query, {"origin": origin_of(url)}).fetchall():
        if rule := forbidding_rule(read_rules(body), url):
            return rule
    return None


def _chain(sql: DuckDBPyConnection, url: str) -> list[str]:
    chain = {url: None}
    while (row := sql.execute("select via from _urls where url = ?", [url]).fetchone()) and row[0]:
        url = row[0]
        if url in chain:  # a page fetched again after a crash can name its own child
            break
        chain[url] = None
    if not row and (sitemap := sql.execute("select via from sitemaps where url = ?", [url]).fetchone()):
        chain[f"{sitemap[0]}/"] = None
    return list(reversed(chain))
