"""Telling a wall from pages, and waiting for it to go. A wall is a bot challenge, a ban or a lost login.

A streak is a row of answers that look alike, and its witness is the last page that looked otherwise. After three or
more, the witness is probed, and then one URL of the streak:

    the witness looks like the streak   The whole origin is walled. The witness is probed again after longer and longer
                                        pauses, until it is a page again or the origin is set aside.
    only that URL has changed           A wall has come and gone.
    neither has changed                 They are honest answers. The next such streak has to be twice as long.

A wall's rows are written before it is known to be one, so a decision takes each back, and its URL waits again. Nothing
here tries to get past a wall.
"""

from raycrawl.records.content import Appearance
from raycrawl.records.decisions import SetAside, WallVerdict
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import Scope
from raycrawl.schedule.evidence.streaks import LEAST_STREAK, Answer, Stage, Streak
from raycrawl.schedule.failures import retries
from raycrawl.schedule.hosts.host import GiveUp, Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.web.documents.walls import appearance_of_stored, are_alike, are_unlike
from raycrawl.web.http.payloads import has_payload
from raycrawl.web.urls import origin_of

_LONGEST_STREAK = 64
_PAGES_THAT_END_A_SECTION = 16  # After so many, the forbidden pages before them say nothing of the next 403.
_MOST_HONEST = 8


