"""The shard actor: a Scheduler and the turns of some addresses, on the real clock.

A shard that is cut off from the driver gets replaced, and may not know it. So it lends only while its mandate lasts:
for a few seconds from a reading of its own clock that the driver has sent back.
"""

import math
import os
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from raycrawl.cluster.workers.nodes import require_shared_files
from raycrawl.cluster.workers.process import prepare_shard
from raycrawl.engine.calls import Answer, Call, Counters
from raycrawl.engine.messages import ShardConfig, ShardStatus
from raycrawl.net.address_gates import with_margin
from raycrawl.records.decisions import RobotsRead
from raycrawl.records.history import HostHistory
from raycrawl.records.links import FoundUrls, LinkScores
from raycrawl.records.requests import Request
from raycrawl.schedule.hosts.overview import HostOverview, overview_of
from raycrawl.schedule.leases.address_turns import AddressTurns
from raycrawl.schedule.leases.result_handler import ShardMessage
from raycrawl.schedule.partition import shard_of_origin
from raycrawl.schedule.priority.coordinator import ShardAllowance
from raycrawl.schedule.recrawl.pending_urls import PendingCounts, PendingUrls
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.files.folder import Run
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.store.tables.writer import DecisionWriter

FENCING_LEASE_SECONDS = 5.0

_STILL_ASKING = 1.0
_URGENT_COMMIT = 0.5
_LOG_GAP = 30.0


class _RemoteSeen:
    def __init__(self, dedup: Any) -> None:
        self._dedup = dedup

    def check(self, add: Sequence[int], probe: Sequence[int]) -> tuple[list[bool], list[bool]]:
        try:
            answer: tuple[list[bool], list[bool]] = ray.get(self._dedup.check.remote(add, probe))
        except RayTaskError:
            raise
        except RayError:
            os._exit(1)  # the two are rebuilt together
        return answer


