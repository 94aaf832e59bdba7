"""What a shard knows of a host and of its origins, and the requests that wait on them.

The timers for politeness belong to the host. Addresses, robots.txt, failures and queues belong to each origin.
`HostTable` owns these objects, and they may be changed only inside `HostTable.changing`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from http.cookiejar import Cookie
from itertools import chain
from typing import NamedTuple

from raycrawl.config.job import Politeness
from raycrawl.config.quiet_hours import Hours
from raycrawl.records.fetches import TransportOptions
from raycrawl.records.kinds import Queue
from raycrawl.records.outcomes import Refusal
from raycrawl.records.rendering import Trial
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.link_groups import LinkGroup
from raycrawl.schedule.evidence.noise import NoiseTracker
from raycrawl.schedule.evidence.parameters import Dispute, ParameterEvidence, Rule
from raycrawl.schedule.evidence.streaks import SeenPage, WallState
from raycrawl.schedule.evidence.traps import TrapDetector
from raycrawl.schedule.hosts.states import State
from raycrawl.schedule.priority.domain_budgets import Domain
from raycrawl.schedule.priority.waiting_url import Credit, Rank
from raycrawl.schedule.queues.request_list import RequestList
from raycrawl.schedule.queues.url_queue import UrlQueue
from raycrawl.web.patterns import pattern_of
from raycrawl.web.robots import RobotsMatcher
from raycrawl.web.urls import fingerprint

FIRST, LAST = (-math.inf,), (math.inf,)
_HELD_BATCH = 100
_USUAL_OPTIONS = TransportOptions()


class GiveUp(NamedTuple):
    """Why an origin was set aside."""

    reason: str
    detail: str | None
    is_unreachable: bool = False  # It failed to answer. Otherwise it told us to go away, and its URLs may be fine.
    may_be_our_fault: bool = False  # Our own resolver or network was down, or may have been.


@dataclass(slots=True, eq=False)
class Origin:
    """One scheme, host name and port. Its timers for politeness are those of its `host`.

    A waiting request is in exactly one of the containers below, and `push` chooses that from the table of kinds.
    """

    name: str
    host: "Host"
    queue: UrlQueue  # These are the pages, in crawl order.
    background: RequestList  # These requests, such as link checks, go when no page does.

    robots_requests: list[Request] = field(default_factory=list)  # These serve another origin, or test our network.
    login_steps: list[Request] = field(default_factory=list)  # schedule/sessions/ makes and takes these.
    assets: list[Request] = field(default_factory=list)  # Pages that are being rendered wait for these.
    probes_and_trials: list[Request] = field(default_factory=list)  # These go before the pages.
    sitemaps: list[Request] = field(default_factory=list)
    retries: list[Request] = field(default_factory=list)  # These wait for a good answer, or for an empty queue.
    held: dict[str, RequestList] = field(default_factory=dict)  # Trap control holds these back, by URL pattern.
    abandoned: RequestList | None = None  # These requests ended with the origin, but a pardon would bring them back.

    # Only `HostTable` changes the fields of this group. `state` decides, and the others give its details.
    state: State = State.UNRESOLVED
    addresses: tuple[str, ...] = ()
    addresses_expire: float = -math.inf
    robots: RobotsMatcher | None = None
    robots_expire: float = -math.inf
    robots_deadline: float = -math.inf  # In AWAITING_ROBOTS, the answer counts as lost after this time.
    refusal: Refusal | None = None  # In REFUSED, all its URLs are skipped for this reason.
    give_up: GiveUp | None = None  # In SET_ASIDE, this is the cause.
    is_give_up_recorded: bool = False

    strikes: float = 0.0  # This measures its failures in a row: see failures/retries.py.
    not_before: float = -math.inf  # It rests until then after a failure.
    is_crawled: bool = False  # It has been given a page or a sitemap, and not only requests such as link checks.
    has_answered: bool = False
    transport_options: TransportOptions = _USUAL_OPTIONS
    wall: WallState = field(default_factory=WallState)
    refused_patterns: set[str] = field(default_factory=set)  # Trap control refused these, and `RefusedUrls` has them.
    failing_assets: set[str] = field(default_factory=set)  # Assets of these URL patterns are not retried.
    last_lease_had_pages: bool = False
    sitemaps_to_seek: list[Request] = field(default_factory=list)  # They are queued when it gives its first page.
    empty_sitemaps_in_a_row: int = 0
    prepaid: int = 0  # This many requests were charged to its domain budget, and have not been made yet.
    detours_in_vain: int = 0  # This many of its redirects in a row did not lead back: see leases/cookie_detours.py.
    redirected: tuple[tuple[Request, str], ...] = ()  # These revisits wait for a detour, each with where it was sent.
    asked_for_cookies: tuple[str, ...] = ()  # A probe has been sent for the values of these placeholders.
    is_preparing: bool = False  # Under `limits.max_pages`, it has been contacted and has not yet been asked for a page.

    @property
    def waiting(self) -> int:
        """The requests that this run still means to make. Held URLs and `robots_requests` are not among them."""
        return 0 if self.state is State.SET_ASIDE else self.queued

    @property
    def queued(self) -> int:
        """Like `waiting`, but also if the origin is set aside."""
        others = len(self.retries) + len(self.sitemaps) + len(self.probes_and_trials) + len(self.assets)
        return len(self.queue) + len(self.background) + len(self.login_steps) + others

    @property
    def is_awaited(self) -> bool:
        """Whether another origin, a browser or a login waits for one of its requests, which puts it first in line."""
        return bool(self.robots_requests or self.assets or self.login_steps)

    def lists(self) -> Iterator[RequestList]:
        """The containers other than `queue` that can be spilled."""
        yield self.background
        yield from self.held.values()
        if self.abandoned is not None:
            yield self.abandoned

    def spill_lists(self) -> None:
        for request_list in self.lists():
            request_list.spill()

    def due(self) -> float | None:
        """The earliest time of its next request, or None if it has none to make. The host may have to rest longer."""
        if self.robots_requests:
            return self.not_before
        if not self.waiting:
            return None
        return max(self.not_before, self.robots_deadline) if self.state is State.AWAITING_ROBOTS else self.not_before

    def rank(self) -> Rank:
        """The rank of its best request. If its queue is empty, its retries get their turn."""
        if self.is_awaited:
            return FIRST
        if not self.queue:
            self.release_retries()
        if self.queue:
            return self.queue.best_rank()
        others = self.sitemaps or self.probes_and_trials
        return self.queue.rank_of(others[0]) if others else LAST

    def address(self, now: float) -> str | None:
        """The address to connect to, or None if its name must be looked up first."""
        return self.addresses[0] if now < self.addresses_expire else None

    def steps_to_a_page(self, now: float) -> int:
        """How many leases it needs before one with a page: one for a lookup, and one for robots.txt."""
        return [now >= self.addresses_expire, now >= self.robots_expire].count(True)

    def may_be_under_www(self) -> bool:
        """Whether a seed with no scheme named it, so that `www.` may be put in front if it has no address."""
        is_new = not (self.has_answered or self.addresses or self.host.name.startswith("www."))
        return is_new and bool(self.queue) and "bare" in self.queue.peek().details

    def push(self, request: Request) -> None:
        """Queue a request behind its equals."""
        queue = request.rules.queue
        self.is_crawled = self.is_crawled or queue is Queue.PAGES or queue is Queue.SITEMAPS
        if queue is Queue.PAGES:
            self.queue.push(request)
        elif queue is Queue.BACKGROUND:
            self.background.append(request)
        elif queue is Queue.SITEMAPS and request.hops:  # The children of an index are read before its siblings.
            self.sitemaps.insert(0, request)
        else:
            self._plain_list(queue).append(request)

    def push_links(self, links: LinkGroup, *, rank_alike: bool) -> None:
        """Queue links that are new to the crawl. `rank_alike` says that the order gives them all one rank."""
        self.is_crawled = True
        self.queue.push_alike(links.first_waiting(), links.urls, rank_alike=rank_alike)

    def push_front(self, request: Request) -> None:
        """Queue a request ahead of its equals. Background requests have no order to keep."""
        queue = request.rules.queue
        if queue is Queue.PAGES:
            self.queue.push_front(request)
        elif queue is Queue.BACKGROUND:
            self.background.append(request)
        else:
            self._plain_list(queue).insert(0, request)

    def push_retry(self, request: Request) -> None:
        """Queue a request that has failed. It goes first once the origin has answered well, or has nothing else."""
        if request.rules.queue is Queue.BACKGROUND:
            self.background.append(request)
        else:
            self.retries.append(request)

    def release_retries(self) -> None:
        while self.retries:
            self.push_front(self.retries.pop())

    def record_paths(self, requests: Sequence[Request]) -> bool:
        """Record further paths to pages that were admitted before. Returns whether the origin's rank may have changed.

        A link from a seed or an entry of a sitemap frees a URL that trap control holds.
        """
        if self.held:
            self._free_held(request for request in requests if request.depth <= 1)
        has_changed = False
        for request in requests:
            path = Credit(depth=request.depth, via=request.via, hops=request.hops)
            has_changed |= self.queue.credit({fingerprint(request.url)}, path)
        return has_changed

    def hold(self, pattern: str, request: Request) -> None:
        """Hold a page back as a suspected trap. It is not work until it is released or put on trial."""
        if pattern not in self.held:
            self.held[pattern] = RequestList(f"held {self.name}{pattern}", self.queue.spill_store)
        (held := self.held[pattern]).append(request)
        # One lease can move a whole queue here, so what came from disk goes back to it as it comes.
        if self.queue.spilled and held.in_memory >= _HELD_BATCH:
            held.spill()

    def release_held(self, patterns: Iterable[str]) -> None:
        """Queue the held URLs of these patterns. About as many stay on disk as were there."""
        for pattern in patterns:
            held = self.held.pop(pattern)
            keep = self.queue.in_memory + held.in_memory + 1
            for batch in held.take_all():
                for request in batch:
                    self.queue.push(request)
                self.queue.spill(keep)

    def drain(self) -> Iterator[Request]:
        """Remove all its pages and sitemaps, wherever they wait. Read the whole result: see `UrlQueue.drain`."""
        self.release_retries()
        self.release_held(list(self.held))
        trials = [request for request in self.probes_and_trials if request.rules.is_page]
        drained = chain(self.queue.drain(), self.sitemaps, self.wall.blocked, trials)
        self.sitemaps, self.wall.blocked = [], []
        self.probes_and_trials = [request for request in self.probes_and_trials if not request.rules.is_page]
        return drained

    def _free_held(self, requests: Iterable[Request]) -> None:
        by_pattern: defaultdict[str, dict[str, Request]] = defaultdict(dict)
        for request in requests:
            by_pattern[pattern_of(request.url)].setdefault(request.key, request)
        for pattern, by_key in by_pattern.items():
            if held := self.held.get(pattern):
                for key in filter(held.remove(by_key).__contains__, by_key):
                    self.queue.push(by_key[key])
                if not held:
                    del self.held[pattern]

    def _plain_list(self, queue: Queue) -> list[Request]:
        lists = {Queue.ROBOTS: self.robots_requests, Queue.ASSETS: self.assets, Queue.PROBES: self.probes_and_trials}
        return self.login_steps if queue is Queue.LOGINS else lists.get(queue, self.sitemaps)


@dataclass(slots=True, eq=False)
class Host:
    """One host name. Its origins share its timers, so that HTTP and HTTPS together keep one delay."""

    name: str
    origins: list[Origin] = field(default_factory=list)
    domain: Domain | None = None  # This is set if the job has domain budgets.

    crawl_delay: float = 0.0
    former_delay: float = 0.0  # An earlier shard kept this delay. It holds until robots.txt has been read again.
    own_delay: float | None = None  # The operator set this in place of `politeness.delay`.
    last_end: float = -math.inf  # Its last response ended at this time.
    last_duration: float = 0.0
    last_size: int = 0
    not_before: float = -math.inf  # It has asked not to be contacted until then.
    quiet_hours: Hours | None = None
    quiet_until: float = -math.inf
    last_lease_on_topic: bool = False

    errors: int = 0
    last_error: str | None = None
    cookies: tuple[Cookie, ...] = ()  # These are for this host alone. `CookieJars` has those of its domain.

    traps: TrapDetector | None = None
    noise: NoiseTracker = field(default_factory=NoiseTracker)
    parameter_evidence: ParameterEvidence | None = None
    proposed_rules: set[Rule] = field(default_factory=set)  # These parameter rules wait for a measurement of noise.
    measured_parameters: set[str] = field(default_factory=set)
    disputes: dict[str, Dispute] = field(default_factory=dict)  # Each is kept under the URL whose probe settles it.
    stored_page: SeenPage | None = None  # An earlier run fetched this page, so a wall can be told from it.
    trials: dict[str, Trial] = field(default_factory=dict)  # These are the trials of rendering, by URL pattern.
    wants_browser: bool = False  # One of its pages has gone on to the stage of rendering.

    # Only `HostTable` and its `Frontier` change the fields of this group.
    leased: bool = False
    block: Refusal | None = None  # The operator has blocked the host.
    pages: int = 0
    in_processing: int = 0  # This many of its pages have been fetched, and are still being processed by a task.
    ticket: int = 0  # Of its entries in the frontier, only the one with this number is current.
    returns_at: float = -math.inf  # If it is spilled while it waits for its address, it stays on disk until then.
    work: int = 0  # This run means to make this many more requests to it.
    background_work: int = 0  # This many of those are background requests.
    requests_kept: int = 0  # It has this many requests in all, with those that are held or set aside.

    def recount(self) -> None:
        work = background = kept = 0
        for origin in self.origins:
            queued = origin.queued
            work += len(origin.robots_requests)
            if origin.state is not State.SET_ASIDE:
                work += queued
                background += len(origin.background)
            kept += queued
            if origin.held or origin.abandoned:
                kept += sum(map(len, origin.lists())) - len(origin.background)
        self.work, self.background_work, self.requests_kept = work, background, kept

    def note_error(self, error: str | None) -> None:
        self.errors, self.last_error = self.errors + 1, error

    def delay(self, politeness: Politeness) -> float:
        usual = politeness.delay if self.own_delay is None else self.own_delay
        return max(usual, self.crawl_delay, self.former_delay)

    def pace(self, politeness: Politeness) -> float:
        """The likely time from the start of one request to the start of the next."""
        pause = politeness.pause(self.delay(politeness), self.last_duration)
        return max(pause + self.last_duration, politeness.address_delay)

    def rested_at(self, politeness: Politeness) -> float:
        """The earliest time at which politeness allows its next request."""
        pause = politeness.pause(self.delay(politeness), self.last_duration)
        return max(self.last_end + pause, self.not_before, self.quiet_until)

    def due(self, politeness: Politeness) -> float | None:
        """The earliest time of its next request, or None if it has none to make."""
        times = [due for origin in self.origins if (due := origin.due()) is not None]
        return max(min(times), self.rested_at(politeness)) if times else None

    def best_origin(self, by: float) -> Origin:
        """The origin with the best rank among those that are due by then. There must be one."""
        if len(self.origins) == 1:
            return self.origins[0]
        due = [origin for origin in self.origins if (at := origin.due()) is not None and at <= by]
        return min(due, key=Origin.rank)
