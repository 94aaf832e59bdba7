"""One shard of a crawl, as the fetch tasks, the other shards and the driver see it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from raycrawl.engine.calls import Answer, Call, Counters
from raycrawl.engine.early_links import EarlyLinks
from raycrawl.engine.messages import ShardConfig, ShardStatus, StatusRequest
from raycrawl.records.decisions import Decision
from raycrawl.records.forms import FormEvent
from raycrawl.records.history import HostHistory
from raycrawl.records.leases import AddressTurn, Lease
from raycrawl.records.links import FoundUrls, LinkScores
from raycrawl.records.requests import Request
from raycrawl.schedule.failures.retries import MAX_BACKOFF
from raycrawl.schedule.hosts.messages import ShardMessage
from raycrawl.schedule.hosts.overview import HostOverview, overview_of
from raycrawl.schedule.leases.address_turns import AddressTurns
from raycrawl.schedule.leases.lease_maker import Taker
from raycrawl.schedule.partition import PARTITIONS, deal, shard_of_address, shard_of_origin
from raycrawl.schedule.recrawl.pending_urls import PendingCounts
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.web.urls import origin_of

FENCING_LEASE_SECONDS = 5.0

# A task that asked for leases within this many seconds is counted when the ready hosts are shared out.
_STILL_ASKING = 1.0


class Shard:
    """A `Scheduler` for some domains, the turns of some addresses, and what is known about the tasks that call.

    The scheduler makes every decision about URLs and hosts. This class decides only which task may be given work.

    **Its life.** A new shard is closed. It is loaded from the output with the `remember_` and `restore_` methods, and
    then `open` is called. A closed shard gives no leases, and saves the links and messages that arrive until it opens.
    After `stop` it gives no leases again, and tells each task that calls to stop. After `retire` it lets them drain.

    A large shard opens a few partitions at a time, with `open_below`, and goes on saving what arrives for the others.
    Links wait longer, for `take_links_below`, because a seed that is yet to come may bring a link into scope, or make
    its address a trusted one. So a shard can also fetch the first seeds of a long list that is still being stored.

    **Its caller** passes the time to every method, from one clock that never goes back. After each method it must
    empty two outboxes: it sends `take_messages()` to the other shards, and writes `take_decisions()` to the output.

    **The fencing lease.** A shard that is cut off from the driver gets replaced, and may not know it. Two shards must
    never give leases for the same host, so a shard gives leases only for `FENCING_LEASE_SECONDS` from a reading of its
    own clock that the driver has sent back. Only tasks that were started before the replacement know
    the old shard, and the replacement opens only when each of them has ended, or was given up and its leases have run
    out. Giving up on a task that is cut off takes much longer than a fencing lease lasts.
    """

    def __init__(self, scheduler: Scheduler, index: int, shards: int) -> None:
        self.scheduler = scheduler
        self.is_open = False
        self.overview = HostOverview()
        self._index, self._shards = index, shards
        self._is_loaded = self._is_stopping = False
        # The hosts of the partitions below the first number may be contacted. Those below the second take links too.
        self._known_below = self._links_below = 0
        self._lives: tuple[int, ...] = ()
        self._fencing_lease_ends = -math.inf
        self._turns = AddressTurns(0.0)
        self._outbox: defaultdict[int, list[ShardMessage]] = defaultdict(list)
        self._activity = 0

        # These hold what arrives for partitions that are not open yet.
        self._early_links = EarlyLinks(scheduler.spill_store)
        self._early_messages: list[ShardMessage] = []
        self._early_assets: list[Request] = []

        self._last_retired_task: float = 0
        self._asked_at: dict[int, float] = {}  # This is when each task that has room for leases last called.
        self._busy_tasks: set[int] = set()
        self._lost_tasks: set[int] = set()

        # These two are handed to the driver with each status, and then start again.
        self._callers: dict[int, bool] = {}
        self._counters = Counters()

    # A fetch task's call is handled by `accept` and then `answer`.

    def accept(self, call: Call, now: float) -> None:
        """Take in all that a call brings."""
        self._take_in(call.found_urls, call.scores, now)
        if call.task in self._lost_tasks:
            return  # Its leases have been taken back, so only its links are of use.
        scheduler = self.scheduler
        self._note_caller(call, now)
        for report in call.reports:
            scheduler.settle(report, now)
        for processed in call.processed:
            scheduler.finish_processing(processed, now)
        self._offer_assets(call.assets, now)
        scheduler.assets.withdraw(call.task, call.withdrawn_assets)
        scheduler.active_leases.confirm_written(call.task, call.committed)
        self._turns.take_back(call.task, call.address_reports, now)
        self._route_messages(now)

    def answer(self, call: Call, now: float, unix_time: float) -> Answer:
        """Give leases and address turns for a call that was accepted. Quiet hours are read from `unix_time`."""
        if call.task in self._lost_tasks:
            return Answer([], [], math.inf, stop=True)
        scheduler, is_retired = self.scheduler, call.task <= self._last_retired_task
        if self._is_stopping or is_retired or not self.is_open or now >= self._fencing_lease_ends:
            return Answer([], [], math.inf, drain=is_retired, stop=self._is_stopping)
        turns = [turn for address in call.turns_wanted if (turn := self._turns.ask(call.task, address, now))]
        scheduler.unix_offset = unix_time - now
        most = min(call.room, self._fair_share(call.task, now))
        leases = scheduler.lease(call.task, most, now, Taker(call.takes_suspect, call.takes_shells, call.awaits_assets))
        self._route_messages(now)
        assets = scheduler.assets.take_answers(call.task)
        turns += self._turns_for(leases, call.task, now)
        call_again_in = scheduler.next_wakeup(now) - now
        return Answer(leases, turns, call_again_in, assets=assets, recalled=self._turns.take_recalls(call.task))

    # These are the two outboxes, and the inbox for the messages of other shards.

    def take_messages(self, now: float) -> dict[int, list[ShardMessage]]:
        """Return the messages for other shards, by their index. Each list is for that shard's `receive`."""
        self._route_messages(now)
        messages, self._outbox = self._outbox, defaultdict(list)
        return messages

    def take_decisions(self) -> list[Decision]:
        """Return the decisions made since the last call. Call `take_messages` first, since it can add some."""
        return self.scheduler.take_decisions()

    def receive(self, messages: Sequence[ShardMessage], now: float) -> None:
        self._activity += 1
        self._deliver(messages, now)

    # The driver calls the following methods while the run lasts.

    def configure(self, config: ShardConfig, now: float) -> None:
        if config.lives != self._lives:
            self.scheduler.forget_messages(now)
        if config.overrides != self.scheduler.host_table.overrides:
            self.scheduler.apply_overrides(config.overrides, now)
        self._lives, self._last_retired_task = config.lives, config.last_retired_task
        self._turns.longest_request = config.longest_request

    def status(self, request: StatusRequest, now: float) -> ShardStatus:
        """Take the new limits, renew the fencing lease, and say how the shard stands."""
        scheduler = self.scheduler
        self._fencing_lease_ends = request.last_clock + FENCING_LEASE_SECONDS
        if self.is_open and request.allowance:
            scheduler.take_allowance(request.allowance, now)
        scheduler.watch_network(now)
        self._route_messages(now)
        if self._early_links:
            self.scheduler.intake.take_in(*self._early_links.take_some(self._links_below), now)
        is_loaded = self._is_loaded and not self._early_links
        if is_loaded and not self._is_stopping:
            scheduler.searches.sweep(now)
        hosts_ready, has_background_work = scheduler.hosts_ready(now), scheduler.has_background_work
        expects_nothing = is_loaded and not self._busy_tasks
        pending_urls = scheduler.intake.pending_urls
        counters, self._counters = self._counters, Counters()
        callers, self._callers = self._callers, {}
        return ShardStatus(
            clock=now,
            is_open=self.is_open,
            is_loaded=is_loaded,
            is_idle=expects_nothing and scheduler.is_idle(now),
            is_quiet=expects_nothing and not (has_background_work or scheduler.active_leases),
            has_background_work=has_background_work,
            activity=self._activity,
            pages=scheduler.host_table.pages + scheduler.pages_to_load.at_most,
            pages_to_load=scheduler.pages_to_load.at_most,
            page_quota=scheduler.update_page_quota(request.page_cap, now),
            queued=scheduler.host_table.work,
            pages_in_progress=scheduler.pages_in_progress,
            hosts_ready=hosts_ready,
            counters=counters,
            overview=self.overview,
            usage=scheduler.usage(now),
            outage=scheduler.outage(now),
            pending=pending_urls.pending if pending_urls else PendingCounts(),
            callers=callers,
        )

    def survey(self, now: float) -> None:
        """Take back overdue leases, and renew `overview`. This reads every host in memory, so call it seldom."""
        self.scheduler.expire(now)
        leased_pages = {active.origin.host.name: active.pages for active in self.scheduler.active_leases}
        self.overview = overview_of(self.scheduler.host_table, leased_pages)

    def offer(self, seeds: list[Request], now: float) -> None:
        self._take_in(FoundUrls(seeds, []), [], now)

    def revisit(self, requests: list[Request], now: float) -> None:
        """Queue a recrawl's revisits. A closed shard has no scope yet, so it drops them for a later plan to name."""
        self._activity += 1
        if self.is_open:
            self.scheduler.intake.revisit(requests, now)

    def release_pending(self, most: int, now: float) -> None:
        """Queue at most this many of the new URLs that a recrawl has held back."""
        self._activity += 1
        self.scheduler.intake.release(most, now)

    def raise_cash(self, cash: Iterable[tuple[str, float]], now: float) -> None:
        """Give waiting URLs the cash that their PageRank has earned them."""
        self.scheduler.intake.raise_cash(dict(cash), now)

    def end_task(self, task: int, was_lost: bool, now: float) -> None:
        """Take back the leases of a task that has ended. If it was lost, also what it had not written."""
        if was_lost:
            self._lost_tasks.add(task)
            self._activity += 1
        else:
            self.scheduler.active_leases.confirm_written(task, math.inf)
        # Even a task that ended well may have failed to reach this shard with its last reports.
        self.scheduler.lose_task(task, now, has_died=was_lost)
        self._turns.take_recalls(task)  # Nobody is left to tell, so they are dropped.
        self._asked_at.pop(task, None)
        self._busy_tasks.discard(task)

    def stop(self) -> None:
        self._is_stopping = True

    def retire(self) -> None:
        """Another shard takes over. Every task that knows this one is to drain, and may still report to it."""
        self._last_retired_task = math.inf

    def rests(self, now: float) -> dict[str, float]:
        """Return for how many more seconds each host in memory is to be left alone after its failures."""
        hosts = self.scheduler.host_table.hosts.values()
        ends = ((host.name, max([host.not_before, *(each.not_before for each in host.origins)])) for host in hosts)
        return {name: min(end - now, MAX_BACKOFF) for name, end in ends if end > now}

    # The following methods load the shard. cluster/workers/shard_loader.py has their sequence.

    def assume_predecessor(self, now: float) -> None:
        """An earlier shard may have sent a request to any host just now, so every host first rests for its delay."""
        self.scheduler.host_table.last_contact = now

    def restore_rests(self, rests: Mapping[str, float], now: float) -> None:
        """Take over a predecessor's `rests`. None is so long that it would set its host aside."""
        table = self.scheduler.host_table
        with table.changing(now):
            for name, seconds in rests.items():
                host = table.host(name)
                host.last_end, host.not_before = now, now + min(seconds, table.job.politeness.max_wait)

    def expect_pages(self, at_most: int, now: float) -> None:
        self.scheduler.expect_pages(at_most)

    def restore_hosts(self, hosts: list[HostHistory], now: float) -> None:
        for host in hosts:
            self.scheduler.restore_host(host, now)

    def remember_urls(self, urls: list[str], refused: bool, now: float) -> None:
        """Mark pages as seen, because an earlier run finished them or, with `refused`, skipped them."""
        self.scheduler.admission.remember(urls, refused=refused)

    def remember_requests(self, requests: list[Request], now: float) -> None:
        """Mark sitemaps or link checks as seen, because an earlier run finished them."""
        self.scheduler.admission.remember_requests(requests)

    def restore_front_pages(self, front_pages: list[tuple[str, str]], now: float) -> None:
        for url, redirects in front_pages:
            self.scheduler.admission.scope.seed_scope.restore_front_page(url, redirects)

    def restore_scope(self, seeds_and_landings: list[Request], now: float) -> None:
        self.scheduler.intake.widen_scope(seeds_and_landings, now)

    def restore_forms(self, history: list[tuple[str, FormEvent]], now: float) -> None:
        """Each event comes with the URL by which it was sent to this shard."""
        self.scheduler.searches.restore(event for _, event in history)

    def restore_earlier_ranks(self, ranks: Iterable[tuple[str, float]], now: float) -> None:
        self.scheduler.host_table.earlier_ranks.update(ranks)

    def restore_requests(self, requests: list[Request], is_backlog: bool, now: float) -> None:
        """Judge and queue seeds and waiting requests. `is_backlog` marks those that a crawl left for a recrawl."""
        self.scheduler.intake.offer(requests, now, is_backlog=is_backlog)

    def restore_votes(self, votes: list[tuple[str, str]], now: float) -> None:
        self.scheduler.intake.credit(LinkScores.none()._replace(votes=votes), now)

    def restore_relevance(self, relevance: Iterable[tuple[str, float]], now: float) -> None:
        self.scheduler.intake.restore_relevance(dict(relevance), now)

    def take_links_below(self, partition: int, now: float) -> None:
        """The partitions below this one have all their seeds and waiting URLs."""
        self._links_below = partition
        self.scheduler.intake.take_in(*self._early_links.take_some(partition), now)

    def open(self, now: float) -> None:
        """Give leases and take in all links, because everything has been loaded."""
        self._is_loaded = True
        self.take_links_below(PARTITIONS, now)
        self.open_below(PARTITIONS, 1.0, now)

    def open_below(self, partition: int, loaded_share: float, now: float) -> None:
        """Give leases. The partitions below this one know their hosts, and have that share of the shard's URLs."""
        self.is_open, self._known_below, self.scheduler.pages_to_load.loaded_share = True, partition, loaded_share
        messages, assets = self._early_messages, self._early_assets
        self._early_messages, self._early_assets = [], []
        self.receive(messages, now)
        self._offer_assets(assets, now)

    def _knows(self, origin: str) -> bool:
        return self._known_below == PARTITIONS or shard_of_origin(origin, PARTITIONS) < self._known_below

    def _deliver(self, messages: Sequence[ShardMessage], now: float) -> None:
        self._early_messages += [message for message in messages if not self._knows(message.origin)]
        self.scheduler.receive([message for message in messages if self._knows(message.origin)], now)

    def _offer_assets(self, requests: Sequence[Request], now: float) -> None:
        self._early_assets += [request for request in requests if not self._knows(origin_of(request.url))]
        if known := [request for request in requests if self._knows(origin_of(request.url))]:
            self.scheduler.offer_assets(known, now)

    def _take_in(self, found_urls: FoundUrls, scores: list[LinkScores], now: float) -> None:
        if any(found_urls):
            self._activity += 1
        if self._links_below == PARTITIONS:
            self.scheduler.intake.take_in(found_urls, scores, now)
            return
        # Links wait with the early ones even if their partitions are open. The next status takes those in together.
        for batch in (found_urls, LinkScores.none()), *((FoundUrls([], []), each) for each in scores):
            for partition, part in deal(*batch, PARTITIONS).items():
                self._early_links.add(partition, *part)

    def _note_caller(self, call: Call, now: float) -> None:
        self._counters.add(call.counters)
        self._callers[call.task] = call.is_draining
        if call.reports or call.processed:
            self._activity += 1
        if call.is_busy:
            self._busy_tasks.add(call.task)
        else:
            self._busy_tasks.discard(call.task)
        if call.room:
            self._asked_at[call.task] = now
        else:
            self._asked_at.pop(call.task, None)

    def _fair_share(self, task: int, now: float) -> int:
        """Return how many more leases a task may get. With no such limit, the first to ask would take every host."""
        held = self.scheduler.active_leases.by_task
        asking = [other for other, at in self._asked_at.items() if now - at < _STILL_ASKING]
        hosts = self.scheduler.hosts_ready(now) + sum(held[other] for other in asking)
        return math.ceil(hosts / max(len(asking), 1)) - held[task]

    def _turns_for(self, leases: list[Lease], task: int, now: float) -> list[AddressTurn]:
        """Return turns at those of the leases' addresses that this shard owns. The task then need not wait for them."""
        if not self.scheduler.host_table.job.politeness.address_delay:
            return []
        addresses = (lease.address for lease in leases if lease.address)
        own = (address for address in addresses if shard_of_address(address, self._shards) == self._index)
        return [turn for address in own if (turn := self._turns.offer(task, address, now))]

    def _route_messages(self, now: float) -> None:
        """Give the scheduler its messages to this shard's own origins, and move the others to the outbox."""
        while messages := self.scheduler.take_messages():
            for message in messages:
                self._outbox[shard_of_origin(message.origin, self._shards)].append(message)
            self._deliver(self._outbox.pop(self._index, []), now)
