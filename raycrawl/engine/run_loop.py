"""The run loop: what to ask each shard next, and when and how a run ends.

A driver repeats three steps, a few times a second. One such repetition is a poll.

1. It sends the requests of `ask()` to the shards.
2. It passes each answer that has come to `hear`. A shard that is slow answers in a later poll.
3. It calls `decide`, which moves the loop to its next state.

| State | What it means | Next state |
|---|---|---|
| STARTING | Some shard has not yet opened. The time does not count. | Any other, once all have opened |
| CRAWLING | The shards have work, or may get some. | PAUSED, IDLE_ONCE, CHECKING_LINKS or ENDED |
| PAUSED | An operator has paused the crawl. The time does not count. | CRAWLING on `resume`, or as from CRAWLING |
| IDLE_ONCE | Every shard was idle at the last poll. | ENDED as `finished` if it is confirmed, or else CRAWLING |
| CHECKING_LINKS | `limits.max_pages` is reached, but link checks are left. | QUIET_ONCE or ENDED |
| QUIET_ONCE | No check was left at the last poll. | ENDED as `max_pages` if it is confirmed, or else CHECKING_LINKS |

The limits `max_time`, `max_bytes` and `min_yield` end the run from any state.

One poll cannot prove that no work is left, because the shards answer at different moments: a link can reach a shard
that has answered "idle" from a task that is done before the next shard answers. So a second poll must confirm the
first. Each shard counts whatever reaches it, in `ShardStatus.activity`. If no count has changed between the two polls,
then nothing was on its way.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from raycrawl.config.job import Job
from raycrawl.engine.messages import ShardStatus, StatusRequest
from raycrawl.schedule.priority.coordinator import Coordinator
from raycrawl.schedule.priority.page_quota import Need, PageQuota, next_caps
from raycrawl.summaries import Ending


class RunState(Enum):
    """The table at the top of this file explains the states."""

    STARTING = auto()
    CRAWLING = auto()
    PAUSED = auto()
    IDLE_ONCE = auto()
    CHECKING_LINKS = auto()
    QUIET_ONCE = auto()
    ENDED = auto()


@dataclass
class _ShardView:
    """What the loop knows about one shard."""

    page_cap: int  # The shard may be using this much of `limits.max_pages`, whether or not it has said so yet.
    status: ShardStatus | None = None
    owes_answer: bool = False

    @property
    def open_status(self) -> ShardStatus | None:
        return self.status if self.status and self.status.is_open else None

    @property
    def page_quota(self) -> PageQuota:
        """A shard that is being loaded is taken to have used all of its share, since only the output can tell."""
        if status := self.open_status:
            return status.page_quota._replace(cap=self.page_cap)
        return PageQuota(self.page_cap, self.page_cap, Need.NONE)


class RunLoop:
    """The state of one run. It does no I/O, and is told the time.

    It shares `limits.max_pages` between the shards, passes their usage to the `Coordinator` and its allowances back,
    and counts the run's `seconds`. When `state` is ENDED, `ending` says why. A driver that is interrupted, or gets a
    `stop` command, simply stops polling.
    """

    def __init__(self, job: Job, shards: int, seconds_allowed: float = math.inf) -> None:
        """`seconds_allowed` is what earlier runs have left of `limits.max_time`."""
        self.state = RunState.STARTING
        self.ending: Ending | None = None
        self.seconds = 0.0  # The run has crawled for this long, not counting its start-up and pauses.
        self._max_pages, self._has_background_requests = job.limits.max_pages, job.has_background_requests
        self._seconds_allowed = seconds_allowed
        self._coordinator = Coordinator(job, shards)
        self._shards = [_ShardView(page_cap=self._max_pages or 0) for _ in range(shards)]
        self._answers: list[ShardStatus] = []  # These came in the present poll.
        self._asked_all = False  # No shard owed an answer when the present poll began.
        self._activity: list[int] = []  # These are the shards' counts at the last poll.
        self._counted_from = 0.0  # `seconds` is the time since then. It moves on whenever time does not count.

    @property
    def has_begun(self) -> bool:
        return self.state is not RunState.STARTING

    @property
    def seconds_left(self) -> float:
        return self._seconds_allowed - self.seconds

    @property
    def all_open(self) -> bool:
        """Whether every shard has answered in the present poll, and is open."""
        return len(self._answers) == len(self._shards) and all(shard.open_status for shard in self._shards)

    @property
    def awaits_confirmation(self) -> bool:
        return self.state in (RunState.IDLE_ONCE, RunState.QUIET_ONCE)

    @property
    def is_urgent(self) -> bool:
        """Whether the crawl is waiting for the next poll, so that the driver should make it soon."""
        if self.state is RunState.STARTING or self.awaits_confirmation:
            return True
        if self._max_pages is None or self.state is RunState.CHECKING_LINKS:
            return False
        quotas = (status.page_quota for status in self._answers)
        return any(quota.need == Need.HOST_READY and quota.used == quota.cap for quota in quotas)

    def ask(self) -> dict[int, StatusRequest]:
        """Begin a poll. Return a request for each shard that does not still owe an answer, by the shard's index."""
        shards = self._shards
        self._answers = []
        self._asked_all = not any(shard.owes_answer for shard in shards)
        caps = next_caps(self._max_pages or 0, [shard.page_quota for shard in shards])
        usages = [status.usage if (status := shard.open_status) else None for shard in shards]
        allowances = self._coordinator.allowances(usages)
        requests = {}
        for index, shard in enumerate(shards):
            if not shard.owes_answer:
                cap = caps[index] if shard.open_status else 0
                # A higher cap counts as soon as it is sent, and a lower one only when the shard has confirmed it.
                shard.page_cap = max(shard.page_cap, cap)
                shard.owes_answer = True
                last_clock = shard.status.clock if shard.status else -math.inf
                requests[index] = StatusRequest(cap if self._max_pages else None, allowances[index], last_clock)
        return requests

    def hear(self, index: int, status: ShardStatus) -> None:
        shard = self._shards[index]
        shard.status, shard.owes_answer = status, False
        if status.is_open:
            shard.page_cap = status.page_quota.cap
        self._answers.append(status)

    def replace_shard(self, index: int) -> None:
        """Forget a shard that is being rebuilt. Its successor keeps its share of the pages until it has opened."""
        self._shards[index] = _ShardView(self._shards[index].page_cap)

    def regroup(self, shards: int) -> None:
        """Forget all the shards, because this many new ones take over. No page is given out until all have opened."""
        self._shards = [_ShardView(page_cap=self._max_pages or 0) for _ in range(shards)]
        self._answers = []
        self._coordinator.regroup(shards)

    def decide(self, now: float, *, is_paused: bool = False, may_get_work: bool = False) -> Ending | None:
        """End a poll, and return `ending`. `may_get_work` says that the driver has work for the shards, or may have."""
        self.count_time(now, is_paused=is_paused)
        activity = [shard.status.activity for shard in self._shards if shard.status]
        is_unchanged = activity == self._activity
        self._activity = activity
        self.state, self.ending = self._next_state(is_unchanged, is_paused=is_paused, may_get_work=may_get_work)
        if self.ending is None:
            self.ending = self._coordinator.ending or ("max_time" if self.seconds_left <= 0 else None)
        if self.ending:
            self.state = RunState.ENDED
        return self.ending

    def count_time(self, now: float, *, is_paused: bool) -> None:
        """Bring `seconds` up to date. `decide` does this, so a driver need call it only while it cannot poll."""
        if self.has_begun and not is_paused:
            self.seconds = now - self._counted_from
        else:
            self._counted_from = now - self.seconds

    def go_on(self, now: float) -> None:
        """Take back an ending, because the driver has found more work. The time since the ending does not count."""
        if self.state is RunState.ENDED:
            self.state, self.ending = RunState.CRAWLING, None
            self._counted_from = now - self.seconds

    def _next_state(self, is_unchanged: bool, *, is_paused: bool, may_get_work: bool) -> tuple[RunState, Ending | None]:
        answers = self._answers
        if not (self.has_begun or self.all_open):
            return RunState.STARTING, None
        is_fresh = self.all_open and self._asked_all  # Then no answer is an old one.
        is_idle = is_fresh and not may_get_work and all(status.is_idle for status in answers)
        if is_idle and self.state is RunState.IDLE_ONCE and is_unchanged:
            return RunState.ENDED, "finished"
        if self.all_open and self._has_all_pages(answers):
            if not (self._has_background_requests or any(status.has_background_work for status in answers)):
                return RunState.ENDED, "max_pages"
            if not (is_fresh and all(status.is_quiet for status in answers)):
                return RunState.CHECKING_LINKS, None
            if self.state is RunState.QUIET_ONCE and is_unchanged:
                return RunState.ENDED, "max_pages"
            return RunState.QUIET_ONCE, None
        if is_idle:
            return RunState.IDLE_ONCE, None
        return RunState.PAUSED if is_paused else RunState.CRAWLING, None

    def _has_all_pages(self, statuses: Sequence[ShardStatus]) -> bool:
        """A page that is on a lease or being processed may still fail, so the limit is not reached before it ends."""
        if self._max_pages is None or any(status.pages_in_progress for status in statuses):
            return False
        return sum(status.page_quota.used - status.pages_to_load for status in statuses) >= self._max_pages
