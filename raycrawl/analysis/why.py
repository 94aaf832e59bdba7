"""What became of one URL, and how the crawl came to it."""

from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from raycrawl.completeness import FOUND_TO_NEED_RENDERING
from raycrawl.config.job import Parameters
from raycrawl.errors import BadInput
from raycrawl.inputs.seeds import parse_seed
from raycrawl.records.outcomes import Skip
from raycrawl.web.http.payloads import has_payload
from raycrawl.web.parameters import LinkCleaner
from raycrawl.web.robots import forbidding_rule, read_rules
from raycrawl.web.urls import origin_of, without_route


class Check(NamedTuple):
    """A URL's row of the view `link_checks`."""

    state: str  # This is `ok`, `failed`, `skipped` or `waiting`.
    reason: str | None
    detail: str | None
    status: int | None
    via: str | None


class Explanation(NamedTuple):
    """The JSON of `raycrawl why`."""

    url: str
    state: str  # This is `fetched`, `failed`, `skipped`, `waiting` or `unseen`.
    reason: str | None
    rule: str  # This says in words why the URL is in that state.
    depth: int | None
    chain: list[str]  # These URLs led to it, from a seed to the URL itself.
    requests: list[dict[str, Any]]
    check: Check | None = None  # This is None unless the URL was named for a link check.


def explain(sql: DuckDBPyConnection, text: str, parameters: Parameters | None = None) -> Explanation:
    """Explain the URL or domain in `text`. `parameters` are the crawl's settings, by which its links were rewritten."""
    given = parse_seed(text)
    if given is None:
        raise BadInput(f"{text[:200]!r} is not an HTTP(S) URL")
    if has_payload(text):
        given = given._replace(url=given.url + text[text.index("#") :].rstrip())
    sql.execute("create or replace temp table _explained_urls as from urls")
    # A domain that was given without a scheme may have been crawled over either.
    spellings = [given.url, given.url.replace("https", "http", 1)] if given.bare else [given.url]
    found = sql.execute(
        """select url, state, reason, detail, depth from _explained_urls where url in $urls
        order by state = 'skipped', url desc""",
        {"urls": spellings},
    ).fetchone()
    if found is None and (asset := _explain_asset(sql, given.url)):
        return asset
    if found is None and (check := _check(sql, given.url)):
        return _explain_checked(sql, given.url, check)
    if found is None and (clean := LinkCleaner(parameters or Parameters()).url(given.url)) != given.url:
        told = explain(sql, clean, parameters)
        rewriting = f"session ids and tracking parameters are taken out of links, so this is {clean}"
        return told._replace(rule=f"{rewriting}: {told.rule}")
    if found is None and has_payload(given.url):
        return Explanation(given.url, "unseen", None, "no seed, rule or form makes this request", None, [], [])
    if found is None and (document := without_route(given.url)) != given.url:
        told = explain(sql, text.partition("#")[0], parameters)
        rule = f"no seed or rendered page names this route; its document, {document}, is {told.state}: {told.rule}"
        return Explanation(given.url, "unseen", None, rule, None, [], [])
    if found is None:
        return _explain_unlisted(sql, given.url)
    url, state, reason, detail, depth = found
    requests = _requests(sql, url)
    if state == "waiting":
        rule = _why_waiting(sql, url) + _rendering(sql, url)
    elif reason == Skip.ROBOTS:
        rule = f"{_robots_rule(sql, url) or 'a rule'} in {detail}"
    elif state == "fetched":
        status = _value(sql, "select status from _finishes where url = ?", url)
        rule = f"HTTP {status}" + _redirect(sql, url, status) + _remarks(sql, url) + _rendering(sql, url)
        rule += _skipped_by_a_recrawl(sql, url)
    else:
        rule = detail or reason
    if check := _check(sql, url):
        rule += f"; {_check_in_words(sql, url, check)}"
    return Explanation(url, state, reason, rule, depth, _chain(sql, url), requests, check)


