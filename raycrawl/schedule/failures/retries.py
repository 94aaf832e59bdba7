"""What a failure costs: another try, a pause, or the origin's place in this run.

Each failure in a row adds strikes to its origin, and an answer that is no failure clears them. Each strike doubles the
pause before the next request, and too many set the origin aside. A failure that points at the server weighs more than
one that points at a single page.
"""

from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.web.documents.walls import REFUSALS
from raycrawl.web.http.payloads import is_form
from raycrawl.web.http.validators import replaces_stored_state

MAX_STRIKES = 6
MAX_BACKOFF = 60.0
STRIKES_BEFORE_A_CHECK = 2  # In a list, so many strikes for faults of single pages lead to a check of the origin.

_SERVER_STATUSES = {429, 502, 503, 504}
_NOT_SENT = {Outcome.CONNECT_ERROR, Outcome.TLS_ERROR, Outcome.DNS_ERROR, Outcome.DNS_NOT_FOUND, Outcome.PROXY_ERROR}
_SILENCES = {Outcome.CONNECT_ERROR, Outcome.TLS_ERROR, Outcome.TIMEOUT, Outcome.CONNECTION_CLOSED, Outcome.PROXY_ERROR}
_PASSING = {
    Outcome.TIMEOUT,
    Outcome.CONNECTION_CLOSED,
    Outcome.INCOMPLETE,
    Outcome.BAD_RESPONSE,
    Outcome.REDIRECT_LOOP,  # The response may have set a cookie that ends the loop.
}


def was_not_sent(result: Result) -> bool:
    return result.outcome in _NOT_SENT


def never_left(result: Result) -> bool:
    """Whether it is certain that the server got nothing. A proxy that answers with an error may have passed it on."""
    return was_not_sent(result) and result.status is None


def is_silence(result: Result) -> bool:
    """Whether this is what a request looks like when our own network is down."""
    return result.status is None and result.outcome in _SILENCES


def is_trouble(result: Result) -> bool:
    """Whether the request failed in a way that may pass, so that another try might go better."""
    if result.outcome is Outcome.HTTP_ERROR:
        status = result.status or 0
        return status in (408, 429) or (500 <= status < 600 and status not in (501, 505))
    return result.outcome in _PASSING or result.outcome in _NOT_SENT


def ends_lease(result: Result) -> bool:
    """Whether the task must stop its visit, because only the shard can say how long the host should now rest."""
    is_refused = result.outcome is Outcome.WALL or result.status in REFUSALS
    return is_refused or is_trouble(result) or bool(result.retry_after or result.retry_options)


def is_error(request: Request, result: Result) -> bool:
    """Whether the request counts among its host's errors. To have no robots.txt or no sitemap is no error."""
    if not request.rules.is_page:
        return is_trouble(result)
    return result.outcome not in (Outcome.OK, Outcome.UNCHANGED, Outcome.REDIRECT, Outcome.INTERRUPTED)


def is_void(result: Result) -> bool:
    """Whether the result says nothing about the URL, so that the request is made again without using up a try."""
    return result.outcome is Outcome.INTERRUPTED or result.retry_options is not None


def is_page(result: Result) -> bool:
    """Whether a request for a page gave one. A seed can turn out to be a sitemap."""
    return result.outcome is Outcome.OK and result.listed is None


def pages_gained(request: Request, result: Result) -> int:
    """The change in the number of pages that the crawl holds. It is -1 if a revisit finds that a page is gone."""
    if not request.rules.is_page:
        return 0
    if request.stored_version and request.stored_version.content_id:
        return -1 if replaces_stored_state(request, result) and not is_page(result) else 0
    return 1 if is_page(result) else 0


def is_final(request: Request, result: Result, retries: int) -> bool:
    """Whether no further try follows this result. A request that never left uses up no try, and a wall is no answer.

    The stored columns are narrower. `concluded` also requires that the result replaces what the output says of the
    URL, which a failed or unchanged revisit does not. `final` also requires that the URL is one of the crawl's own.
    """
    if not request.rules.is_retried or was_not_sent(result) or is_void(result) or result.outcome is Outcome.WALL:
        return False
    return request.attempt >= retries or not is_trouble(result) or is_form(request.url)


def blames_server(result: Result) -> bool:
    return was_not_sent(result) or result.status in _SERVER_STATUSES or result.outcome is Outcome.WALL


def strikes_for(request: Request, result: Result) -> float:
    if request.kind is Kind.ROBOTS or was_not_sent(result):
        return 1.0
    if request.attempt:
        return 0.0  # A few broken pages that are tried again at the end of a crawl are no sign of a dead host.
    if blames_server(result):
        return 1.0
    return 0.5 if result.outcome is Outcome.TIMEOUT else 0.25


def strikes_allowed(request: Request, result: Result, retries: int, *, has_answered: bool) -> float:
    """The strikes at which the origin is set aside. One that has never answered gets fewer."""
    is_robots = request.kind is Kind.ROBOTS
    if result.outcome is Outcome.DNS_NOT_FOUND and not has_answered:
        return 1
    if result.outcome is Outcome.PROXY_ERROR or (is_robots and not has_answered):
        return retries + 1
    return retries + 3 if is_robots else max(MAX_STRIKES, retries + 1)


def backoff(request: Request, result: Result, strikes: float, delay: float) -> float:
    """The seconds that an origin rests after a failure. `delay` is its usual delay."""
    first = max(2 * delay, 1.0 if blames_server(result) else 0.1)
    doublings = max(strikes - 1, request.attempt)
    return doubled(first, doublings)


def doubled(first: float, doublings: float) -> float:
    return min(first * 2.0**doublings, max(MAX_BACKOFF, first))
