"""What is stored of a page that was not rendered, or not in full."""

from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.outcomes import Outcome


def left_plain(fetch: Fetch, why: str, *, is_needed: bool) -> Fetch:
    """Note why a page lacks its rendering. `is_needed` says that its content is missing as a result.

    A revisit then fails, so that a page which is stored whole is not replaced by its shell.
    """
    stored, old = fetch.request.stored_version, fetch.result
    if is_needed and stored and stored.is_rendered and not stored.needs_rendering:
        result = Result(Outcome.NOT_RENDERED, old.status, old.duration, why, size=old.size)
        return Fetch(fetch.request, result, fetch.started, fetch.ip, fetch.http_version, fetch.headers)
    return (as_shell(fetch) if is_needed else fetch)._replace(render_error=why)


def as_shell(fetch: Fetch) -> Fetch:
    """Mark a page as lacking its content. All of a site's shells are alike, so one is no evidence for any guess."""
    result = fetch.result._replace(features=None, hashes=None)
    return fetch._replace(result=result, soft_404=False, needs_rendering=True)
