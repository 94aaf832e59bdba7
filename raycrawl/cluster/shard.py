"""The shard actor: a Scheduler and the turns of some addresses, on the real clock."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import ray

from raycrawl.cluster.messages import Answer, Call, ShardStatus
from raycrawl.cluster.process import prepare_worker
from raycrawl.net.gates import with_margin
from raycrawl.records import HostHistory, Target
from raycrawl.schedule.admission import remember
from raycrawl.schedule.allowance import Claim
from raycrawl.schedule.partition import shard_of_origin
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.schedule.settlement import Letter
from raycrawl.schedule.turns import AddressTurns
from raycrawl.store.folder import Run
from raycrawl.store.writer import DecisionWriter

_STILL_ASKING = 1.0


class _RemoteSeen:
    def __init__(self, dedup: Any) -> None:
        self._dedup = dedup

    def check(self, add: Sequence[int], probe: Sequence[int]) -> tuple[list[bool], list[bool]]:
        answer: tuple[list[bool], list[bool]] = ray.get(self._dedup.check.remote(add, probe))
        return answer


class Shard:
    def __init__(self, run: Run, index: int, shards: int, dedup: Any, home: str | None) -> None:
        prepare_worker(home)
        self._job = run.job
        self._index = index
        self._seen = _RemoteSeen(dedup)
        self._scheduler = Scheduler(run.job, self._seen, shards)
        self._turns = AddressTurns(run.job.fetch.timeout + with_margin(run.job.politeness.address_delay))
        self._decisions = DecisionWriter(run.folder, run.number, f"shard{index}")
        self._peers: list[Any] = []
        self._is_stopping = False
        self._asking: dict[int, float] = {}
        self._busy: set[int] = set()
        self._draining: set[int] = set()
        self._tally: Counter[str] = Counter()
        self._activity = 0
        self._largest_host: tuple[float, str | None] = (0.0, None)
        self._survey_at = self._commit_at = 0.0

    def remember(self, urls: list[str], refused: bool) -> None:
        remember(urls, self._seen, refused=refused)

    def restore_hosts(self, hosts: list[HostHistory]) -> None:
        for host in hosts:
            self._scheduler.restore_host(*host, time.monotonic())

    def offer(self, targets: list[Target]) -> None:
        self._scheduler.offer(targets, time.monotonic())
        self._pass_on()

    def open(self, peers: list[Any]) -> None:
        """Begin to give out leases. Until now the shard was being told of earlier runs."""
        self._peers = peers

    def stop(self) -> None:
        self._is_stopping = True

    def exchange(self, call: Call) -> Answer:
        scheduler, now = self._scheduler, time.monotonic()
        self._note(call, now)
        refused = scheduler.offer(call.targets, now)
        for report in call.reports:
            scheduler.settle(report, now)
        scheduler.credit(call.credits, now)
        scheduler.confirm_written(call.task, call.committed)
        self._pass_on()
        for address, wait in call.turns_returned:
            self._turns.hand_back(call.task, address, wait, now)
        if self._is_stopping or not self._peers:
            return Answer([], [], refused, math.inf, self._is_stopping)
        now = time.monotonic()
        turns = [turn for address in call.turns_wanted if (turn := self._turns.ask(call.task, address, now))]
        leases = scheduler.lease(call.task, min(call.room, self._fair_share(call.task, now)), now)
        self._pass_on()
        return Answer(leases, turns, refused, scheduler.next_wakeup(now) - now, stop=False)

    def deliver(self, letter: Letter) -> None:
        self._activity += 1
        self._scheduler.receive(letter, time.monotonic())
        self._pass_on()

    def end_task(self, task: int, was_lost: bool) -> None:
        now = time.monotonic()
        if was_lost:
            self._scheduler.lose_task(task, now)
            self._pass_on()
        else:
            self._scheduler.confirm_written(task, math.inf)
        self._asking.pop(task, None)
        self._busy.discard(task)
        self._draining.discard(task)
        self._activity += was_lost

    def status(self, page_cap: int | None) -> ShardStatus:
        """The driver calls this several times a second, so it is also when the shard does its chores."""
        scheduler, roster, now = self._scheduler, self._scheduler.roster, time.monotonic()
        used = roster.pages + scheduler.pages_on_lease
        if page_cap is not None:
            scheduler.page_cap = max(page_cap, used)
        self._do_chores(now)
        need = 2 if scheduler.hosts_ready(now) else int(not scheduler.is_idle(now))
        return ShardStatus(
            is_idle=scheduler.is_idle(now) and not self._busy,
            activity=self._activity,
            pages=roster.pages,
            claim=Claim(max(page_cap or 0, used), used, need),
            waiting=roster.work + scheduler.pages_on_lease,
            tally=self._tally,
            largest_host=self._largest_host,
            outage=scheduler.outage(now),
            draining=self._draining,
        )

    def flush(self) -> None:
        self._decisions.flush()

    def _note(self, call: Call, now: float) -> None:
        self._tally.update(call.tally)
        self._activity += bool(call.targets or call.reports)
        (self._busy.add if call.is_busy else self._busy.discard)(call.task)
        if call.is_draining:
            self._draining.add(call.task)
        if call.room:
            self._asking[call.task] = now
        else:
            self._asking.pop(call.task, None)

    def _fair_share(self, task: int, now: float) -> int:
        """Or the first task to ask would take every host, and leave the other cores idle."""
        held = self._scheduler.leases_by_task
        asking = [other for other, at in self._asking.items() if now - at < _STILL_ASKING]
        in_play = self._scheduler.hosts_ready(now) + sum(held[other] for other in asking)
        return math.ceil(in_play / max(len(asking), 1)) - held[task]

    def _pass_on(self) -> None:
        while letters := self._scheduler.take_letters():
            for letter in letters:
                owner = shard_of_origin(letter.origin, len(self._peers))
                if owner == self._index:
                    self._scheduler.receive(letter, time.monotonic())
                else:
                    self._peers[owner].deliver.remote(letter)
        self._decisions.record(self._scheduler.take_decisions())

    def _do_chores(self, now: float) -> None:
        if now >= self._commit_at:
            self._commit_at = now + self._job.store.flush_interval
            self._decisions.commit()
        self._scheduler.watch_network(now)
        if now >= self._survey_at:
            self._scheduler.expire(now)
            self._largest_host = self._scheduler.roster.largest_host()
            self._survey_at = now + max(1.0, 100 * (time.monotonic() - now))  # at most 1% of the shard's time
        self._pass_on()
