"""What an origin remembers for telling a wall from pages. schedule/guesses/walls.py has the rules."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from raycrawl.records.content import Appearance
from raycrawl.records.requests import Request

LEAST_STREAK = 3

SeenPage = tuple[str, Appearance | None]  # a URL that gave a page, and how that looked if it was short


class Stage(Enum):
    ASKING_THE_WITNESS = auto()
    ASKING_A_URL = auto()
    WAITING = auto()  # for a wall to go


class Answer(NamedTuple):
    request: Request
    started: float  # with the URL, it names the row
    pages: int  # what it added to the host's count


@dataclass(slots=True, eq=False)
class Streak:
    appearance: Appearance
    witness: str | None
    answers: list[Answer] = field(default_factory=list)
    stage: Stage = Stage.ASKING_THE_WITNESS
    waits: int = 0
    is_withheld: bool = False  # its revisits do not count unless they are cleared
    is_taken_back: bool = False


@dataclass(slots=True)
class WallState:
    first_page: SeenPage | None = None
    last_page: SeenPage | None = None
    pages_in_a_row: int = 0
    streak: Streak | None = None  # the one that the next answer may join
    checked: list[Streak] = field(default_factory=list)  # the first is being probed, and the others wait their turn
    patience: dict[str, int] = field(default_factory=dict)  # the length that sets off a check, by kind of look
    honest: list[Appearance] = field(default_factory=list)
    blocked: list[Request] = field(default_factory=list)  # URLs that met a wall, and are waiting
    cause: str | None = None
    is_reported: bool = False

    def block(self, request: Request, cause: str | None) -> None:
        self.blocked.append(request._replace(attempt=request.attempt + 1, inspection=None))
        self.cause = cause

    def unblock(self, retries: int) -> list[Request]:
        """Take the blocked URLs that have a try left."""
        again = [request for request in self.blocked if request.attempt <= retries]
        self.blocked = [request for request in self.blocked if request.attempt > retries]
        return again
