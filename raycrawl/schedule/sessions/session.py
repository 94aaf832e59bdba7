"""The session of one entry of `fetch.hosts` that has a `form`, and the table of its states.

    LOGGED_OUT ──► FINDING_FORM ──► POSTING ──► LANDING ──► LOGGED_IN ◄──► CHECKING
                        ▲                                                      │
                        └────────────────────── lost ──────────────────────────┘

Only in LOGGED_IN is the host asked for anything but robots.txt and the session's own requests. In each of the four
states between, the session has exactly one such request, its *step*, waiting or on a lease.
"""

from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from raycrawl.records.fetches import Result
from raycrawl.records.forms import Form
from raycrawl.records.logins import LoginContext, Sign
from raycrawl.records.requests import Request
from raycrawl.web.http.form_logins import FormLogin

_MOST_UNCHECKED = 64


class SessionState(Enum):
    LOGGED_OUT = auto()  # No URL of the host has had its turn yet.
    FINDING_FORM = auto()  # The form's page is being fetched, through its redirects.
    POSTING = auto()
    LANDING = auto()  # The redirects that answered the post are being followed.
    LOGGED_IN = auto()
    CHECKING = auto()  # A response had a sign of a lost session, and a check will show whether it is lost.
    FAILED = auto()  # The host is set aside, and nothing more is posted in this run.


_S = SessionState
TRANSITIONS: dict[SessionState, set[SessionState]] = {
    _S.LOGGED_OUT: {_S.FINDING_FORM, _S.FAILED},
    _S.FINDING_FORM: {_S.FINDING_FORM, _S.POSTING, _S.LOGGED_IN, _S.FAILED},
    # A post that got no clear answer leads back to the form's page, which shows whether it has worked.
    _S.POSTING: {_S.POSTING, _S.LANDING, _S.LOGGED_IN, _S.FINDING_FORM, _S.FAILED},
    _S.LANDING: {_S.LANDING, _S.LOGGED_IN, _S.FINDING_FORM, _S.FAILED},
    _S.LOGGED_IN: {_S.CHECKING, _S.FAILED},
    _S.CHECKING: {_S.CHECKING, _S.LOGGED_IN, _S.FINDING_FORM, _S.FAILED},
    _S.FAILED: set(),
}


class Answer(NamedTuple):
    """A response that may have been made for a visitor who is not logged in."""

    request: Request
    result: Result


@dataclass(slots=True, eq=False)
class Session:
    """The state of one login, and the evidence on whether it still holds. sessions.py moves it through its states."""

    login: FormLogin
    state: SessionState = SessionState.LOGGED_OUT
    step: Request | None = None
    failure: str | None = None  # In FAILED, this says why.
    login_pages: tuple[str, ...] = ()  # These are the page that the job names, and the one that it led to.
    posted_form: Form | None = None
    post_set_cookie: bool = False  # The answer to the last post, or a redirect after it, set a cookie.
    may_be_refused: bool = False  # The last login seemed to work, but set no cookie or spoke of a wrong password.
    unmatched_landing: str | None = None  # While the front page is asked, this says where `success` did not match.
    logins: int = 0  # This many have succeeded.
    last_useful_login: int = 0  # This is what `logins` was when the host last gave a page with no sign.
    unanswered_posts: int = 0  # This many posts in a row got no clear answer.
    unproven_logins: int = 0  # This many logins have succeeded since anything showed that a session was of use.

    # A witness is a page that members and other visitors see differently. The candidates may turn out to be one.
    witness: str | None = None
    is_witness_marked: bool = False  # `success` matches the witness.
    candidates: dict[str, str] = field(default_factory=dict)  # These are the latest good pages, by URL pattern.
    useless: set[str] = field(default_factory=set)  # These URL patterns were tried as a witness, in vain.
    members_see_form: bool = False  # The login page shows its form to members too.

    suspects: list[Answer] = field(default_factory=list)  # These had a sign and were not stored.
    doubts: list[Answer] = field(default_factory=list)  # These had a sign and were stored.
    unchecked: deque[Answer] = field(default_factory=lambda: deque(maxlen=_MOST_UNCHECKED))  # These showed nothing.
    patience: int = 1  # This many doubts lead to a check.
    usual_signs: set[Sign] = field(default_factory=set)  # Members get these too.
    cleared: set[str] = field(default_factory=set)  # These URLs had a sign while the session was alive.
    refetched: set[str] = field(default_factory=set)  # These URLs had a sign when the last session was lost.

    def move_to(self, state: SessionState, step: Request | None = None) -> None:
        assert state in TRANSITIONS[self.state], f"{self.state} cannot lead to {state}"
        self.state, self.step = state, step

    def context(self, accepted: frozenset[Sign] = frozenset()) -> LoginContext:
        return LoginContext(self.logins, tuple(self.login.fields), self.login.success, self.login_pages, accepted)
