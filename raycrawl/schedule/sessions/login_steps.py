"""The steps of one login: to the form, the post, and on to the page where it ends.

Each function moves the session to its next state. The rule behind them all is that no account may get locked. So a
post that was answered is never repeated. One that was not, or of which only the CSRF token was rejected, is repeated
once, from a fresh form.
"""

from raycrawl.records.fetches import Result
from raycrawl.records.forms import Form
from raycrawl.records.kinds import Kind
from raycrawl.records.logins import LoginResult
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.sessions.session import Session, SessionState
from raycrawl.web.documents.unsafe_links import logs_out
from raycrawl.web.documents.walls import looks_like_login
from raycrawl.web.forms import submission
from raycrawl.web.forms.login_forms import is_among_pages
from raycrawl.web.patterns import pattern_of
from raycrawl.web.urls import domain_of, host_of, origin_of, path_of

MAX_HOPS = 10
_MOST_UNANSWERED_POSTS = 2
_KEEPS_METHOD = (307, 308)
_MOST_NAMED = 8


def new_step(session: Session, url: str, *, is_private: bool = False, is_anonymous: bool = False) -> Request:
    context = session.context()._replace(is_private=is_private, is_anonymous=is_anonymous)
    return Request(url, 1, cash=0.0, kind=Kind.LOGIN, login=context)


def begin(session: Session) -> None:
    session.move_to(SessionState.FINDING_FORM, new_step(session, session.login_pages[0]))


def fail(session: Session, cause: str) -> None:
    session.failure = cause
    session.move_to(SessionState.FAILED)


def take_answer(session: Session, step: Request, result: Result) -> None:
    """Take in a result for which the step is not tried again."""
    login = result.login or LoginResult()
    if session.state is SessionState.POSTING or (login.location and not session.unmatched_landing):
        session.post_set_cookie |= login.sets_cookie
    if session.state is SessionState.FINDING_FORM:
        _take_form_page(session, step, result, login)
    elif login.location:
        _follow_post(session, step, result, login.location)
    else:
        _take_landing(session, step, result, login)


def take_unanswered_post(session: Session, error: str | None) -> None:
    session.unanswered_posts += 1
    if session.unanswered_posts < _MOST_UNANSWERED_POSTS:
        begin(session)
    else:
        fail(session, f"the login was posted twice, and got no clear answer ({error})")


def take_unsent(session: Session, step: Request, cause: str) -> None:
    """The step may not be requested. If it only follows a post, the host's pages will show whether that has worked."""
    if session.unmatched_landing:
        _refuse(session, session.unmatched_landing)
    elif session.state is SessionState.LANDING and not looks_like_login(step.url):
        _succeed(session)
    else:
        fail(session, f"cannot log in at {named(step.url)}: {cause}")


def named(url: str) -> str:
    """A URL for a message. Its query may hold credentials or a ticket."""
    return (origin_of(url) + path_of(url).partition(";")[0])[:200]


def _take_form_page(session: Session, step: Request, result: Result, login: LoginResult) -> None:
    page = named(step.url)
    may_be_logged_in = session.unanswered_posts and result.outcome is Outcome.OK and not session.login.success
    if login.form:
        _post(session, step, login.form)
    elif login.location and not _is_in_domain(session, login.location):
        fail(session, f"the login page {page} leads to another site, {origin_of(login.location)}")
    elif login.location and step.hops < MAX_HOPS:
        session.move_to(SessionState.FINDING_FORM, new_step(session, login.location)._replace(hops=step.hops + 1))
    elif login.location:
        fail(session, f"the login page {page} redirects without end")
    elif login.is_logged_in or may_be_logged_in:
        if session.posted_form or session.login.has_other_credentials:
            _succeed(session)
        else:
            fail(session, f"`success` matches {page} before any login: choose what only a member's page has")
    elif result.outcome is not Outcome.OK:
        fail(session, f"the login page {page} gave no form ({result.error})")
    else:
        found = "; ".join(map(_field_names, login.other_forms[:_MOST_NAMED]))
        has = f"its forms have: {found}" if found else "it has no form, or only one that a script makes"
        fail(session, f"no form on {page} has the fields {', '.join(session.login.fields)}; {has}")


def _field_names(form: Form) -> str:
    names = [control.name[:40] for control in form.controls if control.kind not in ("hidden", "submit")]
    return ", ".join(names[:_MOST_NAMED]) or "no field"


