"""What a response shows about the session of a host that has a form login.

Only signs are found here. The shard decides what they mean: see schedule/sessions/.
"""

from raycrawl.processing.page_reader import as_wall
from raycrawl.records.fetches import Fetch
from raycrawl.records.logins import LoginContext, LoginResult, Sign
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import Need
from raycrawl.web.charsets import Decoded
from raycrawl.web.documents import login_notices
from raycrawl.web.documents.walls import looks_like_login
from raycrawl.web.forms.login_buttons import with_button_pressed
from raycrawl.web.forms.login_forms import is_among_pages, login_form_among, refresh_of
from raycrawl.web.forms.parser import forms_in
from raycrawl.web.html.selectors import Tree
from raycrawl.web.http.headers import TEMPORARY_REDIRECTS
from raycrawl.web.urls import resolve

_SIGNS_OF_STATUSES = {
    401: Sign.UNAUTHORIZED,
    403: Sign.FORBIDDEN,
    404: Sign.NOT_FOUND,
    419: Sign.EXPIRED,
    440: Sign.EXPIRED,
}
_TOKEN_EXPIRED = 419
_LONGEST_BESIDE_REFRESH = 150
_LONGEST_STUB_BYTES = 2**15  # Only a page up to this size is read as a possible notice.


def read_step(fetch: Fetch, context: LoginContext, html: Decoded | None, body: bytes) -> Fetch:
    """Read the response to a request of the kind `login`. `body` may be of any type."""
    url, location = fetch.request.url, fetch.result.location
    text = login_notices.text_of(html.utf8 if html else body)
    login = _findings(fetch._replace(body=body), context, html)._replace(
        sets_cookie="set-cookie" in (fetch.headers or {}),
        rejects_credentials=login_notices.rejects_credentials(text),
        rejects_token=fetch.result.status == _TOKEN_EXPIRED or login_notices.rejects_token(text),
    )
    if html and not login.is_logged_in and not location:
        forms = forms_in(url, html.utf8, html.encoding)
        form = login_form_among(forms, context.field_names)
        form = form and with_button_pressed(form, html.utf8, context.field_names)
        login = login._replace(form=form, other_forms=() if form else tuple(forms))
        target = None if form else refresh_of(html.utf8, fetch.headers or {})
        location = target and resolve(url, target)
    return fetch._replace(result=fetch.result._replace(login=login._replace(location=location)))


def with_session_judged(fetch: Fetch, context: LoginContext, html: Decoded | None) -> Fetch:
    """Make a wall of a response that has a sign of a lost session, unless the shard accepts that sign."""
    request, result = fetch.request, fetch.result
    login = _findings(fetch, context, html)
    is_login_page = is_among_pages(request.url, context.login_pages) and looks_like_login(request.url)
    # What scripts have yet to make, and what is no page, need not match `success`.
    is_shell = fetch.needs_rendering or (fetch.unrendered is not None and fetch.unrendered.need is Need.SHELL)
    is_whole_page = request.rules.reader in ("page", "probe") and not is_shell
    if is_login_page or (login.sign is Sign.NO_SUCCESS and not is_whole_page):
        login = login._replace(sign=None)
    if login.sign and login.sign not in context.accepted and not request.asset:
        fetch = Fetch(request, result, fetch.started, fetch.ip, fetch.http_version, fetch.headers)
        fetch = as_wall(fetch, f"the session may be lost ({login.sign})")
    return fetch._replace(result=fetch.result._replace(login=login, started=fetch.started))


def _findings(fetch: Fetch, context: LoginContext, html: Decoded | None) -> LoginResult:
    url, result = fetch.request.url, fetch.result
    if location := result.location:
        if _leads_to_login(url, location, context):
            return LoginResult(sign=Sign.LOGIN_REDIRECT)
        return LoginResult(sign=Sign.REDIRECT if result.status in TEMPORARY_REDIRECTS else None)
    if html and context.success and Tree(url, html.utf8).select(context.success):
        return LoginResult(is_logged_in=True)
    if html and login_form_among(forms_in(url, html.utf8, html.encoding), context.field_names):
        return LoginResult(sign=Sign.LOGIN_FORM)
    if html and context.success and result.outcome in (Outcome.OK, Outcome.UNCHANGED):
        return LoginResult(sign=Sign.NO_SUCCESS)
    if result.outcome is Outcome.OK and _is_notice(fetch, context, html):
        return LoginResult(sign=Sign.NOTICE)
    return LoginResult(sign=_SIGNS_OF_STATUSES.get(result.status or 0))


def _leads_to_login(url: str, target: str, context: LoginContext) -> bool:
    return (is_among_pages(target, context.login_pages) or looks_like_login(target)) and not looks_like_login(url)


def _is_notice(fetch: Fetch, context: LoginContext, html: Decoded | None) -> bool:
    """Whether a response with a good status only sends its visitor to log in, in words or with a refresh."""
    url = fetch.request.url
    if html is None:
        return login_notices.json_asks_for_login(fetch.body or b"")
    if len(html.utf8) > _LONGEST_STUB_BYTES:
        return False
    text = login_notices.text_of(html.utf8)
    target = refresh_of(html.utf8, fetch.headers or {})
    location = target and resolve(url, target)
    # A member's page may have a refresh too, for the time at which the session will end.
    if location and len(text) <= _LONGEST_BESIDE_REFRESH and _leads_to_login(url, location, context):
        return True
    return login_notices.asks_for_login(text)
