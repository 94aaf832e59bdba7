"""The scheduler of one shard. It puts the parts of this package together, and is told the time by its caller."""

import math
from collections.abc import Sequence

from raycrawl.config.commands import Overrides
from raycrawl.config.job import Job
from raycrawl.records.decisions import Decision
from raycrawl.records.fetches import Result
from raycrawl.records.forms import FormSighting
from raycrawl.records.history import HostHistory
from raycrawl.records.kinds import Kind, ScopeRule
from raycrawl.records.leases import LOSSES_OF_A_SUSPECT, REPORT_GRACE, Lease, LeaseReport, ProcessingReport
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import Admission
from raycrawl.schedule.admission.link_admission import LinkAdmission
from raycrawl.schedule.admission.seen import Seen
from raycrawl.schedule.evidence.parameters import Rule
from raycrawl.schedule.guesses.content_checks import ContentChecks
from raycrawl.schedule.hosts.cookie_jars import CookieJars
from raycrawl.schedule.hosts.frontier import BROWSER_LANE, PAGE_LIMIT_LANE, SUSPECTS_LANE
from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.issuers import Issuers
from raycrawl.schedule.hosts.messages import IssuerAnswer, IssuerRequest, ShardMessage
from raycrawl.schedule.hosts.robots_fetch import RobotsAnswer
from raycrawl.schedule.hosts.states import State
from raycrawl.schedule.intake import Intake
from raycrawl.schedule.leases.asset_requests import AssetRequests
from raycrawl.schedule.leases.cookie_detours import CookieDetours
from raycrawl.schedule.leases.lease_maker import LeaseMaker, Taker
from raycrawl.schedule.leases.origin_health import OriginHealth
from raycrawl.schedule.leases.origin_setup import OriginSetup
from raycrawl.schedule.leases.report_handler import ReportHandler
from raycrawl.schedule.leases.request_picker import RequestPicker
from raycrawl.schedule.leases.result_handler import ProbeHandler, ResultHandler
from raycrawl.schedule.priority.coordinator import ShardAllowance, ShardUsage
from raycrawl.schedule.priority.page_quota import Need, PageQuota, PagesToLoad
from raycrawl.schedule.queues.refused_urls import RefusedUrls
from raycrawl.schedule.queues.spill_store import SpillStore
from raycrawl.schedule.sessions.sessions import Sessions
from raycrawl.web.documents.walls import appearance_of_stored
from raycrawl.web.http.cookies import cookie_names
from raycrawl.web.http.logins import Logins, headers_for_seeds
from raycrawl.web.http.masking import Masking

_RATE_WINDOW = 5.0
_MOST_AWAITED_LEASES = 32  # A task that waits for assets gets up to this many leases more than it has room for.
_LEAST_LOADED = 50  # However small `store.hosts_in_memory` is, one call for leases may load this many hosts.
_ANY_TAKER = Taker()


