"""What a fetch task and a shard say to each other. The task makes every call, and the shard answers."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from raycrawl.records.leases import AddressReport, AddressTurn, Lease, LeaseReport, ProcessingReport
from raycrawl.records.links import FoundUrls, LinkScores
from raycrawl.records.rendering import AssetAnswer
from raycrawl.records.requests import Request

# These are the upper bounds, in seconds, of the buckets in which the durations of requests are counted.
LATENCY_BOUNDS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, float("inf"))


class Counters(defaultdict[Any, float]):
    """Sums since the last message, from which the driver shows the crawl's progress.

    Requests are counted under `pages`, `errors`, each Outcome, and each of the LATENCY_BOUNDS. The other keys hold
    seconds. `alive` is the tasks' whole time, `busy` is the part spent on work, and `storage` is the part spent
    waiting for the output. `looking_up` and `requesting` are summed over all visits.
    """

    def __init__(self, _factory: object = None) -> None:  # Unpickling a defaultdict passes its factory.
        super().__init__(float)

    def add(self, other: Mapping[Any, float]) -> None:
        for key, amount in other.items():
            self[key] += amount


_Reduction = tuple[Callable[..., object], tuple[type, bytes]]


def _packed(message: tuple[object, ...]) -> _Reduction:
    """Pickle a message as one string. Ray's pickler would call Python code for each of the objects in it."""
    return _unpacked, (type(message), pickle.dumps(tuple(message), pickle.HIGHEST_PROTOCOL))


def _unpacked(message_type: Callable[..., object], fields: bytes) -> object:
    return message_type(*pickle.loads(fields))


class Call(NamedTuple):
    """All that a task has for one shard. It goes in one message, because an actor call costs more than a page.

    The shard must take `reports` before `processed`, since a call can hold both for the same lease.
    """

    task: int
    found_urls: FoundUrls
    scores: list[LinkScores]
    reports: list[LeaseReport]
    address_reports: list[AddressReport]
    turns_wanted: list[str]  # The task wants a turn at each of these addresses.
    room: int  # The task can take this many more leases.
    committed: int  # The task's files up to this number are in the output.
    counters: Counters
    is_busy: bool  # The task has visits, unprocessed pages, or results that some shard has not yet taken in.
    is_draining: bool  # The task starts no more requests, and ends when it is no longer busy.
    processed: Sequence[ProcessingReport] = ()
    # The task can take a request that is suspected of killing tasks, because it holds none and has asked no other
    # shard for one. schedule/failures/crash_suspects.py has the rule.
    takes_suspect: bool = True
    takes_shells: bool = True  # This is false if the task's node has no browser, and another node has one.
    assets: Sequence[Request] = ()  # The task's browser has asked for these.
    withdrawn_assets: Sequence[int] = ()  # It no longer waits for the requests with these numbers.
    awaits_assets: bool = False  # It waits for some shard's answer, and takes leases for assets even with no `room`.
    storage_outage: str | None = None  # This says why the task's files are held up, if they are.

    def __reduce__(self) -> _Reduction:
        return _packed(self)


class Answer(NamedTuple):
    """A shard's answer to a `Call`."""

    leases: list[Lease]
    turns: list[AddressTurn]
    call_again_in: float  # The shard expects to have another lease in this many seconds.
    drain: bool = False  # The task must start no more requests.
    stop: bool = False  # The task must also abandon its requests and its unprocessed pages, after a short grace.
    assets: Mapping[int, AssetAnswer] = {}  # The keys are the numbers of the task's requests.
    recalled: Collection[str] = ()  # Another task is waiting for these addresses, at which this one has a turn.

    def __reduce__(self) -> _Reduction:
        return _packed(self)
