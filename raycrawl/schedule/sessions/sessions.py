"""The sessions of one shard: which requests wait for a login, and what becomes of a response that may lack one.

A task makes a wall of a response with a sign of a lost session, so that no wrong row is stored. Such a *suspect* is
queued again, behind a check. If the session is alive, its sign is accepted the next time. A response that was stored
with an accepted sign is a *doubt* until a later page or check shows that the session outlived it. If the session turns
out to be lost, the doubts' rows are taken back, and their URLs are fetched again.
"""

import math
from collections.abc import Callable, Sequence

from raycrawl.records.decisions import WallVerdict
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.logins import LOGIN_FAILED, LoginResult, Sign
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.failures import retries
from raycrawl.schedule.hosts.host import GiveUp, Host, Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.states import State
from raycrawl.schedule.sessions import login_steps, session_checks
from raycrawl.schedule.sessions.session import Answer, Session, SessionState
from raycrawl.schedule.sessions.session_checks import Verdict
from raycrawl.web.documents.walls import looks_like_login
from raycrawl.web.forms.login_forms import is_among_pages
from raycrawl.web.http.logins import Logins
from raycrawl.web.http.masking import Masking
from raycrawl.web.http.payloads import is_form
from raycrawl.web.patterns import pattern_of
from raycrawl.web.urls import origin_of

_POLL = 0.5  # An origin that waits for a step on another origin looks again after this long.
_MOST_PATIENCE, _MOST_CANDIDATES, _MOST_CLEARED = 32, 6, 10_000
# A site may give these to members on any number of pages. The other signs are accepted only URL by URL.
_MAY_BE_USUAL = {Sign.FORBIDDEN, Sign.NO_SUCCESS}
_ALL_SIGNS = frozenset(Sign)
_ROBOTS_FORBID = "robots.txt forbids it; if the site is yours, set `own: true` beside `form`"

ResultTaker = Callable[[Origin, Request, Result, float], None]


