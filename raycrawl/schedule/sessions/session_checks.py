"""Telling a lost session from a page that members do not get either.

A check asks, in this order, until one of them answers:

1. The witness, which is known to look different to members. A sign there means that the session is lost.
2. Each candidate, a page that was good a while ago. A sign there means the same. If it has none, it is fetched again
   without cookies, and a sign then makes it the witness.
3. The login page. It is asked last, because some sites show its form to members too, and some log them out there.
"""

from enum import Enum, auto

from raycrawl.records.fetches import Result
from raycrawl.records.logins import LoginResult, Sign
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.sessions.login_steps import new_step
from raycrawl.schedule.sessions.session import Session, SessionState
from raycrawl.web.patterns import pattern_of

# No further login follows this many in a row that were of no use.
_MOST_UNPROVEN_LOGINS = 2
_MOST_USELESS = 1000


class Verdict(Enum):
    ALIVE = auto()
    LOST = auto()
    LOST_SILENTLY = auto()  # The site serves its pages as if to anyone, so responses with no sign are wrong too.
    DOES_NOT_HOLD = auto()  # A new login would be of no use.


def ask_next(session: Session) -> Verdict | None:
    """Give the session the next step of its check. If nothing is left to ask, return the verdict instead."""
    if url := session.witness or next(reversed(session.candidates.values()), None):
        session.move_to(SessionState.CHECKING, new_step(session, url, is_private=True))
    elif session.members_see_form or _has_only_redirects(session):
        return Verdict.ALIVE
    else:
        session.move_to(SessionState.CHECKING, new_step(session, session.login_pages[-1]))
    return None


def take_answer(session: Session, step: Request, result: Result | None) -> Verdict | None:
    """`result` is None if the step may not be requested. Returns None if the check goes on."""
    login = (result and result.login) or LoginResult()
    if login.is_logged_in and not (step.login and step.login.is_anonymous):
        session.unproven_logins = 0
        return Verdict.ALIVE
    is_page = result is not None and result.outcome is Outcome.OK
    if step.url == session.witness:
        return _take_witness(session, step.url, login, is_page=is_page)
    if step.url in session.candidates.values():
        return _take_candidate(session, step, login, is_page=is_page)
    return _take_login_page(session, login)


def _take_witness(session: Session, url: str, login: LoginResult, *, is_page: bool) -> Verdict | None:
    is_silent = login.sign is Sign.NO_SUCCESS and session.is_witness_marked
    may_log_in = session.unproven_logins < _MOST_UNPROVEN_LOGINS
    if _turns_away(login) and (may_log_in or session.last_useful_login < session.logins):
        return Verdict.LOST if may_log_in else Verdict.DOES_NOT_HOLD
    if is_silent and may_log_in:
        return Verdict.LOST_SILENTLY
    if is_page and not (is_silent or _turns_away(login)):
        session.unproven_logins = 0
        return Verdict.ALIVE
    # The witness is gone or now closed, or what `success` matched there was shown only once, as a greeting is.
    session.witness, session.is_witness_marked = None, False
    if is_silent:
        _give_up_on(session, url)
        session.unproven_logins = 1
        return Verdict.ALIVE
    return ask_next(session)


def _take_candidate(session: Session, step: Request, login: LoginResult, *, is_page: bool) -> Verdict | None:
    is_anonymous = step.login is not None and step.login.is_anonymous
    if _turns_away(login):
        session.witness, session.is_witness_marked, session.unproven_logins = step.url, False, 0
        session.candidates.clear()
        return Verdict.ALIVE if is_anonymous else Verdict.LOST
    if is_page and not is_anonymous:
        session.move_to(SessionState.CHECKING, new_step(session, step.url, is_private=True, is_anonymous=True))
        return None
    _give_up_on(session, step.url)
    return ask_next(session)


def _take_login_page(session: Session, login: LoginResult) -> Verdict:
    if login.form is None and login.sign not in (Sign.UNAUTHORIZED, Sign.FORBIDDEN):
        session.unproven_logins = 0
        return Verdict.ALIVE
    # The pages that worked may all be public, so they do not outweigh a hint that the first login was refused.
    is_doubtful = session.may_be_refused and session.logins == session.unproven_logins == 1
    if is_doubtful or not (session.last_useful_login or session.login.success):
        return Verdict.DOES_NOT_HOLD  # Nothing has shown that the credentials are right.
    if session.unproven_logins < _MOST_UNPROVEN_LOGINS:
        return Verdict.LOST
    if not session.last_useful_login:
        return Verdict.DOES_NOT_HOLD
    session.members_see_form, session.unproven_logins = True, 1
    return Verdict.ALIVE


def _has_only_redirects(session: Session) -> bool:
    """Most redirects are honest, so they are not worth the risk of asking the login page."""
    signs = (result.login and result.login.sign for _, result in session.doubts)
    return not session.suspects and all(sign is Sign.REDIRECT for sign in signs)


def _turns_away(login: LoginResult) -> bool:
    return login.sign is not None and login.sign.turns_away


def _give_up_on(session: Session, url: str) -> None:
    session.candidates.pop(pattern := pattern_of(url), None)
    if len(session.useless) < _MOST_USELESS:
        session.useless.add(pattern)