class Scheduler:
    """Decides what one shard fetches, and when.

    URLs come in through `intake`. `lease` hands them to a task, `settle` and `finish_processing` take the results back,
    and `next_wakeup` says when to ask again. After any call, the caller delivers `take_messages` to the shards that
    they are for, and writes `take_decisions` to the output. These invariants hold:

    - A host is on at most one lease, and is not leased again until it has rested.
    - Nothing but robots.txt is leased before its origin has a checked address and current rules that allow it.
    - A report frees the host, but only a written file finishes a URL. Until then it goes back if its task is lost.
    """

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
        refused, masking = RefusedUrls(spill_store), Masking(job, logins)
        self.host_table = table = HostTable(job, spill_store, is_recrawl=is_recrawl)
        self.admission = Admission(job, seen, refused, masking, table.table_space)
        self.intake = Intake(table, self.admission, LinkAdmission(job, self.admission, seen), refused)
        scope, self._logins, self._headers_for_seeds = self.admission.scope, logins, headers_for_seeds(job)
        has_own_cookies = logins.has_own_cookies if logins else lambda origin: False
        self._cookie_jars = CookieJars(table.table_space, self._configured_cookie_names, has_own_cookies)
        self._health = OriginHealth(table)
        self._setup = OriginSetup(table, self._health)
        self._content_checks = checks = ContentChecks(table, self.admission, refused)
        self.searches = checks.searches
        self._issuers, detours = Issuers(table), CookieDetours(table, scope)
        probe_handlers: dict[Kind, ProbeHandler] = {
            Kind.NOISE_PROBE: checks.take_noise_probe,
            Kind.PARAMETER_PROBE: checks.take_parameter_probe,
            Kind.WALL_PROBE: checks.take_wall_probe,
            Kind.FRONT_PAGE_PROBE: self.intake.take_front_page_probe,
            Kind.ISSUER_PROBE: self._issuers.take_probe,
            Kind.COOKIE_PROBE: detours.take_probe,
        }
        self.assets = assets = AssetRequests(table, scope, self._health)
        self._sessions = sessions = Sessions(table, logins, masking, assets.take_result, self._health.strike)
        results = ResultHandler(table, self._health, self._setup, checks, detours, assets, sessions, probe_handlers)
        picker = RequestPicker(
            table, self.admission, checks, self._cookie_jars, masking, assets, sessions, results.take_probe
        )
        self._leases = LeaseMaker(table, scope, picker, self._setup, self._cookie_jars, sessions, shards)
        self.active_leases = self._leases.active_leases
        self._reports = ReportHandler(
            table, self._leases, results, self._setup, checks, sessions, self._cookie_jars, self._issuers
        )
        table.when_idle, table.when_closed, table.refuse_assets = self._when_idle, self._when_closed, assets.refuse_all
        self._has_background_kinds = job.has_background_requests
        self.unix_offset = 0.0  # Added to `now`, this gives Unix time.
        # This is the shard's share of `limits.max_pages`.
        self.page_cap: float = math.inf if job.limits.max_pages is None else 0
        self.pages_to_load, self.spill_store = PagesToLoad(), spill_store
        self._rate_since: tuple[float, int] | None = None  # This is a time, and the number of pages by then.

    def restore_host(self, history: HostHistory, now: float) -> None:
        """Take in what the output says of a host. A last request may be missing there, so it rests a whole delay."""
        with self.host_table.changing(now):
            host = self.host_table.host(history.host)
            host.last_end, host.last_duration = now, history.last_duration
            host.former_delay = min(history.delay, self.host_table.job.politeness.max_wait)
            host.not_before = max(host.not_before, now + history.retry_in)
            self.host_table.count_pages(host, history.pages)
            if history.login_failure:
                self._sessions.restore_failure(history.host, history.login_failure)
            if history.witness:
                url, title, sketch = history.witness
                host.stored_page = url, appearance_of_stored(title, sketch)
        self.pages_to_load.count_restored(history.pages)
        self._leases.byte_quota.spent += history.bytes
        self._reports.page_requests += history.requests
        for name, pattern, state in history.ignored:
            self.admission.parameter_filter.add(history.host, Rule(name, pattern), is_minted=state == "minted")

    def expect_pages(self, at_most: int) -> None:
        """The hosts that are still to be restored have at most this many pages."""
        self.page_cap -= self.pages_to_load.expect(at_most)

    def apply_overrides(self, overrides: Overrides, now: float) -> None:
        """Follow the operator's commands.

        Leases that are out keep their terms, so the caller has the tasks end them.
        """
        with self.host_table.changing(now):
            self.host_table.apply_overrides(overrides)

    def lease(self, task: int, most: int, now: float, taker: Taker = _ANY_TAKER) -> list[Lease]:
        """Give a task up to `most` leases, and more if it waits for assets.

        Any number of spilled hosts may turn out to be over budget, or to wait for their address. So a call ends once it
        has loaded a share of `store.hosts_in_memory`, and `next_wakeup` then says to call again at once.
        """
        self.watch_network(now)
        self.host_table.end_waits(now)
        if taker.takes_suspect:
            self.host_table.frontier.unpark(SUSPECTS_LANE)
        if taker.takes_shells:
            self.host_table.frontier.unpark(BROWSER_LANE)
        leases: list[Lease] = []
        most_hosts = len(self.host_table.hosts) + _LEAST_LOADED + self.host_table.job.store.hosts_in_memory // 10
        is_outage, unix_time = self._health.network.down(now), now + self.unix_offset
        while self._has_lease_for(taker, most - len(leases), now) and self._leases.byte_quota.room(now) > 0:
            # A host that is parked here must not be spilled at once, or `hosts_ready` would load it again for ever.
            with self.host_table.changing(now, may_spill=False):
                lease = self._leases.lease_next(task, taker, self._pages_left, now, unix_time, is_outage=is_outage)
            if lease:
                leases.append(lease)
                if lease.losses == LOSSES_OF_A_SUSPECT:
                    taker = taker._replace(takes_suspect=False)
            elif len(self.host_table.hosts) > most_hosts:
                break
        self.host_table.spill_excess(now)
        return leases

    def offer_assets(self, requests: Sequence[Request], now: float) -> None:
        """Take in what pages that are being rendered have asked for. The answers collect in `assets`."""
        with self.host_table.changing(now):
            self.assets.offer(requests, now)

    def settle(self, report: LeaseReport, now: float) -> None:
        """Take in the end of a lease, which frees its host. The report of a lease that was taken back is ignored."""
        if active := self.active_leases.get(report.lease_id):
            with self.host_table.changing(now):
                self._reports.settle(active, report, now)
            self._issuers.give_up_on_closed_hosts(now)

    def finish_processing(self, report: ProcessingReport, now: float) -> None:
        """Take in the end of the processing of a page that `settle` was told was unprocessed."""
        if page := self.active_leases.in_processing.pop((report.lease_id, report.position), None):
            with self.host_table.changing(now):
                self._reports.end_processing(page, report.result, report.file_number, now)

    def lose_task(self, task: int, now: float, *, has_died: bool = False) -> None:
        """Queue again all that a task which has ended had not reported, not processed or not written."""
        self.assets.forget_task(task)
        with self.host_table.changing(now):
            self._reports.lose_task(task, now, has_died=has_died)

    def expire(self, now: float) -> None:
        """Take back the leases whose tasks have gone quiet."""
        with self.host_table.changing(now):
            for active in self.active_leases:
                if now > active.expires + REPORT_GRACE:
                    self._reports.take_back(active, now)
        self.host_table.frontier.unpark(PAGE_LIMIT_LANE)  # The deadline of a parked host's robots.txt may have passed.

    def receive(self, messages: Sequence[ShardMessage], now: float) -> None:
        """Take in messages from any shard, this one included."""
        to_admit = []
        with self.host_table.changing(now):
            for name, content in messages:
                match content:
                    case Request() if content.rules.scope is not ScopeRule.NONE:
                        to_admit.append(content)
                    case Request():
                        self.host_table.origin(name).push(content)
                    case FormSighting():
                        self.searches.take_form(content)
                    case IssuerRequest():
                        self._issuers.take_request(self.host_table.origin(name), content)
                    case IssuerAnswer():
                        self._issuers.take_answer(self.host_table.origin(name), content)
                    case RobotsAnswer() if (origin := self.host_table.origin(name)).state is State.AWAITING_ROBOTS:
                        self._setup.take_robots_answer(origin, content, now)
        self._issuers.give_up_on_closed_hosts(now)
        self.intake.offer(to_admit, now)

    def forget_messages(self, now: float) -> None:
        """Another shard has died, perhaps in the middle of a robots.txt redirect. So whoever awaits one asks again."""
        with self.host_table.changing(now):
            for origin in self.host_table.origins.values():
                if origin.state is State.AWAITING_ROBOTS:
                    self.host_table.robots_unanswered(origin)

    def take_messages(self) -> list[ShardMessage]:
        messages, self.host_table.outbox = self.host_table.outbox, []
        return messages

    def take_decisions(self) -> list[Decision]:
        decisions, self.host_table.decisions = self.host_table.decisions, []
        return decisions

    def update_page_quota(self, page_cap: int | None, now: float) -> PageQuota:
        """Take a new share of `limits.max_pages`, and say how much of it is used and how much more is needed."""
        used = self.pages_used
        if page_cap is not None:
            page_cap -= self.pages_to_load.take_overcount()
            self.page_cap = max(page_cap, used)
        need = Need.HOST_READY if self.hosts_ready(now) else Need.NONE if self.is_idle(now) else Need.URLS_WAITING
        return PageQuota(max(page_cap or 0, used), used, need=need)

    def usage(self, now: float) -> ShardUsage:
        """What the coordinator needs to know of this shard. It answers through `take_allowance`."""
        budgets, byte_quota, quota_gate = self.host_table.budgets, self._leases.byte_quota, self._leases.quota_gate
        ran_out_of_bandwidth, byte_quota.ran_out_of_bandwidth = byte_quota.ran_out_of_bandwidth, False
        backlog, on_topic = quota_gate.backlogs(now)
        return ShardUsage(
            cycle=budgets.cycle,
            spent_in_cycle=budgets.spent_in_cycle,
            spent=budgets.spent,
            backlog=backlog,
            on_topic=on_topic,
            on_topic_requests=quota_gate.on_topic_requests,
            domains_by_reputation=dict(budgets.domains_by_reputation),
            bytes=byte_quota.spent,
            bytes_reserved=byte_quota.reserved,
            wants_bandwidth=ran_out_of_bandwidth,
            pages_judged=self._content_checks.pages_judged,
            pages_with_new_content=self._content_checks.pages_with_new_content,
        )

    def take_allowance(self, allowance: ShardAllowance, now: float) -> None:
        table, byte_quota = self.host_table, self._leases.byte_quota
        self._leases.quota_gate.take_allowance(allowance)
        table.end_waits(now)
        byte_quota.rate, byte_quota.cap = allowance.bandwidth, allowance.byte_cap
        since, pages_then = self._rate_since = self._rate_since or (now, table.pages)
        if now - since >= _RATE_WINDOW and table.pages > pages_then:
            self._rate_since = now, table.pages
            # If a limit may end the crawl early, a slow host cannot delay its end, and only the crawl order matters.
            if not table.job.limits.may_cut_short:
                table.frontier.expect_end(table.work * (now - since) / (table.pages - pages_then), now)

    def watch_network(self, now: float) -> None:
        self._health.watch_network(now)

    def next_wakeup(self, now: float) -> float:
        """When `lease` may next have something to give, if nothing is offered or settled before."""
        self.hosts_ready(now)
        due = math.inf
        if self._may_lease:
            due = max(self.host_table.next_due(), self._leases.byte_quota.opens_at(now))
        return max(min(due, self._health.network.next_probe(now)), now)

    def hosts_ready(self, now: float) -> int:
        if self._has_background_kinds:
            if self._pages_left < 1:
                self._leases.quota_gate.unpark_all()  # A host that was parked for its pages may have other requests.
                return self.host_table.ready_for_background(now)
            self.host_table.frontier.unpark(PAGE_LIMIT_LANE)
        return self.host_table.ready(now)

    def is_idle(self, now: float) -> bool:
        """Whether the shard has nothing to do unless it is given more. It may still have origins that are set aside."""
        is_busy = self.host_table.work or self.active_leases or self.active_leases.in_processing
        return not (is_busy or self._health.network.suspicious(now))

    def outage(self, now: float) -> str | None:
        if self._health.network.down(now):
            return "network"
        return "resolver" if self._health.resolver.down(now) else None

    @property
    def has_background_work(self) -> bool:
        """Whether requests such as link checks are waiting or under way. They go on past `limits.max_pages`."""
        if not self._has_background_kinds:
            return False
        return bool(self.host_table.background_work) or any(active.is_background for active in self.active_leases)

    @property
    def pages_in_progress(self) -> int:
        """The pages that are on a lease or in processing."""
        return self.active_leases.pages + len(self.active_leases.in_processing)

    @property
    def pages_in_doubt(self) -> int:
        return self._reports.pages_in_doubt

    @property
    def pages_used(self) -> int:
        """What is used of `limits.max_pages`. In a recrawl that limit stands for the budget, and so counts requests."""
        used = self._reports.page_requests if self.host_table.is_recrawl else self.host_table.pages
        return used + self.active_leases.pages + self.pages_in_doubt + self.pages_to_load.at_most

    @property
    def _pages_left(self) -> float:
        return self.page_cap - self.pages_used - self.pages_to_load.reserved(self.page_cap)

    @property
    def _may_lease(self) -> bool:
        return not self.host_table.overrides.paused and (self._pages_left >= 1 or self._has_background_kinds)

    def _has_lease_for(self, taker: Taker, room: int, now: float) -> bool:
        """A page that is being rendered holds its place in the task and under the limit, so assets wait for neither."""
        if room > 0 and self._may_lease:
            return self.hosts_ready(now) > 0
        if not taker.awaits_assets or room <= -_MOST_AWAITED_LEASES or self.host_table.overrides.paused:
            return False
        return self.hosts_ready(now) > 0 and self.host_table.frontier.is_best_awaited()

    def _when_idle(self, host: Host, now: float) -> None:
        if not self._sessions.check_doubts(host, now):
            self._content_checks.when_idle(host, now)

    def _when_closed(self, origin: Origin, cause: str, now: float) -> None:
        self._setup.fail_robots_requests(origin, Result(Outcome.HTTP_ERROR, error=f"{origin.host.name} {cause}"), now)

    def _configured_cookie_names(self, origin: str) -> set[str]:
        headers = self._logins.headers_for(origin + "/") if self._logins else ()
        if self.admission.scope.is_seeds_host(origin):
            headers += self._headers_for_seeds
        return {name for header, value in headers if header == "Cookie" for name in cookie_names(value)}