class Sessions:
    """All methods are called while hosts may be changed."""

    def __init__(
        self, host_table: HostTable, logins: Logins | None, masking: Masking, to_page: ResultTaker, strike: ResultTaker
    ) -> None:
        """`to_page` gives an asset's result to the page that waits for it. `strike` counts a failure of an origin."""
        self._host_table, self._logins, self._masking = host_table, logins, masking
        self._sessions = {login.key: Session(login) for login in logins.forms} if logins else {}
        self._to_page, self._strike = to_page, strike
        # The scheduler sets this. A form that was turned away for lack of a session had no effect, and may go again.
        self.when_turned_away: Callable[[Request], None] = lambda request: None

    def restore_failure(self, host: str, cause: str) -> None:
        """A shard that this one replaces could not log in, so the credentials are not posted again."""
        for session in self._sessions.values():
            if session.login.host == host and session.state is SessionState.LOGGED_OUT:
                login_steps.fail(session, cause)

    def requests_first(self, origin: Origin, now: float) -> list[Request] | None:
        """The requests for an open origin's next lease, if a login decides them. None means that its queues do."""
        session = self._session_of(origin)
        if session and session.state is SessionState.LOGGED_OUT:
            session.login_pages = (session.login.page_for(origin.name),)
            login_steps.begin(session)
            self._go_on(session)
        if origin.login_steps:
            return self._take_step(origin, now)
        if session is None or session.state is SessionState.LOGGED_IN:
            return None
        if session.step:
            self._wait_for_step(session, session.step, origin, now)
        if session.state is SessionState.FAILED:
            self._set_aside(session, origin)
        return []

    def longest_lease(self, origin: Origin) -> float:
        """Doubts must not outrun their checks, or a short session would end before any of its pages counted."""
        session = self._session_of(origin)
        if session and (session.doubts or session.logins > session.last_useful_login):
            return session.patience - len(session.doubts)
        return math.inf

    def is_login_page(self, origin: Origin, request: Request) -> bool:
        """Whether a link leads to the login page, which may end the session. A home page may have the form too."""
        session = self._session_of(origin)
        if session is None or not (request.depth or request.hops) or request.asset:
            return False
        return looks_like_login(request.url) and is_among_pages(request.url, session.login_pages)

    def with_contexts(self, origin: Origin, requests: list[Request]) -> list[Request]:
        if (session := self._session_of(origin)) is None:
            return requests
        return [request._replace(login=session.context(_accepted(session, request))) for request in requests]

    def take_result(self, origin: Origin, request: Request, result: Result, now: float) -> bool:
        """Take in any result as its lease is reported. Returns whether nothing else may be done with it."""
        if request.kind is Kind.LOGIN:
            self._take_step_result(origin, request, result, now)
            return True
        session = self._session_of(origin)
        if session is None or result.login is None or not request.has_credentials:
            return False
        return self._take_evidence(session, origin, Answer(request, result), result.login, now)

    def take_rendered(self, origin: Origin, request: Request, result: Result, now: float) -> bool:
        """Like `take_result`, for a page at the end of its processing. Only a browser can have found anything new."""
        is_new = result.login is not None and result.login.is_rendered
        return is_new and self.take_result(origin, request, result, now)

    def take_lost(self, origin: Origin, requests: Sequence[Request]) -> None:
        """These requests were queued again, but may have been sent. That matters only for a post."""
        for session in self._sessions.values():
            if session.state is SessionState.POSTING and session.step in requests:
                origin.login_steps = [step for step in origin.login_steps if step != session.step]
                login_steps.take_unanswered_post(session, "its task was lost")
                self._go_on(session)

    def check_doubts(self, host: Host, now: float) -> bool:
        """The host has nothing left to fetch, so no later page can clear its doubts. Returns whether a check began."""
        for origin in host.origins:
            session = self._session_of(origin) if origin.state is State.OPEN else None
            if session and session.doubts and session.state is SessionState.LOGGED_IN:
                self._check(session, now)
                return session.step is not None
        return False

    def _session_of(self, origin: Origin) -> Session | None:
        login = self._logins.form_for(origin.name + "/") if self._sessions and self._logins else None
        return self._sessions[login.key] if login else None

    def _owner_of(self, step: Request) -> Session | None:
        return next((each for each in self._sessions.values() if each.step == step), None)

    # These methods make the steps, and take their results.

    def _go_on(self, session: Session) -> None:
        """Act on the state that the session has just reached."""
        if session.step:
            self._host_table.origin(origin_of(session.step.url)).push(session.step)
        elif session.state is SessionState.FAILED:
            self._refetch(session, session.doubts)
            for origin in self._host_table.host(session.login.host).origins:
                if self._session_of(origin) is session:
                    self._set_aside(session, origin)

    def _take_step(self, origin: Origin, now: float) -> list[Request]:
        step = origin.login_steps.pop(0)
        assert origin.robots is not None
        if session := self._owner_of(step):
            if origin.robots.allows(step.url):
                return [step]
            self._take_unsent(session, step, _ROBOTS_FORBID, now)
        return []

    def _wait_for_step(self, session: Session, step: Request, origin: Origin, now: float) -> None:
        other = self._host_table.origin(origin_of(step.url))
        if (refusal := other.host.block or other.refusal) or other.state is State.SET_ASIDE:
            cause = refusal.detail if refusal else other.give_up and other.give_up.detail
            self._take_unsent(session, step, str(cause), now)
            return
        if not (other.host.leased or step in other.login_steps):  # It was dropped while its origin was closed.
            other.push(step)
        for each in origin.host.origins:
            if each is not other:
                each.not_before = max(each.not_before, now + _POLL)

    def _take_unsent(self, session: Session, step: Request, cause: str, now: float) -> None:
        if session.state is SessionState.CHECKING:
            self._take_verdict(session, session_checks.take_answer(session, step, None), now)
        else:
            login_steps.take_unsent(session, step, cause)
            self._go_on(session)

    def _take_step_result(self, origin: Origin, step: Request, result: Result, now: float) -> None:
        if (session := self._owner_of(step)) is None:
            return
        is_trouble, was_sent = retries.is_trouble(result), not retries.never_left(result)
        if session.state is SessionState.POSTING and result.login and result.login.rejects_credentials:
            is_trouble = False  # Whatever its status, such an answer is a refusal.
        if is_trouble and was_sent and session.state is SessionState.POSTING:
            login_steps.take_unanswered_post(session, result.error)
        elif is_trouble and (not was_sent or step.attempt < self._host_table.job.fetch.retries):
            session.move_to(session.state, step._replace(attempt=step.attempt + 1) if was_sent else step)
        elif session.state is SessionState.CHECKING:
            self._take_verdict(session, session_checks.take_answer(session, step, result), now)
            return
        else:
            login_steps.take_answer(session, step, result)
        self._go_on(session)
        if is_trouble:
            self._strike(origin, step, result, now)

    def _set_aside(self, session: Session, origin: Origin) -> None:
        self._host_table.set_aside(origin, GiveUp(LOGIN_FAILED, self._masking.masked(str(session.failure))))

    # These methods judge the responses to the crawl's own requests.

    def _take_evidence(self, session: Session, origin: Origin, answer: Answer, login: LoginResult, now: float) -> bool:
        request, result = answer
        assert request.login is not None
        is_withheld = login.sign is not None and login.sign not in request.login.accepted
        is_current = request.login.session == session.logins and session.state in (
            SessionState.LOGGED_IN,
            SessionState.CHECKING,
        )
        if login.is_rendered:  # The DOM's verdict replaces that of the page as it was sent.
            session.doubts = [each for each in session.doubts if each.result.started != result.started]
        if is_withheld:
            origin.push_front(request._replace(inspection=None))
            if is_current:
                session.suspects.append(answer)
                self._check(session, now)
        elif not request.rules.is_page:
            if is_current and result.outcome is Outcome.OK and request.url in session.refetched:
                # A short session may be used up by a probe or a sitemap, and that login was of use too.
                session.unproven_logins, session.last_useful_login = 0, session.logins
            return False
        elif _is_doubt(session, request, login):
            session.doubts.append(answer)
            if not is_current:
                self._refetch(session, session.doubts)
            elif len(session.doubts) >= session.patience or is_form(request.url):
                self._check(session, now)
        elif is_current and not login.is_rendered:
            _take_good_page(session, answer, login)
        return is_withheld

    def _check(self, session: Session, now: float) -> None:
        if session.state is SessionState.LOGGED_IN:
            session.move_to(SessionState.CHECKING)
            self._take_verdict(session, session_checks.ask_next(session), now)

    def _take_verdict(self, session: Session, verdict: Verdict | None, now: float) -> None:
        if verdict is Verdict.ALIVE:
            self._take_alive(session, now)
        elif verdict is not None:
            self._take_loss(session, verdict)
        self._go_on(session)

    def _take_alive(self, session: Session, now: float) -> None:
        session.move_to(SessionState.LOGGED_IN)
        if len(session.cleared) > _MOST_CLEARED:
            session.cleared.clear()
        for request, result in session.suspects:
            if request.asset:  # Its page gets this response after all, so the queued request is dropped.
                self._to_page(self._host_table.origin(origin_of(request.url)), request, result, now)
                continue
            session.cleared.add(request.url)
            if request.rules.is_page and result.login and result.login.sign in _MAY_BE_USUAL:
                session.usual_signs.add(result.login.sign)
        session.patience = min(2 * session.patience, _MOST_PATIENCE)
        session.suspects.clear()
        session.doubts.clear()
        session.unchecked.clear()

    def _take_loss(self, session: Session, verdict: Verdict) -> None:
        is_silent = verdict is Verdict.LOST_SILENTLY and not any(has_sign_of_loss(each) for _, each in session.suspects)
        wrong = session.unchecked if is_silent else ()
        session.refetched = {each.request.url for each in (*session.suspects, *session.doubts)}
        sign = next((each.result.login.sign for each in (*session.suspects, *session.doubts) if each.result.login), "")
        self._refetch(session, [*wrong, *session.doubts])
        session.suspects.clear()
        session.unchecked.clear()
        session.cleared.clear()
        session.patience = 1
        if verdict is Verdict.DOES_NOT_HOLD:
            cause = f"the login gave no access, and was not tried again: pages give {sign}"
            login_steps.fail(session, f"{cause}; check {session.login.key}")
        else:
            login_steps.begin(session)

    def _refetch(self, session: Session, answers: list[Answer]) -> None:
        """Take back the rows of these answers, and queue their URLs again."""
        for request, result in reversed({(each.request.url, each.result.started): each for each in answers}.values()):
            origin = self._host_table.origin(origin_of(request.url))
            verdict = WallVerdict(request.url, "confirmed", "the session was lost", result.started)
            self._host_table.decisions.append(verdict)
            self._host_table.count_pages(origin.host, -retries.pages_gained(request, result))
            if has_sign_of_loss(result):
                self.when_turned_away(request)
            origin.push_front(request._replace(inspection=None))
        session.doubts = []


