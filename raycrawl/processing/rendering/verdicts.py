"""Whether a rendered page got its content, although some of its requests failed.

Many pages ask for things that they do not need, such as metrics and widgets. And an app whose data is missing still
draws its menu, with an error message. So a failure counts only if the page's main area has gained little text.
"""

from raycrawl.processing.rendering.page_assets import Failure
from raycrawl.processing.unrendered import left_plain
from raycrawl.records.fetches import Fetch
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import Need
from raycrawl.web.documents.shells import adds_content
from raycrawl.web.html.layout import layout_of

# These are bytes of text.
_MORE_THAN_A_MESSAGE = 200
_MORE_THAN_A_STUB = 500


def judged(plain: Fetch, rendered: Fetch, failures: list[Failure], *, is_needed: bool) -> Fetch:
    """Return what to store. `is_needed` says that the page is known to lack its content until it is rendered."""
    assert plain.unrendered is not None
    need, outcome = plain.unrendered.need, rendered.result.outcome
    if rendered.dom is None and outcome not in (Outcome.REDIRECT, Outcome.WALL):
        return left_plain(plain, str(rendered.result.error), is_needed=is_needed)
    if (location := rendered.result.location) and need is not Need.SHELL and len(plain.text or b"") > _MORE_THAN_A_STUB:
        # Such a page may be starting a download or asking for consent, and a redirect would lose its own text.
        return plain._replace(links=plain.links._replace(anchors={location: "", **plain.links.anchors}))
    if not failures and need is Need.SHELL and rendered.dom and not (rendered.text or rendered.links.anchors):
        return rendered._replace(render_error=rendered.render_error or "the page was still empty after rendering")
    if not failures or outcome is Outcome.WALL:
        return rendered
    worst = max(failures, key=lambda failure: (failure.may_pass, failure.may_hold_content))
    if outcome is Outcome.REDIRECT:  # An app may send its visitors to an error page.
        return left_plain(plain, worst.message, is_needed=need is not Need.NONE) if worst.may_pass else rendered
    if need is not Need.NONE and not _has_gained_main_text(plain, rendered):
        has_gained = adds_content(plain, rendered)
        if worst.may_pass or (is_needed and worst.may_hold_content) or (need is Need.SHELL and not has_gained):
            return left_plain(rendered if has_gained else plain, worst.message, is_needed=True)
    if worst.may_hold_content and not rendered.render_error:
        return rendered._replace(render_error=worst.message)
    return rendered


def _has_gained_main_text(plain: Fetch, rendered: Fetch) -> bool:
    if len(rendered.text or b"") - len(plain.text or b"") < _MORE_THAN_A_MESSAGE:
        return False
    return layout_of(rendered.dom or b"", _MORE_THAN_A_MESSAGE).text >= _MORE_THAN_A_MESSAGE