class Walls:
    """Applies the rules above. What it remembers of an origin is in that origin's `WallState`."""

    def __init__(self, host_table: HostTable, scope: Scope) -> None:
        self._host_table, self._scope = host_table, scope

    def observe(self, origin: Origin, request: Request, result: Result) -> None:
        """Take in a wall that is known by sight, or a result that finished its URL."""
        wall, appearance = origin.wall, result.appearance
        wall.is_reported = False
        if result.outcome is Outcome.WALL:
            wall.block(request, result.error)
        if not (wall.streak and are_alike(wall.streak.appearance, appearance)):
            if not request.rules.is_page:
                return
            if wall.streak and wall.streak.is_withheld and wall.streak not in wall.checked:
                self._clear(wall.streak)
            wall.streak = appearance and self._new_streak(origin, appearance)
        # A page that first sent us round a circle of redirects may do so again, so it is a poor witness.
        can_be_probed = request.url not in request.trail and not has_payload(request.url)
        if result.outcome is Outcome.OK and request.rules.is_page and can_be_probed:
            wall.last_page = request.url, appearance
            wall.first_page = wall.first_page or wall.last_page
        wall.pages_in_a_row = wall.pages_in_a_row + 1 if result.outcome is Outcome.OK else 0
        if wall.pages_in_a_row == _PAGES_THAT_END_A_SECTION:
            wall.patience.pop("refusal", None)
        if streak := wall.streak:
            streak.answers.append(
                Answer(request._replace(inspection=None), result.started, retries.pages_gained(request, result))
            )
            if streak in wall.checked:
                self._withhold(streak, streak.answers[-1:])
            elif len(streak.answers) >= wall.patience.get(streak.appearance.kind, LEAST_STREAK):
                self._check(origin, streak)
            elif streak.is_withheld or _replaces_a_page(request, streak):
                self._withhold(streak, streak.answers[-1:])

    def take_probe(self, origin: Origin, result: Result | None, now: float) -> None:
        """`result` is None if the probe could not be made."""
        wall, streak = origin.wall, origin.wall.checked[0]
        is_alike = result is not None and are_alike(streak.appearance, result.appearance)
        is_unclear = result is not None and (result.outcome is Outcome.WALL or retries.is_trouble(result))
        if streak.stage is Stage.ASKING_A_URL:
            self._end(origin, is_honest=is_alike or result is None)
        elif is_alike or is_unclear:
            self._wait(origin, streak, now)
        elif streak.stage is Stage.WAITING:
            self._host_table.robots_expired(origin)  # The wall may have stood in for robots.txt too.
            self._end(origin, is_honest=False)
        elif streak.appearance.kind == "known":
            self._end(origin, is_honest=True)  # The wall is only around a part of the site.
        else:
            streak.stage = Stage.ASKING_A_URL
            origin.push_front(Request.probe(Kind.WALL_PROBE, streak.answers[0].request.url))
        wall.is_reported = False

    def when_idle(self, origin: Origin, now: float) -> None:
        """The origin has nothing else to fetch, so a streak cannot grow, and blocked URLs get another try."""
        wall, job = origin.wall, self._host_table.job
        streak = wall.streak
        if streak and (len(streak.answers) >= LEAST_STREAK or streak.is_withheld) and streak not in wall.checked:
            self._check(origin, streak)
        elif again := wall.unblock(job.fetch.retries):
            origin.not_before = now + self._pause(origin, max(request.attempt for request in again))
            for request in again:
                origin.push(request)
        elif wall.blocked and not wall.is_reported:
            # The origin stays open, since links to its other pages may still come.
            wall.is_reported = True
            self._host_table.decisions.append(SetAside(origin.name + "/", Outcome.WALL, wall.cause))

    def _new_streak(self, origin: Origin, appearance: Appearance) -> Streak | None:
        """Begin a streak, unless there is no page to compare it with, or such answers are known to be honest."""
        known = (page for page in (origin.wall.last_page, origin.wall.first_page, origin.host.stored_page) if page)
        witness = next(
            (url for url, was in known if origin_of(url) == origin.name and are_unlike(was, appearance)), None
        )
        if appearance.kind != "known" and (
            not witness or any(are_alike(appearance, other) for other in origin.wall.honest)
        ):
            return None
        return Streak(appearance, witness)

    def _check(self, origin: Origin, streak: Streak) -> None:
        origin.wall.checked.append(streak)
        self._withhold(streak, streak.answers)
        if len(origin.wall.checked) == 1:
            self._ask_witness(origin, streak)

    def _ask_witness(self, origin: Origin, streak: Streak) -> None:
        witness = Request(streak.witness) if streak.witness else None
        if witness is None or self._scope.refusal(witness):
            witness = streak.answers[0].request
        origin.push_front(Request.probe(Kind.WALL_PROBE, witness.url))

    def _withhold(self, streak: Streak, answers: list[Answer]) -> None:
        """Keep suspect revisits from counting.

        A run may end before the check, and no wall may replace a stored page.
        """
        self._record(streak, [answer for answer in answers if answer.request.stored_version], "suspected")
        streak.is_withheld = True

    def _clear(self, streak: Streak) -> None:
        self._record(streak, [answer for answer in streak.answers if answer.request.stored_version], "cleared")

    def _wait(self, origin: Origin, streak: Streak, now: float) -> None:
        """The wall is there. Ask the witness again after a pause, or set the origin aside."""
        self._take_back(origin, streak)
        streak.stage, streak.waits = Stage.WAITING, streak.waits + 1
        if streak.waits > self._host_table.job.fetch.retries + 1:
            for other in origin.wall.checked:
                self._take_back(origin, other)
            origin.wall.checked, origin.wall.streak = [], None
            self._host_table.set_aside(origin, GiveUp(Outcome.WALL, origin.wall.cause))
            return
        origin.not_before = now + self._pause(origin, streak.waits)
        self._ask_witness(origin, streak)

    def _end(self, origin: Origin, *, is_honest: bool) -> None:
        """End the check of the first streak. If its answers were not honest, they were a wall that has now gone."""
        wall = origin.wall
        streak = wall.checked.pop(0)
        if wall.streak is streak:
            wall.streak = None
        if is_honest:
            self._clear(streak)
            wall.patience[streak.appearance.kind] = min(
                2 * wall.patience.get(streak.appearance.kind, LEAST_STREAK), _LONGEST_STREAK
            )
            if streak.appearance.kind in ("page", "stub"):
                wall.honest = [streak.appearance, *wall.honest[: _MOST_HONEST - 1]]
        else:
            self._take_back(origin, streak)
            # A URL that brings the wall up again each time is left for the next run.
            for request in wall.unblock(self._host_table.job.fetch.retries + 2):
                origin.push_front(request)
        if wall.checked:
            self._ask_witness(origin, wall.checked[0])

    def _take_back(self, origin: Origin, streak: Streak) -> None:
        """Record that the streak's rows were a wall, so that the views leave them out and their URLs wait again."""
        if streak.appearance.kind == "known" or streak.is_taken_back:
            return
        streak.is_taken_back = True
        self._record(streak, streak.answers, "confirmed")
        self._host_table.count_pages(origin.host, -sum(answer.pages for answer in streak.answers))
        origin.wall.last_page = (streak.witness, None) if streak.witness else None
        for answer in streak.answers:
            origin.wall.block(answer.request, _cause(streak))

    def _record(self, streak: Streak, answers: list[Answer], verdict: str) -> None:
        if streak.appearance.kind != "known":
            cause = _cause(streak)
            self._host_table.decisions += [
                WallVerdict(answer.request.url, verdict, cause, answer.started) for answer in answers
            ]

    def _pause(self, origin: Origin, tries: int) -> float:
        return retries.doubled(max(2 * origin.host.delay(self._host_table.job.politeness), 1.0), tries - 1)


def _replaces_a_page(request: Request, streak: Streak) -> bool:
    """A slow recrawl may visit a host only once in a run, so even one stub under a new title is suspect."""
    if request.stored_version is None or request.stored_version.content_id is None or streak.appearance.kind != "stub":
        return False
    return streak.appearance.label not in (
        appearance_of_stored(title, None).label for title in (request.stored_version.title, None)
    )


def _cause(streak: Streak) -> str:
    return f"a wall: pages that worked now give {streak.appearance.label}"