class Shard:
    def __init__(self, run: Run, index: int, shards: int, life: int, dedup: Any, home: str | None) -> None:
        prepare_shard(home)
        self._run, self._index = run, index
        self._has_predecessor = run.number > 1 or life > 1
        self._scheduler = Scheduler(
            run.job, _RemoteSeen(dedup), SqliteSpillStore(), shards, is_recrawl=run.round > 0, logins=run.logins
        )
        self._scheduler.admission.only = run.only
        if run.limits_new_urls:
            self._scheduler.intake.pending_urls = PendingUrls(
                self._scheduler.host_table.order, run.job.store.urls_in_memory
            )
        self._turns = AddressTurns(0.0)
        self._decisions = DecisionWriter(run.folder, run.number, f"shard{index}.{life}")
        self._peers: list[Any] = []
        self._last_retired_task = 0
        self._mandate_ends = -math.inf
        self._is_open = self._is_loaded = self._is_stopping = False
        self._early_finds = FoundUrls([], {})  # what arrives before the shard opens
        self._early_messages: list[ShardMessage] = []
        self._early_credits = LinkScores.none()
        self._asking: dict[int, float] = {}
        self._busy: set[int] = set()
        self._lost: set[int] = set()
        self._callers: dict[int, bool] = {}
        self._tally = Counters()
        self._activity = 0
        self._overview = HostOverview()
        self._overview_at = self._commit_at = self._log_at = 0.0

    def __repr__(self) -> str:
        return f"shard-{getattr(self, '_index', '?')}"  # Ray asks even if __init__ has failed

    def brief(self, briefing: ShardConfig) -> None:
        scheduler, now = self._scheduler, time.monotonic()
        if briefing.peers != self._peers:
            scheduler.forget_messages(now)
        if briefing.overrides != scheduler.host_table.overrides:
            scheduler.apply_overrides(briefing.overrides, now)
        self._peers, self._last_retired_task = briefing.peers, briefing.last_retired_task
        job = scheduler.host_table.job
        self._turns.longest_request = job.fetch.timeout + with_margin(job.politeness.address_delay)
        self._overview_at = self._log_at = now
        self._pass_on()

    def begin_loading(self) -> None:
        require_shared_files(self._run)
        if self._has_predecessor:
            self._scheduler.host_table.last_contact = time.monotonic()

    def remember(self, urls: list[str], refused: bool) -> None:
        self._scheduler.admission.remember(urls, refused=refused)

    def remember_sitemaps(self, sitemaps: list[Request]) -> None:
        self._scheduler.admission.remember_sitemaps(sitemaps)

    def restore_front_pages(self, front_pages: list[tuple[str, str]]) -> None:
        for url, redirects in front_pages:
            self._scheduler.admission.scope.seed_scope.restore_front_page(url, redirects)

    def restore_scope(self, seeds_and_landings: list[Request]) -> None:
        self._scheduler.intake.widen_scope(seeds_and_landings, time.monotonic())
        self._pass_on()

    def restore_hosts(self, hosts: list[HostHistory]) -> None:
        for host in hosts:
            self._scheduler.restore_host(host, time.monotonic())

    def restore_targets(self, requests: list[Request], is_backlog: bool) -> None:
        self._scheduler.intake.offer(requests, time.monotonic(), is_backlog=is_backlog)
        self._pass_on()

    def revisit(self, requests: list[Request]) -> None:
        """A shard that is still being built has no scope to judge them by. A later plan names them again."""
        self._activity += 1
        if self._is_open:
            self._scheduler.intake.revisit(requests, time.monotonic())
            self._pass_on()

    def release(self, most: int) -> None:
        self._activity += 1
        self._scheduler.intake.release(most, time.monotonic())
        self._pass_on()

    def restore_votes(self, votes: list[tuple[str, str]]) -> None:
        self._scheduler.intake.credit(LinkScores.none()._replace(votes=votes), time.monotonic())

    def restore_relevance(self, relevance: list[tuple[str, float]]) -> None:
        self._scheduler.intake.credit(LinkScores.none()._replace(relevance=dict(relevance)), time.monotonic())

    def set_earlier_ranks(self, ranks: list[tuple[str, float]]) -> None:
        self._scheduler.host_table.earlier_ranks.update(ranks)

    def raise_cash(self, cash: list[tuple[str, float]]) -> None:
        self._scheduler.intake.raise_cash(dict(cash), time.monotonic())

    def open(self, is_loaded: bool) -> None:
        """It may open while more of its waiting URLs are still to come, and is then told again."""
        self._is_open, self._is_loaded = True, is_loaded
        self.offer(self._early_finds)
        self._scheduler.intake.credit(self._early_credits, time.monotonic())
        self.deliver(self._early_messages)
        self._early_finds, self._early_messages, self._early_credits = FoundUrls([], {}), [], LinkScores.none()
        self._overview_at = self._log_at = 0.0

    def offer(self, found_urls: FoundUrls) -> set[str]:
        """Returns the URLs that were not admitted."""
        self._activity += any(found_urls)
        if not self._is_open:
            self._early_finds.add(found_urls)
            return {*found_urls.contexts, *(request.url for request in found_urls.requests)}
        refused = self._scheduler.intake.take_in(found_urls, time.monotonic())
        self._pass_on()
        return refused

    def deliver(self, messages: list[ShardMessage]) -> None:
        self._activity += 1
        if self._is_open:
            self._scheduler.receive(messages, time.monotonic())
            self._pass_on()
        else:
            self._early_messages += messages

    def exchange(self, call: Call) -> Answer:
        scheduler, refused = self._scheduler, self.offer(call.found_urls)
        if call.task in self._lost:
            return Answer([], [], refused, math.inf, stop=True)
        now = time.monotonic()
        self._note(call, now)
        for report in call.reports:
            scheduler.settle(report, now)
        for processed in call.processed:
            scheduler.finish_processing(processed, now)
        for scores in call.scores:
            if self._is_open:
                scheduler.intake.credit(scores, now)
            else:
                self._early_credits.add(scores)
        scheduler.active_leases.confirm_written(call.task, call.committed)
        self._pass_on()
        self._turns.take_back(call.task, call.turns_returned, now)
        now, is_retired = time.monotonic(), call.task <= self._last_retired_task
        if self._is_stopping or is_retired or not self._is_open or now >= self._mandate_ends:
            return Answer([], [], refused, math.inf, is_retired, self._is_stopping)
        turns = [turn for address in call.turns_wanted if (turn := self._turns.ask(call.task, address, now))]
        scheduler.unix_offset = time.time() - now
        most = min(call.room, self._fair_share(call.task, now))
        leases = scheduler.lease(call.task, most, now, takes_suspect=call.takes_suspect)
        self._pass_on()
        return Answer(leases, turns, refused, scheduler.next_wakeup(now) - now)

    def end_task(self, task: int, was_lost: bool) -> None:
        if was_lost:
            self._lost.add(task)
        else:
            self._scheduler.active_leases.confirm_written(task, math.inf)
        # Even a task that ended well may have failed to reach us.
        self._scheduler.lose_task(task, time.monotonic(), has_died=was_lost)
        self._pass_on()
        self._asking.pop(task, None)
        self._busy.discard(task)
        self._activity += was_lost

    def status(self, page_cap: int | None, last_clock: float, allowance: ShardAllowance) -> ShardStatus:
        """The driver calls this several times a second, so it is also when the shard does its chores."""
        scheduler, host_table, now = self._scheduler, self._scheduler.host_table, time.monotonic()
        self._mandate_ends = last_clock + FENCING_LEASE_SECONDS
        if self._is_open:
            scheduler.take_allowance(allowance, now)
        self._do_chores(now)
        ready, is_idle = scheduler.hosts_ready(now), scheduler.is_idle(now)
        tally, callers, self._tally, self._callers = self._tally, self._callers, Counters(), {}
        return ShardStatus(
            clock=time.monotonic(),
            is_open=self._is_open,
            is_idle=self._is_loaded and is_idle and not self._busy,
            activity=self._activity,
            pages=host_table.pages,
            claim=scheduler.claim(page_cap, now),
            queued=host_table.work,
            on_lease=scheduler.pages_in_progress,
            hosts_ready=ready,
            tally=tally,
            overview=self._overview,
            usage=scheduler.usage(now),
            outage=scheduler.outage(now),
            pending=pending_urls.pending if (pending_urls := scheduler.intake.pending_urls) else PendingCounts(),
            callers=callers,
        )

    def stop(self) -> None:
        self._is_stopping = True
        self._decisions.commit()  # in case there is no time for `flush`

    def flush(self) -> None:
        self._decisions.flush()

    def _note(self, call: Call, now: float) -> None:
        self._tally.add(call.tally)
        self._activity += bool(call.reports or call.processed)
        (self._busy.add if call.is_busy else self._busy.discard)(call.task)
        self._callers[call.task] = call.is_draining
        if call.room:
            self._asking[call.task] = now
        else:
            self._asking.pop(call.task, None)

    def _fair_share(self, task: int, now: float) -> int:
        """Or the first task to ask would take every host, and leave the other cores idle."""
        held = self._scheduler.active_leases.by_task
        asking = [other for other, at in self._asking.items() if now - at < _STILL_ASKING]
        in_play = self._scheduler.hosts_ready(now) + sum(held[other] for other in asking)
        return math.ceil(in_play / max(len(asking), 1)) - held[task]

    def _pass_on(self) -> None:
        while messages := self._scheduler.take_messages():
            by_owner: defaultdict[int, list[ShardMessage]] = defaultdict(list)
            for message in messages:
                by_owner[shard_of_origin(message.origin, len(self._peers))].append(message)
            self._scheduler.receive(by_owner.pop(self._index, []), time.monotonic())
            for owner, theirs in by_owner.items():
                self._peers[owner].deliver.remote(theirs)
        decisions, usual_delay = self._scheduler.take_decisions(), self._scheduler.host_table.job.politeness.delay
        self._decisions.record(decisions)
        if any(isinstance(decision, RobotsRead) and decision.delay > usual_delay for decision in decisions):
            self._commit_at = min(self._commit_at, time.monotonic() + _URGENT_COMMIT)  # a successor must keep to it

    def _do_chores(self, now: float) -> None:
        if now >= self._commit_at:
            self._commit_at = now + self._run.job.store.flush_interval
            self._decisions.commit()
        self._scheduler.watch_network(now)
        if now >= self._overview_at:
            self._scheduler.expire(now)
            self._overview = overview_of(self._scheduler.host_table)
            self._overview_at = now + max(1.0, 100 * (time.monotonic() - now))  # at most 1% of the shard's time
        if now >= self._log_at:
            self._log_at = now + _LOG_GAP
            print(self._state_in_a_line(now), file=sys.stderr, flush=True)
        self._pass_on()

    def _state_in_a_line(self, now: float) -> str:
        scheduler, host_table = self._scheduler, self._scheduler.host_table
        state = "loading" if not self._is_open else "paused" if host_table.overrides.paused else "open"
        return (
            f"{self!r} {state}: {host_table.pages:,} pages, {host_table.work:,} URLs queued,"
            f" {self._overview.active_hosts:,} hosts active, {scheduler.hosts_ready(now):,} ready,"
            f" {len(scheduler.active_leases):,} on lease"
        )