def _explain_checked(sql: DuckDBPyConnection, url: str, check: Check) -> Explanation:
    """Explain a URL that only a link check names: an asset of a page, or the place to which another check led."""
    state = "fetched" if check.state == "ok" else check.state
    rule = f"it is not one of the crawl's pages; {_check_in_words(sql, url, check)}"
    return Explanation(url, state, check.reason, rule, None, _chain(sql, url), _requests(sql, url), check)


def _explain_asset(sql: DuckDBPyConnection, url: str) -> Explanation | None:
    """Explain a URL that a page asked for while it was rendered, by its latest request or else its latest refusal."""
    query = """
        select state, reason, detail, via from (
            select if(outcome in ('ok', 'redirect', 'unchanged'), 'fetched', 'failed') as state, outcome as reason,
                coalesce(error, 'HTTP ' || status) as detail, via, run, fetched_at as moment
            from _fetches where kind = 'asset' and url = $url
            union all
            select 'skipped', reason, detail, via, run, decided_at
            from _request_refused where kind = 'asset' and url = $url
        ) order by run desc, state = 'skipped', moment desc"""
    if not (row := sql.execute(query, {"url": url}).fetchone()):
        return None
    state, reason, detail, via = row
    if reason == Skip.ROBOTS:
        detail = f"{_robots_rule(sql, url) or 'a rule'} in {detail}"
    rule = f"it is not one of the crawl's pages; a page asked for it while it was rendered: {detail or reason}"
    if check := _check(sql, url):
        rule += f"; {_check_in_words(sql, url, check)}"
    chain = [*_chain(sql, via), url] if via else [url]
    return Explanation(url, state, reason, rule, None, chain, _requests(sql, url), check)


def _check(sql: DuckDBPyConnection, url: str) -> Check | None:
    """A check that was refused because the URL is a page is left out, since the page's own state answers."""
    query = f"select {', '.join(Check._fields)} from link_checks where url = ? and reason is distinct from 'is_page'"
    row = sql.execute(query, [url]).fetchone()
    return Check(*row) if row else None


def _check_in_words(sql: DuckDBPyConnection, url: str, check: Check) -> str:
    if check.state == "waiting":
        return "its link check is waiting"
    if check.state == "skipped":
        detail = (
            f"{_robots_rule(sql, url) or 'a rule'} in {check.detail}" if check.reason == Skip.ROBOTS else check.detail
        )
        return f"its link check was refused ({check.reason})" + (f": {detail}" if detail else "")
    if check.state == "failed":
        return f"its link check failed ({check.reason})" + (f": {check.detail}" if check.detail else "")
    words = f"its link check got HTTP {check.status}"
    if location := _value(sql, "select location from _link_checks where url = ?", url):
        words += f" to {location}"
        if error := _value(sql, "select coalesce(error, reason) from _broken_targets where url = ?", url):
            words += f", and the redirects end in a failure: {error}"
    return words


def _explain_unlisted(sql: DuckDBPyConnection, url: str) -> Explanation:
    """Explain a URL that is not in the view `urls`. It is a sitemap, a link on a page of a list, or unseen."""
    query = "select state, reason, detail, via from sitemaps where url = ? order by state"
    if sitemap := sql.execute(query, [url]).fetchone():
        state, reason, detail, via = sitemap
        rule = f"a sitemap of {via}" + (f": {detail}" if detail else "")
        return Explanation(url, state, reason, rule, None, [], _requests(sql, url))
    if via := _value(sql, "select min(source) from links where target = ? and not _judges_links()", url):
        rule = "scope.mode: list follows no link"
        return Explanation(url, "skipped", Skip.OUT_OF_SCOPE.value, rule, None, [*_chain(sql, via), url], [])
    return Explanation(url, "unseen", None, "no seed, link, redirect or sitemap names this URL", None, [], [])


def _remarks(sql: DuckDBPyConnection, url: str) -> str:
    row = sql.execute("select duplicate_of, soft_404, plugin_error from pages where url = ?", [url]).fetchone()
    original, is_soft_404, error = row or (None, False, None)
    remarks = [is_soft_404 and ", a soft 404", original and f", a duplicate of {original}", error and f"; {error}"]
    return "".join(filter(None, remarks))


