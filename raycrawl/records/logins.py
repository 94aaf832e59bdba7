"""What a shard and a task tell each other about logging in through a form."""

from enum import StrEnum
from typing import NamedTuple

from raycrawl.records.forms import Form

LOGIN_FAILED = "login_failed"  # This is the reason for which a host is set aside if it cannot be logged in to.


class Sign(StrEnum):
    """What suggests that a response was made for a visitor who is not logged in. None of them proves it."""

    LOGIN_REDIRECT = "a redirect to the login page"
    REDIRECT = "a temporary redirect"  # It may be the first of several that lead to the login page.
    LOGIN_FORM = "the login form in place of the page"
    UNAUTHORIZED = "HTTP 401"
    FORBIDDEN = "HTTP 403"
    EXPIRED = "HTTP 419 or 440"  # Laravel and IIS use these for a session that has timed out.
    NOTICE = "a notice that asks for a login"
    NO_SUCCESS = "a page that `success` does not match"
    NOT_FOUND = "HTTP 404"  # Some sites hide from other visitors that a member's page exists.

    @property
    def turns_away(self) -> bool:
        """Whether the visitor was denied the page. The other signs say only that something is missing."""
        return self not in (Sign.NO_SUCCESS, Sign.NOT_FOUND)


class LoginContext(NamedTuple):
    """What a task needs to know about the session in which it makes a request."""

    session: int  # This many logins had succeeded when the request was leased.
    field_names: tuple[str, ...]  # The login form is the one that has these fields.
    success: str | None
    login_pages: tuple[str, ...]
    accepted: frozenset[Sign] = frozenset()  # A response with one of these signs is stored. Any other is a wall.
    # The remaining fields are only for a request of the kind `login`.
    headers: tuple[tuple[str, str], ...] = ()
    is_private: bool = False  # It submits the form, or follows the submission, so its query is not stored.
    is_anonymous: bool = False  # It neither sends nor keeps cookies.


class LoginResult(NamedTuple):
    """What a response showed about the session."""

    is_logged_in: bool = False  # The job's `success` matches the page.
    sign: Sign | None = None
    is_rendered: bool = False
    # The remaining fields are only for a request of the kind `login`. They are not masked, and not stored.
    form: Form | None = None
    other_forms: tuple[Form, ...] = ()  # These are the page's forms, if none of them is the login form.
    location: str | None = None  # A redirect or a refresh leads here.
    sets_cookie: bool = False
    rejects_credentials: bool = False  # Its text says that a user name or a password was wrong.
    rejects_token: bool = False  # It says that the form's CSRF token was not accepted.
