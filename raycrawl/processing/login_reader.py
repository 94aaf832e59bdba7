"""What a response shows about the session of a host that has a form login.

Only signs are found here. The shard decides what they mean: see schedule/sessions/.
"""

from raycrawl.processing.page_reader import as_wall
from raycrawl.records.fetches import Fetch
from raycrawl.records.logins import LoginContext, LoginResult, Sign
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import Need
from raycrawl.web.documents.walls import looks_like_login
from raycrawl.web.forms.login_forms import is_among_pages, login_form_among, refresh_of
from raycrawl.web.forms.parser import forms_in
from raycrawl.web.html.selectors import Tree
from raycrawl.web.urls import resolve

# This is a page's markup in UTF-8, and the encoding that it came in.
Html = tuple[bytes, str]

_SIGNS_OF_STATUSES = {401: Sign.UNAUTHORIZED, 403: Sign.FORBIDDEN}
_TEMPORARY_REDIRECTS = (302, 303, 307)


def read_step(fetch: Fetch, context: LoginContext, html: Html | None) -> Fetch:
    """Read the response to a request of the kind `login`."""
    url, location = fetch.request.url, fetch.result.location
    login = _findings(fetch, context, html)
    if html and not login.is_logged_in and not location:
        forms = forms_in(url, *html)
        form = login_form_among(forms, context.field_names)
        login = login._replace(form=form, other_forms=() if form else tuple(forms))
        target = None if form else refresh_of(html[0], fetch.headers or {})
        location = target and resolve(url, target)
    return fetch._replace(result=fetch.result._replace(login=login._replace(location=location)))


def with_session_judged(fetch: Fetch, context: LoginContext, html: Html | None) -> Fetch:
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


def _findings(fetch: Fetch, context: LoginContext, html: Html | None) -> LoginResult:
    url, result = fetch.request.url, fetch.result
    if location := result.location:
        is_to_login = is_among_pages(location, context.login_pages) or looks_like_login(location)
        if is_to_login and not looks_like_login(url):
            return LoginResult(sign=Sign.LOGIN_REDIRECT)
        return LoginResult(sign=Sign.REDIRECT if result.status in _TEMPORARY_REDIRECTS else None)
    if html and context.success and Tree(url, html[0]).select(context.success):
        return LoginResult(is_logged_in=True)
    if html and login_form_among(forms_in(url, *html), context.field_names):
        return LoginResult(sign=Sign.LOGIN_FORM)
    if html and context.success and result.outcome in (Outcome.OK, Outcome.UNCHANGED):
        return LoginResult(sign=Sign.NO_SUCCESS)
    return LoginResult(sign=_SIGNS_OF_STATUSES.get(result.status or 0))
