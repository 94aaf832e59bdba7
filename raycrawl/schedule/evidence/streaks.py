"""What an origin remembers in order to tell a wall from real pages. schedule/guesses/walls.py has the rules.

A *wall* is a bot challenge, a ban or a lost login, which makes different URLs give responses that look alike. A
*streak* is a run of such responses in a row. Its *witness* is an earlier page that looked different, and that can be
probed to see whether it is now behind the wall too.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from raycrawl.records.content import Appearance
from raycrawl.records.requests import Request

LEAST_STREAK = 3  # A streak is not checked before it has this many responses.

SeenPage = tuple[str, Appearance | None]  # This is a URL that gave a page, with its appearance if it was short.


class Stage(Enum):
    """How far the check of a streak has come."""

    ASKING_THE_WITNESS = auto()
    ASKING_A_URL = auto()  # The witness is still a page, so one URL of the streak is probed again.
    WAITING = auto()  # The whole origin is behind a wall, and the witness is probed until the wall has gone.


class Answer(NamedTuple):
    """One response of a streak, with what is needed to take it back."""

    request: Request
    started: float  # Together with the URL, this time identifies the response's row in the output.
    pages: int  # The response added this much to the host's count of pages.


@dataclass(slots=True, eq=False)
class Streak:
    """Responses in a row that have the same appearance."""

    appearance: Appearance
    witness: str | None
    answers: list[Answer] = field(default_factory=list)
    stage: Stage = Stage.ASKING_THE_WITNESS
    waits: int = 0  # The origin has been paused this many times for the wall to go.
    is_withheld: bool = False  # Its revisits do not replace the stored versions unless the streak is cleared.
    is_taken_back: bool = False  # Its responses have been recorded as a wall, and their URLs are waiting again.


@dataclass(slots=True)
class WallState:
    """The streaks of one origin, and its URLs that have met a wall."""

    first_page: SeenPage | None = None  # The first and the last page are the candidates for a witness.
    last_page: SeenPage | None = None
    pages_in_a_row: int = 0
    streak: Streak | None = None  # The next response joins this streak if it looks the same.
    checked: list[Streak] = field(default_factory=list)  # The first of these is being probed, and the others wait.
    # For each kind of appearance, a streak is checked when it reaches this length.
    patience: dict[str, int] = field(default_factory=dict)
    honest: list[Appearance] = field(default_factory=list)  # A check has shown that these appearances are no wall.
    blocked: list[Request] = field(default_factory=list)  # These requests met a wall, and wait for another try.
    cause: str | None = None  # This describes the wall that the latest blocked request met.
    is_reported: bool = False  # A decision already records that the blocked requests are set aside.

    def block(self, request: Request, cause: str | None) -> None:
        """Keep a request that met a wall, and count that as one failed try."""
        self.blocked.append(request._replace(attempt=request.attempt + 1, inspection=None))
        self.cause = cause

    def unblock(self, retries: int) -> list[Request]:
        """Remove and return the blocked requests that have failed at most `retries` times."""
        again = [request for request in self.blocked if request.attempt <= retries]
        self.blocked = [request for request in self.blocked if request.attempt > retries]
        return again
