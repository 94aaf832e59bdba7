"""What tasks, shards and the driver say to each other."""

from collections import Counter
from typing import NamedTuple

from raycrawl.records import Lease, Report, Target, Turn
from raycrawl.schedule.allowance import Claim


class Call(NamedTuple):
    """All of a task's business with one shard, in one actor call."""

    task: int
    targets: list[Target]
    credits: dict[str, float]
    reports: list[Report]
    turns_returned: list[tuple[str, float]]
    turns_wanted: list[str]
    room: int  # for more leases
    committed: int  # the task's files up to this number are in the output
    tally: Counter[str]  # requests and errors, since the last call
    is_busy: bool  # it holds something that some shard has not yet taken in
    is_draining: bool


class Answer(NamedTuple):
    leases: list[Lease]
    turns: list[Turn]
    refused: set[str]  # among the call's targets
    call_again_in: float
    stop: bool


class ShardStatus(NamedTuple):
    is_idle: bool
    activity: int  # grows whenever anything arrives
    pages: int
    claim: Claim
    waiting: int
    tally: Counter[str]
    largest_host: tuple[float, str | None]  # the seconds that it still needs, and its name
    outage: str | None
    draining: set[int]
