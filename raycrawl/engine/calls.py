"""What a fetch task and a shard say to each other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from raycrawl.records.leases import AddressTurn, Lease, LeaseReport, ProcessingReport
from raycrawl.records.links import FoundUrls, LinkScores

LATENCY_BOUNDS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, float("inf"))


class Counters(defaultdict[Any, float]):
    """Sums since the last message: of `pages`, `errors`, each Outcome, and each of the LATENCY_BOUNDS.

    Seconds are summed too: a task's life in `alive`, and the parts of it that were `busy` or held up by `storage`;
    and its visits' time `looking_up` and `requesting`.
    """

    def __init__(self, _factory: object = None) -> None:  # pickle passes the factory
        super().__init__(float)

    def add(self, other: Mapping[Any, float]) -> None:
        for key, amount in other.items():
            self[key] += amount


class Call(NamedTuple):
    """All of a task's business with one shard, in one actor call."""

    task: int
    found_urls: FoundUrls
    scores: list[LinkScores]
    reports: list[LeaseReport]
    turns_returned: list[tuple[str, float]]
    turns_wanted: list[str]
    room: int  # for more leases
    committed: int  # the task's files up to this number are in the output
    tally: Counters
    is_busy: bool  # it holds something that some shard has not yet taken in
    is_draining: bool
    processed: Sequence[ProcessingReport] = ()
    takes_suspect: bool = (
        True  # it has none in hand, and has asked no other shard for one: see schedule/failures/crash_suspects.py
    )


class Answer(NamedTuple):
    leases: list[Lease]
    turns: list[AddressTurn]
    refused: set[str]  # among the call's targets
    call_again_in: float
    drain: bool = False  # start no more requests
    stop: bool = False  # and abandon those under way
