"""The verdicts that are stored with a row. SQL reads them from their columns, and never works them out again."""

from raycrawl.records.decisions import Decision, RequestFailed, RequestRefused, Skipped
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.kinds import KINDS, Kind, KindRules
from raycrawl.records.outcomes import Outcome, Skip
from raycrawl.records.requests import Request
from raycrawl.web.documents.unsafe_links import logs_out
from raycrawl.web.http.validators import GONE

# A URL that is refused for one of these reasons does not make a crawl incomplete. The user's own settings or robots.txt
# refused it, or it is a checked copy of a stored page, or it is another spelling of a seed that was fetched.
# Or it shows a form's results in yet another way.
_HARMLESS_SKIPS = frozenset(
    {
        Skip.OUT_OF_SCOPE,
        Skip.EXCLUDED,
        Skip.NOT_INCLUDED,
        Skip.FILTERED,
        Skip.BLOCKED,
        Skip.ROBOTS,
        Skip.IGNORED_PARAMETER,
        Skip.RESULT_PAGE,
        Skip.NO_HTTPS,
        Skip.WWW_ONLY,
    }
)
_NO_SITEMAP_OUTCOMES = (Outcome.BAD_SITEMAP, Outcome.BAD_REDIRECT, Outcome.REDIRECT_LOOP)
_NO_SITEMAP_STATUSES = frozenset(range(400, 420)) - {408}
_SUCCESSES = range(200, 300)


def is_sitemap(rules: KindRules) -> bool:
    return rules.reader == "sitemap"


def is_crawl_url(request: Request) -> bool:
    """Whether the request is for one of the crawl's own URLs: a page, or a seed that turned out to be a sitemap."""
    return request.rules.is_page or (request.depth == 0 and is_sitemap(request.rules))


def overrules(result: Result, round: int) -> bool:
    """Whether a final row takes the place of a page that an earlier row holds.

    A new version does, and so does a navigation by the page's own script, and a recrawl that finds the page moved or
    gone. Any other row comes from a request that was repeated after a crash or to render the page, and a failure of
    that request must not cost the page.
    """
    if result.outcome is Outcome.OK or (result.outcome is Outcome.REDIRECT and result.status in _SUCCESSES):
        return True
    return round > 0 and (result.outcome is Outcome.REDIRECT or result.status in GONE)


def left_out_by_fetch(fetch: Fetch) -> str | None:
    """Why a request's last try keeps the crawl from being complete, or None. completeness.py explains the reasons."""
    request, result = fetch.request, fetch.result
    if fetch.needs_rendering and result.outcome is Outcome.OK and request.rules.is_page:
        return "needs_rendering"
    if result.outcome in (Outcome.OK, Outcome.REDIRECT):
        return None
    if is_crawl_url(request):
        if result.status in GONE:
            return None
        return "too_large" if result.outcome is Outcome.TOO_LARGE else "failed"
    # A sitemap that was not read may list pages that nothing links to. A sitemap that does not exist lists none.
    may_exist = result.outcome not in _NO_SITEMAP_OUTCOMES and result.status not in _NO_SITEMAP_STATUSES
    return "sitemap" if is_sitemap(request.rules) and may_exist else None


def left_out_by_decision(decision: Decision) -> str | None:
    """Why a decision keeps the crawl from being complete, or None. completeness.py explains the reasons."""
    if isinstance(decision, Skipped):
        if decision.reason == Skip.UNSAFE and logs_out(decision.url):
            return None  # There is no page to miss.
        return None if decision.reason in _HARMLESS_SKIPS else decision.reason
    if isinstance(decision, RequestFailed) and KINDS[Kind(decision.kind)].is_page:
        return None if decision.outcome == Outcome.DNS_NOT_FOUND else "failed"  # Like a 404, that is an answer.
    if isinstance(decision, RequestFailed) or (isinstance(decision, RequestRefused) and decision.reason == Skip.TRAP):
        return "sitemap" if is_sitemap(KINDS[Kind(decision.kind)]) else None
    return None
