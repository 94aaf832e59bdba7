"""One shard's scheduling: `intake.offer`, `lease`, `settle` and `next_wakeup`, told the time by the caller.

- A host is on at most one lease, and is not leased again until it has rested.
- No page is leased before its origin has a checked address and unexpired robots.txt rules that allow it.
- A report frees the host, but only a written file finishes a URL: until then it goes back if its task is lost.
"""

import math
from collections.abc import Sequence
from itertools import count

from raycrawl.config.commands import Overrides
from raycrawl.config.job import Job
from raycrawl.records.decisions import Decision
from raycrawl.records.fetches import Result
from raycrawl.records.history import HostHistory
from raycrawl.records.kinds import Kind, Queue
from raycrawl.records.leases import LOSSES_OF_A_SUSPECT, Lease, LeaseReport, ProcessingReport
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import Admission
from raycrawl.schedule.admission.parameter_filter import Seen
from raycrawl.schedule.evidence.parameters import Rule
from raycrawl.schedule.failures import retries
from raycrawl.schedule.failures.crash_suspects import CrashSuspects
from raycrawl.schedule.guesses.content_checks import ContentChecks
from raycrawl.schedule.hosts.frontier import LOOKAHEAD, OUTAGE_LANE, PREPARING_LANE, SUSPECTS_LANE
from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.issuers import IssuerAnswer, IssuerRequest, Issuers
from raycrawl.schedule.hosts.robots_fetch import RobotsAnswer, robots_request
from raycrawl.schedule.intake import Intake
from raycrawl.schedule.leases.active_leases import ActiveLease, ActiveLeases, Unwritten
from raycrawl.schedule.leases.quota_gate import QuotaGate
from raycrawl.schedule.leases.result_handler import ResultHandler, ShardMessage
from raycrawl.schedule.priority.byte_quota import ByteQuota
from raycrawl.schedule.priority.coordinator import ShardAllowance, ShardUsage
from raycrawl.schedule.priority.page_quota import PageQuota
from raycrawl.schedule.queues.refused_urls import RefusedUrls
from raycrawl.schedule.queues.spill_store import SpillStore
from raycrawl.web.documents.walls import appearance_of_stored
from raycrawl.web.http.logins import Logins
from raycrawl.web.http.masking import Masking

LEASE_SECONDS = 5.0
REPORT_GRACE = 30.0
MAX_LEASE_SIZE = 64
HOSTS_PER_ADDRESS = 32  # on lease at once, over all shards: the cap on requests in flight to one address
_SPARE_PREPARATIONS = 8
_RATE_WINDOW = 5.0
_QUIET_MARGIN, _QUIET_RECHECK = 1.0, 900.0  # the clocks may go forward meanwhile


def lease_horizon(job: Job) -> float:
    """How long after a lease was given one of its requests may still be under way."""
    return LOOKAHEAD + LEASE_SECONDS + job.politeness.address_delay + job.fetch.timeout