def _rendering(sql: DuckDBPyConnection, url: str) -> str:
    """This reads `_pages`, because in `pages` a user's fields may hide these columns."""
    row = sql.execute("select rendered, needs_rendering, render_error from _pages where url = ?", [url]).fetchone()
    is_rendered, needs_rendering, error = row or (False, False, None)
    if needs_rendering:
        stored = "it was rendered only in part" if is_rendered else "it is stored as the server sent it"
        return f"; {stored}, and needs rendering: {error or FOUND_TO_NEED_RENDERING}"
    if is_rendered:
        return "; it was rendered" + (f", with a warning: {error}" if error else "")
    return f"; it was not rendered: {error}" if error else ""


def _skipped_by_a_recrawl(sql: DuckDBPyConnection, url: str) -> str:
    query = """
        select reason from _skipped semi join _rounds using (run)
        where url = $1
            and run > (select max(run) from _fetches where url = $1 and kind not in ('probe', 'link_check', 'asset'))
        order by run desc"""
    reason = _value(sql, query, url)
    return f"; a later recrawl left it alone: {reason}" if reason else ""


def _requests(sql: DuckDBPyConnection, url: str) -> list[dict[str, Any]]:
    query = """
        select {'fetched_at': fetched_at, 'outcome': outcome, 'status': status, 'error': error}
        from fetches where url = $url and kind <> 'robots' order by run, fetched_at"""
    return [request for (request,) in sql.execute(query, {"url": url}).fetchall()]


def _redirect(sql: DuckDBPyConnection, url: str, status: int) -> str:
    location = _value(sql, "select links[1].target from _current where url = ? and outcome = 'redirect'", url)
    if not location:
        return ""
    return f" to {location}" if status >= 300 else f", and its script went on to {location}"


def _why_waiting(sql: DuckDBPyConnection, url: str) -> str:
    if cause := _value(sql, "select coalesce(detail, reason) from _set_aside where url = ?", origin_of(url) + "/"):
        return f"its host was set aside until the next run: {cause}"
    # The ending of an earlier run does not count once a later run has made a request.
    query = "select ending from _run_ended where run >= (select coalesce(max(run), 0) from _fetches) order by run desc"
    ending = _value(sql, query)
    return f"the run ended before its turn: {ending}" if ending else "its turn has not come"


def _robots_rule(sql: DuckDBPyConnection, url: str) -> str | None:
    """Return the line that forbids the URL, from the latest stored robots.txt that has such a line."""
    query = """
        select body from _fetches
        where kind = 'robots' and body is not null and (via = $origin or url = $origin || '/robots.txt')
        order by run desc, fetched_at desc"""
    for (body,) in sql.execute(query, {"origin": origin_of(url)}).fetchall():
        if rule := forbidding_rule(read_rules(body), url):
            return rule
    return None


def _chain(sql: DuckDBPyConnection, url: str) -> list[str]:
    """Follow each URL's `via` back to a seed, and return the URLs with the seed first."""
    chain = {url: None}
    while via := _via(sql, url):
        url = via
        if url in chain:  # A page that was fetched again after a crash can name its own child as `via`.
            break
        chain[url] = None
    # A chain that has led back to a sitemap begins with the origin that named the sitemap.
    if origin := _value(sql, "select via from sitemaps anti join _explained_urls using (url) where url = ?", url):
        chain[f"{origin}/"] = None
    return list(reversed(chain))


def _via(sql: DuckDBPyConnection, url: str) -> str | None:
    """Return the URL that led to this one. For a URL that only a link check names, the check knows it."""
    row = sql.execute("select via from _explained_urls where url = ?", [url]).fetchone()
    (via,) = row or sql.execute("select via from link_checks where url = ?", [url]).fetchone() or (None,)
    return str(via) if via else None


def _value(sql: DuckDBPyConnection, query: str, *parameters: str) -> Any:
    """Return the only column of the query's first row, or None if there is no row."""
    (value,) = sql.execute(query, parameters).fetchone() or (None,)
    return value