def _accepted(session: Session, request: Request) -> frozenset[Sign]:
    # A posted form cannot be sent again just to store its answer.
    if request.url in session.cleared or is_form(request.url):
        return _ALL_SIGNS
    accepted = set(session.usual_signs) if request.rules.is_page else session.usual_signs & {Sign.NO_SUCCESS}
    accepted |= {Sign.REDIRECT, Sign.NOT_FOUND}
    if not session.is_witness_marked:
        accepted.add(Sign.NO_SUCCESS)
    return frozenset(accepted)


def _is_doubt(session: Session, request: Request, login: LoginResult) -> bool:
    """A missing page or a missing `success` can be checked only once there is a page that `success` should match."""
    if login.sign is Sign.REDIRECT and is_form(request.url):
        return False  # This is the usual answer to a form that was accepted.
    return login.sign is not None and (login.sign.turns_away or session.is_witness_marked)


def has_sign_of_loss(result: Result) -> bool:
    """Whether the response turns its visitor away. A 404, or a page that only lacks `success`, does not."""
    return result.login is not None and result.login.sign is not None and result.login.sign.turns_away


def _take_good_page(session: Session, answer: Answer, login: LoginResult) -> None:
    request, result = answer
    url, pattern = request.url, pattern_of(request.url)
    is_page = result.outcome in (Outcome.OK, Outcome.UNCHANGED)
    # A check must be a plain GET, and a page that needs a browser shows nothing without one.
    may_be_witness = is_page and not ("#" in url or "<" in url or pattern in session.useless)
    if is_page:
        session.last_useful_login = session.logins
    if login.is_logged_in:
        session.unproven_logins = 0
        session.doubts.clear()
        session.unchecked.clear()
        if may_be_witness:
            session.witness, session.is_witness_marked = url, True
        return
    if is_page and url in session.refetched:
        session.unproven_logins = 0
        if may_be_witness and not session.is_witness_marked:
            session.witness = url
    elif may_be_witness and not session.witness:
        session.candidates.pop(pattern, None)
        session.candidates[pattern] = url
        if len(session.candidates) > _MOST_CANDIDATES:
            del session.candidates[next(iter(session.candidates))]
    if result.outcome is Outcome.OK:
        session.unchecked.append(answer)