class Scheduler:
    def __init__(
        self,
        job: Job,
        seen: Seen,
        spill_store: SpillStore,
        shards: int = 1,
        *,
        is_recrawl: bool = False,
        logins: Logins | None = None,
    ) -> None:
        self._shards = shards
        refused, masking = RefusedUrls(spill_store), Masking(job, logins)
        self.admission = Admission(job, seen, refused, masking)
        self.host_table = HostTable(job, spill_store, is_recrawl=is_recrawl)
        self.intake = Intake(self.host_table, self.admission, refused)
        self._quota_gate, self._byte_quota = QuotaGate(self.host_table, shards), ByteQuota(job, shards)
        self._rate_since: tuple[float, int] | None = None  # a time, and the pages by then
        self.unix_offset = 0.0  # added to `now`, it gives Unix time
        self._frontier = self.host_table.frontier
        self._result_handler = ResultHandler(self.host_table)
        self._discovery = ContentChecks(self.host_table, self.admission, refused, masking)
        self._issuers = Issuers(
            self.host_table, lambda *message: self._result_handler.outbox.append(ShardMessage(*message))
        )
        self._suspects = CrashSuspects()
        self.host_table.when_idle = self._discovery.when_idle
        self._lease_ids = count(1)
        self.active_leases = ActiveLeases()
        self._page_requests = 0
        self.pages_in_doubt = 0  # a lost task may have written them, and only the output can tell
        self.page_cap: float = math.inf if job.limits.max_pages is None else 0

    def restore_host(self, history: HostHistory, now: float) -> None:
        """A request may have been made and not written, so the host rests for a whole delay from now."""
        host = self.host_table.host(history.host)
        host.last_end, host.last_duration = now, history.last_duration
        host.former_delay = min(history.delay, self._job.politeness.max_wait)
        host.not_before = now + history.retry_in
        self.host_table.count_pages(host, history.pages)
        self._byte_quota.spent += history.bytes
        self._page_requests += history.requests
        for name, pattern, kind in history.ignored:
            self.admission.copies.add(host.name, Rule(name, pattern), is_minted=kind == "minted")
        if history.witness:
            url, title, sketch = history.witness
            host.stored_page = url, appearance_of_stored(title, sketch)
        self.host_table.review(host, now)

    def apply_overrides(self, overrides: Overrides, now: float) -> None:
        """Leases that are out keep their terms, so the caller has the tasks end them."""
        self.host_table.apply_overrides(overrides)
        for host in list(self.host_table.hosts.values()):
            self._review(host, now)

    def forget_messages(self, now: float) -> None:
        """A shard has died, perhaps in the middle of a robots.txt redirect, so whoever awaits one asks again."""
        for origin in list(self.host_table.origins.values()):
            if origin.robots_awaited_until is not None:
                origin.robots_awaited_until = None
                self._review(origin.host, now)

    def lease(self, task: int, most: int, now: float, *, takes_suspect: bool = True) -> list[Lease]:
        self.watch_network(now)
        if takes_suspect:
            self._frontier.unpark(SUSPECTS_LANE)
        leases: list[Lease] = []
        while (
            len(leases) < most
            and self._allowance >= 1
            and self.host_table.ready(now)
            and self._byte_quota.room(now) > 0
        ):
            host = self._frontier.pop()
            if host and not takes_suspect and self._suspects.has_suspect(host.name):
                self._frontier.enter(SUSPECTS_LANE, 0, host, now)
            elif host and (lease := self._lend(host, task, now)):
                leases.append(lease)
                takes_suspect &= lease.losses != LOSSES_OF_A_SUSPECT
            self._pass_on_probes(now)
        self.host_table.make_room(now)
        return leases

    def settle(self, report: LeaseReport, now: float) -> None:
        active = self.active_leases.get(report.lease_id)
        if active is None:
            return  # it was given up for lost
        origin, host, requests = active.origin, active.origin.host, active.lease.requests
        results = [result for result in report.results if not retries.is_void(result)]
        self._suspects.clear(host.name, requests[: len(report.results)])
        if report.results:
            host.last_end, host.last_duration = now - report.idle, report.results[-1].duration
            host.cookies = report.cookies
            host.last_size = report.results[-1].size
        self._byte_quota.settle(active.reserved, sum(result.size for result in report.results), len(report.results))
        self._page_requests += sum(request.kind == "page" for request in requests[: len(report.results)])
        self._return(origin, requests[len(results) :])
        if report.lookup:
            self._result_handler.lookup(origin, report.lookup, now)
        finished, pages_before = [], host.pages
        for request, result in zip(requests, results, strict=False):
            if request.kind == "robots":
                self._result_handler.robots(origin, request, result, now)
                continue
            if request.rules.queue is Queue.PROBES:
                self._result_handler.observe(origin, result, None, now)
                self._discovery.take_probe(origin, request, result, now)
                continue
            self._result_handler.page(origin, request, result, now)
            if is_final := retries.is_final(request, result, self._job.fetch.retries):
                finished.append(request)
            if is_final or result.outcome is Outcome.WALL:
                self._discovery.learn(origin, request, result)
        if finished:
            batch = Unwritten(report.file_number, host.name, finished, host.pages - pages_before)
            self.active_leases.unwritten[active.task].append(batch)
        if report.results and (transport_options := report.results[-1].retry_in):
            self._issuers.change_dialect(origin, transport_options, now)
        self._close(active, now)
        self._pass_on_probes(now)
        self._issuers.give_up_on_closed_hosts(now)

    def finish_processing(self, report: ProcessingReport, now: float) -> None:
        raise NotImplementedError

    @property
    def pages_in_progress(self) -> int:
        return self.active_leases.pages

    @property
    def has_background_work(self) -> bool:
        return False

    def lose_task(self, task: int, now: float, *, has_died: bool = False) -> None:
        """Take back what a task that has ended had not reported, or not written."""
        for active in self.active_leases:
            if active.task == task:
                self._suspects.lose(active.origin.host.name, active.lease.requests if has_died else ())
                self._reclaim(active, now)
        for batch in self.active_leases.unwritten.pop(task, ()):
            self.host_table.count_pages(self.host_table.host(batch.host), -batch.pages)
            self.pages_in_doubt += batch.pages * (not self.host_table.is_recrawl)
            self._result_handler.requeue(batch.requests, now)

    def expire(self, now: float) -> None:
        """Take back leases whose tasks have gone quiet."""
        for active in self.active_leases:
            if now > active.expires + REPORT_GRACE:
                self._reclaim(active, now)

    def receive(self, messages: Sequence[ShardMessage], now: float) -> None:
        requests = []
        for name, content in messages:
            if isinstance(content, Request) and content.kind != "robots":
                requests.append(content)
                continue
            origin = self.host_table.origin(name)
            if isinstance(content, Request):
                origin.errands.append(content)
            elif isinstance(content, IssuerRequest):
                self._issuers.take_request(origin, content)
            elif isinstance(content, IssuerAnswer):
                self._issuers.take_answer(origin, content)
            elif origin.robots_awaited_until is not None:
                self._result_handler.robots_answer(origin, content, now)
            self._review(origin.host, now)
        self._issuers.give_up_on_closed_hosts(now)
        self.intake.offer(requests, now)

    def claim(self, page_cap: int | None, now: float) -> PageQuota:
        """Take a new share of `limits.max_pages`, and say what is needed of it."""
        used = self.pages_claimed
        if page_cap is not None:
            self.page_cap = max(page_cap, used)
        return PageQuota(
            max(page_cap or 0, used), used, need=2 if self.hosts_ready(now) else int(not self.is_idle(now))
        )

    def usage(self, now: float) -> ShardUsage:
        budgets, byte_quota = self.host_table.budgets, self._byte_quota
        was_short, byte_quota.was_short = byte_quota.was_short, False
        return ShardUsage(
            budgets.round,
            budgets.spent_in_round,
            budgets.spent,
            *self._quota_gate.backlogs(now),
            on_topic_requests=self._quota_gate.on_topic_requests,
            domains_by_reputation=dict(budgets.domains_by_reputation),
            bytes=byte_quota.spent,
            bytes_reserved=byte_quota.reserved,
            wants_bandwidth=was_short,
            judged=self._discovery.judged,
            fruitful=self._discovery.fruitful,
        )

    def take_allowance(self, allowance: ShardAllowance, now: float) -> None:
        self._quota_gate.take_allowance(allowance)
        self._byte_quota.rate, self._byte_quota.cap = allowance.bandwidth, allowance.byte_cap
        since, pages_then = self._rate_since = self._rate_since or (now, self.host_table.pages)
        if now - since >= _RATE_WINDOW and self.host_table.pages > pages_then:
            self._rate_since = now, self.host_table.pages
            if not self._job.limits.may_cut_short:  # if they may, there is no tail, and only the order matters
                self._frontier.expect_end(
                    self.host_table.work * (now - since) / (self.host_table.pages - pages_then), now
                )

    def take_messages(self) -> list[ShardMessage]:
        messages, self._result_handler.outbox = self._result_handler.outbox, []
        return messages

    def take_decisions(self) -> list[Decision]:
        decisions, self.host_table.decisions = self.host_table.decisions, []
        return decisions

    def next_wakeup(self, now: float) -> float:
        """When `lease` may next have something to give, if nothing is offered or settled before."""
        if self.host_table.spilled_hosts:
            self.host_table.ready(now)
        due = max(self._frontier.next_due(), self._byte_quota.opens_at(now)) if self._allowance >= 1 else math.inf
        return max(min(due, self._result_handler.network.next_probe(now)), now)

    def hosts_ready(self, now: float) -> int:
        return self.host_table.ready(now)

    def is_idle(self, now: float) -> bool:
        return not (self.host_table.work or self.active_leases or self._result_handler.network.suspicious(now))

    def outage(self, now: float) -> str | None:
        if self._result_handler.network.down(now):
            return "network"
        return "resolver" if self._result_handler.resolver.down(now) else None

    @property
    def pages_claimed(self) -> int:
        """Of `limits.max_pages`, which in a recrawl stands for the budget, and so counts requests."""
        used = self._page_requests if self.host_table.is_recrawl else self.host_table.pages
        return used + self.active_leases.pages + self.pages_in_doubt

    @property
    def _job(self) -> Job:
        return self.host_table.job

    @property
    def _hosts_per_address(self) -> float:
        return max(HOSTS_PER_ADDRESS // self._shards, 1) if self._job.politeness.address_delay else math.inf

    @property
    def _allowance(self) -> float:
        return 0 if self.host_table.overrides.paused else self.page_cap - self.pages_claimed

    def watch_network(self, now: float) -> None:
        if not self._result_handler.network.down(now):
            self._frontier.unpark(OUTAGE_LANE)
        witness = self._result_handler.network.witness_to_probe(now)
        witness = witness and self.host_table.origin(witness.name)  # it may be dormant
        if witness and not witness.errands:
            witness.errands.append(robots_request(witness.name)._replace(via=None))
            witness.not_before = -math.inf  # the host's own timers still hold
            self._review(witness.host, now)

    def _lend(self, host: Host, task: int, now: float) -> Lease | None:
        origin, time_left = host.best_origin(now + LOOKAHEAD), self._time_before_quiet(host, now)
        if not time_left:
            self._review(host, now)
            return None
        if origin.robots_awaited_until is not None and not origin.errands:
            lost = Result(Outcome.TIMEOUT, error="its redirects led to no answer")
            self._result_handler.robots_answer(origin, RobotsAnswer(None, lost), now)
            self._review(host, now)
            return None
        if self._must_wait(origin, now):
            return None
        address = origin.addresses[0] if now < origin.addresses_expire else None
        if address and not self._frontier.enter(address, self._hosts_per_address, host, now):
            return None
        least_relevance, is_errand = self._quota_gate.least_relevance(origin), bool(origin.errands)
        requests = self._take_requests(origin, least_relevance, now) if address else []
        ahead = origin.prepaid if is_errand else (now >= origin.robots_expire) + (address is None)
        self._quota_gate.charge(origin, len(requests), ahead=ahead, is_on_topic=least_relevance > 0)
        size, losses = self._suspects.first_lease(host.name, requests)
        self._return(origin, requests[size:])
        del requests[size:]
        self._byte_quota.reserve(
            reserved := self._byte_quota.guess(host.last_size) * max(len(requests), address is None)
        )
        wait = max(host.rested_at(self._job.politeness) - now, origin.not_before - now, 0.0)
        lease = Lease(
            id=next(self._lease_ids),
            origin=origin.name,
            address=address,
            requests=tuple(requests),
            delay=host.delay(self._job.politeness),
            wait=wait,
            duration=min(wait + LEASE_SECONDS + self._job.politeness.address_delay, time_left),
            trusted=self.admission.scope.trusts(origin.name),
            cookies=host.cookies,
            transport_options=origin.transport_options,
            is_seeds_host=self.admission.scope.is_seeds_host(origin.name),
            losses=losses,
            tries_www=address is None and origin.may_be_under_www(),
        )
        expires = now + lease.duration + self._job.fetch.timeout
        self.active_leases.open(active := ActiveLease(task, origin, lease, expires, reserved))
        if address and not requests:  # all were refused or held back
            self._close(active, now)
            return None
        self._review(host, now)
        return lease

    def _pass_on_probes(self, now: float) -> None:
        while self._discovery.others_probes:
            probe, result = self._discovery.others_probes.pop()
            if probe.kind is Kind.ISSUER_PROBE:
                self._issuers.take_probe(probe, result)
            elif probe.kind is Kind.FRONT_PAGE_PROBE:
                self.intake.take_front_page(probe, result, now)

    def _time_before_quiet(self, host: Host, now: float) -> float:
        """If there is none, the host is put to rest."""
        if host.quiet_hours is None:
            return math.inf
        soon = now + self.unix_offset + _QUIET_MARGIN
        left = host.quiet_hours.seconds_left(soon) or host.quiet_hours.seconds_left(soon - 2 * _QUIET_MARGIN)
        if left:
            host.quiet_until = now + _QUIET_MARGIN + min(left, _QUIET_RECHECK)
        return 0.0 if left else host.quiet_hours.seconds_to_start(soon) + _QUIET_MARGIN / 2

    def _must_wait(self, origin: Origin, now: float) -> bool:
        """Whether the host has been parked in a lane that is full."""
        if origin.errands:
            return False
        if self._result_handler.network.down(now):
            return not self._frontier.enter(OUTAGE_LANE, 0, origin.host, now)
        if lane := self._quota_gate.lane_for(origin):
            return not self._frontier.enter(lane, 0, origin.host, now)
        # Do not disturb a thousand hosts for the sake of ten pages.
        if self._allowance < math.inf and origin.robots is None and not origin.is_preparing:
            if not self._frontier.enter(PREPARING_LANE, self._allowance + _SPARE_PREPARATIONS, origin.host, now):
                return True
            origin.is_preparing = True
        return False

    def _take_requests(self, origin: Origin, least_relevance: float, now: float) -> list[Request]:
        if origin.errands:
            return [origin.errands.pop(0)]
        if origin.robots is None or now >= origin.robots_expire:
            origin.robots_awaited_until = now + 2 * (self._job.politeness.max_wait + self._job.fetch.timeout + 60)
            return [robots_request(origin.name)]
        return self._discovery.take_requests(origin, self._lease_size(origin, now), least_relevance, now)

    def _lease_size(self, origin: Origin, now: float) -> int:
        host = origin.host
        most = min(
            self._quota_gate.most(origin),
            self._byte_quota.room(now) / self._byte_quota.guess(host.last_size),
            MAX_LEASE_SIZE,
            LEASE_SECONDS / max(host.pace(self._job.politeness), 1e-6),
            1 + host.pages / 4,  # the order cannot change within a lease, and it matters most early on
            self._allowance / (1 + self._frontier.ready(now)),
        )
        return max(int(most), 1)

    def _return(self, origin: Origin, unstarted: Sequence[Request]) -> None:
        origin.prepaid += len(unstarted)
        for request in reversed(unstarted):
            if request.kind != "robots":
                origin.put_back(request)
            elif request == robots_request(origin.name):
                origin.robots_awaited_until = None
            else:
                origin.errands.append(request)

    def _reclaim(self, active: ActiveLease, now: float) -> None:
        # The task may be cut off rather than dead, so assume that it uses the lease to the last.
        if active.lease.requests:
            active.origin.host.last_end = max(now, active.expires)
        self.pages_in_doubt += active.pages
        self._byte_quota.settle(active.reserved, 0, 0)
        self._return(active.origin, active.lease.requests)
        self._close(active, now)

    def _close(self, active: ActiveLease, now: float) -> None:
        self.active_leases.close(active)
        if active.lease.address:
            self._frontier.leave(active.lease.address)
        self._review(active.origin.host, now)

    def _review(self, host: Host, now: float) -> None:
        if host.block or max(host.not_before, host.quiet_until) - now > self._job.politeness.max_wait:
            cause = "is blocked" if host.block else "is having a long rest"
            refusal = Result(Outcome.HTTP_ERROR, error=f"{host.name} {cause}")
            for origin in host.origins:
                self._result_handler.abandon_errands(origin, refusal, now)
        self.host_table.review(host, now)
        for origin in host.origins:
            if origin.is_preparing and (origin.strikes or not origin.waiting or (origin.robots and host.leased)):
                origin.is_preparing = False
                self._frontier.leave(PREPARING_LANE)