def _post(session: Session, page: Request, form: Form) -> None:
    if refusal := session.login.refusal_to_send(session.login_pages[0], page.url, form.action):
        fail(session, f"the login form on {named(page.url)} was not sent: {refusal}")
        return
    entries = submission.entries(form, session.login.fields)
    referer = page.url if origin_of(page.url) == origin_of(form.action) else origin_of(page.url) + "/"
    headers = [("Referer", referer)]
    if form.method == "GET":
        step = new_step(session, submission.url_of(form, entries), is_private=True)
    else:
        payload = submission.payload(form, entries)
        step = new_step(session, form.action, is_private=True)._replace(method="POST", body=payload.body)
        headers += [("Origin", origin_of(page.url)), ("Content-Type", payload.content_type)]
    assert step.login is not None
    session.posted_form, session.post_set_cookie = form, False
    if page.hops and not is_among_pages(page.url, session.login_pages):
        session.login_pages = (session.login_pages[0], page.url)
    session.move_to(SessionState.POSTING, step._replace(login=step.login._replace(headers=tuple(headers))))


def _follow_post(session: Session, step: Request, result: Result, location: str) -> None:
    is_resent = step.body is not None and result.status in _KEEPS_METHOD
    refusal = session.login.refusal_to_send(session.login_pages[0], step.url, location)
    following = new_step(session, location, is_private=True)._replace(hops=step.hops + 1)
    if step.hops >= MAX_HOPS:
        fail(session, f"the login redirects without end, through {named(location)}")
    elif refusal and (is_resent or session.login.has_password_in(location)):
        fail(session, f"the login was redirected, and was not sent on: {refusal}")
    elif is_resent and session.state is SessionState.POSTING and not step.hops and location != step.url:
        session.move_to(SessionState.POSTING, step._replace(url=location, hops=1))
    elif logs_out(location) or not _is_in_domain(session, location):
        session.move_to(SessionState.LANDING, following)
        take_unsent(session, following, "the login leads to another site, or logs out")
    else:
        session.move_to(SessionState.LANDING, following)


def _take_landing(session: Session, step: Request, result: Result, login: LoginResult) -> None:
    page, is_post = named(step.url), session.state is SessionState.POSTING
    is_turned_away = result.status == 401 or (result.outcome is not Outcome.OK and is_post)
    if login.is_logged_in:
        _succeed(session)
        if not is_post and pattern_of(step.url) not in session.useless:
            session.witness, session.is_witness_marked = step.url, True
    elif session.unmatched_landing:
        _refuse(session, session.unmatched_landing)
    elif login.rejects_token and not _seems_accepted(session, result, login):
        take_unanswered_post(session, "the site rejected the form's CSRF token")
    elif is_turned_away or result.outcome is Outcome.WALL:
        _refuse(session, f"{page} answered with {result.error}")
    elif login.form and (is_post or _is_the_posted_form(session, step, login.form)):
        _refuse(session, f"{page} shows the login form again")
    elif login.rejects_credentials and not session.post_set_cookie:
        _refuse(session, f"{page} says that the credentials are wrong")
    elif session.login.success:
        _ask_front_page(session, step, result)
    else:
        _succeed(session)
        session.may_be_refused = login.rejects_credentials or not session.post_set_cookie
        if not is_post and result.outcome is Outcome.OK:
            session.candidates[pattern_of(step.url)] = step.url


def _seems_accepted(session: Session, result: Result, login: LoginResult) -> bool:
    """A member's landing page may speak of CSRF tokens too, as that of a bug tracker does."""
    return session.post_set_cookie and result.outcome is Outcome.OK and not login.form


def _ask_front_page(session: Session, landing: Request, result: Result) -> None:
    """`success` does not match the landing page. That may be JSON, a script that leads on, or a missing page."""
    error = f" ({result.error})" if result.error else ""
    evidence = f"`success` ({session.login.success}) matches nothing on {named(landing.url)}{error}"
    front_page = origin_of(landing.url) + "/"
    if landing.url == front_page and session.state is SessionState.LANDING:
        _refuse(session, evidence)
    else:
        session.unmatched_landing = evidence
        session.move_to(SessionState.LANDING, new_step(session, front_page))


def _is_the_posted_form(session: Session, page: Request, form: Form) -> bool:
    """A member's account page can have a form with the same fields, for changing them."""
    posted = session.posted_form
    is_login_page = is_among_pages(page.url, session.login_pages) or looks_like_login(page.url)
    return is_login_page or posted is None or path_of(form.action) == path_of(posted.action)


def _refuse(session: Session, evidence: str) -> None:
    fail(session, f"the login was refused, and was not tried again: {evidence}; check {session.login.key}")


def _succeed(session: Session) -> None:
    session.logins, session.unproven_logins = session.logins + 1, session.unproven_logins + 1
    session.unanswered_posts, session.unmatched_landing = 0, None
    session.move_to(SessionState.LOGGED_IN)


def _is_in_domain(session: Session, url: str) -> bool:
    """Only the hosts of one registrable domain share a shard and their cookies."""
    return domain_of(host_of(url)) == domain_of(host_of(session.login_pages[0]))
