"""What a shard knows of a host. Timers belong to the host; robots.txt, addresses and failures to its origins."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.cookiejar import Cookie

from raycrawl.config.job import Politeness
from raycrawl.config.quiet_hours import Hours
from raycrawl.records.fetches import TransportOptions
from raycrawl.records.kinds import Queue
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import Refusal
from raycrawl.schedule.evidence.noise import NoiseTracker
from raycrawl.schedule.evidence.parameters import Dispute, ParameterEvidence, Rule
from raycrawl.schedule.evidence.streaks import SeenPage, WallState
from raycrawl.schedule.evidence.traps import TrapDetector
from raycrawl.schedule.priority.domain_budgets import Domain
from raycrawl.schedule.priority.order import Rank
from raycrawl.schedule.queues.url_queue import UrlQueue
from raycrawl.web.patterns import pattern_of
from raycrawl.web.robots import RobotsMatcher

_USUAL_DIALECT = TransportOptions()


@dataclass(slots=True, eq=False)
class Origin:
    name: str
    host: "Host"
    queue: UrlQueue
    retries: list[Request] = field(
        default_factory=list
    )  # held back until the origin answers well, or has no other work
    errands: list[Request] = field(default_factory=list)  # robots.txt requests made for another origin, or as a probe
    sitemaps: list[Request] = field(default_factory=list)
    held: dict[str, dict[str, Request]] = field(default_factory=dict)  # by trap control: by pattern, then URL
    refused_patterns: set[str] = field(default_factory=set)  # their URLs are on the shard's disk
    checks: list[Request] = field(default_factory=list)  # probes, and held URLs on trial; they go before the queue
    wall: WallState = field(default_factory=WallState)
    addresses: tuple[str, ...] = ()
    addresses_expire: float = -math.inf
    robots: RobotsMatcher | None = None
    robots_expire: float = -math.inf
    robots_awaited_until: float | None = None  # while its robots.txt request is following redirects
    strikes: float = 0.0
    not_before: float = -math.inf
    has_answered: bool = False
    transport_options: TransportOptions = _USUAL_DIALECT
    gave_pages: bool = False  # on its last lease, not a sitemap
    unsought: list[Request] = field(default_factory=list)  # the sitemaps that its first page will set off
    empty_sitemaps: int = 0  # in a row
    prepaid: int = 0  # requests that have been charged to its domain, and not yet made
    is_preparing: bool = False  # contacted, and yet to give a page; it is noted only under limits.max_pages
    set_aside: bool = False
    refusal: Refusal | None = None  # applies to all of its URLs

    @property
    def waiting(self) -> int:
        """URLs that this run still means to try."""
        return 0 if self.set_aside else len(self.queue) + len(self.retries) + len(self.sitemaps) + len(self.checks)

    def due(self) -> float | None:
        if self.errands:
            return self.not_before
        if not self.waiting:
            return None
        return max(self.not_before, self.robots_awaited_until or -math.inf)

    def rank(self) -> Rank:
        if self.errands:
            return (-math.inf,)
        if not self.queue:
            self.release_retries()
        return self.queue.best_rank() if self.queue else self.queue.rank_of((self.sitemaps or self.checks)[0])

    def push(self, request: Request) -> None:
        if request.kind == "sitemap":  # an index's children come before its siblings
            self.sitemaps.insert(0 if request.hops else len(self.sitemaps), request)
        else:
            self.queue.push(request)

    def sight(self, request: Request) -> bool:
        """Note one more way to a URL. False if it is not waiting here."""
        if self.held and request.depth <= 1 and request.url in (held := self.held.get(pattern_of(request.url), {})):
            del held[request.url]
            self.queue.push(request)
        return self.queue.sight(request.url, request.depth, request.via, request.hops)

    def put_back(self, request: Request) -> None:
        if request.kind == "sitemap":
            self.sitemaps.insert(0, request)
        elif request.rules.queue is Queue.PROBES:
            self.checks.insert(0, request)
        else:
            self.queue.push_front(request)

    def release_held(self, patterns: Iterable[str]) -> None:
        for pattern in patterns:
            for request in self.held.pop(pattern).values():
                self.queue.push(request)

    def release_retries(self) -> None:
        while self.retries:
            self.put_back(self.retries.pop())

    def drain(self) -> list[Request]:
        self.release_retries()
        self.release_held(list(self.held))
        others = self.sitemaps + self.wall.blocked + [request for request in self.checks if request.kind == "page"]
        self.sitemaps, self.wall.blocked = [], []
        self.checks = [request for request in self.checks if request.rules.queue is Queue.PROBES]
        return self.queue.drain() + others

    def may_be_under_www(self) -> bool:
        """Whether a bare seed named it, so that `www.` may be put in front if it has no address."""
        is_new = not (self.has_answered or self.addresses or self.host.name.startswith("www."))
        return is_new and bool(self.queue) and self.queue.peek().bare

    def steps_to_a_page(self, now: float) -> int:
        return (now >= self.addresses_expire) + (now >= self.robots_expire)


@dataclass(slots=True, eq=False)
class Host:
    name: str
    origins: list[Origin] = field(default_factory=list)
    domain: Domain | None = None  # if there are budgets
    crawl_delay: float = 0.0
    former_delay: float = 0.0  # a predecessor's, which holds until robots.txt has been read again
    last_end: float = -math.inf
    last_duration: float = 0.0
    not_before: float = -math.inf
    quiet_hours: Hours | None = None
    quiet_until: float = -math.inf
    is_on_topic: bool = False  # its last lease was
    last_size: int = 0
    pages: int = 0
    errors: int = 0
    last_error: str | None = None
    own_delay: float | None = None  # the operator's, in place of politeness.delay
    block: Refusal | None = None
    cookies: tuple[Cookie, ...] = ()
    traps: TrapDetector | None = None
    noise: NoiseTracker = field(default_factory=NoiseTracker)
    study: ParameterEvidence | None = None
    proposed_rules: set[Rule] = field(default_factory=set)  # they wait for a measurement of noise
    measured_parameters: set[str] = field(default_factory=set)
    disputes: dict[str, Dispute] = field(default_factory=dict)  # by the URL that is probed to settle each
    stored_page: SeenPage | None = None  # from an earlier run, to tell a wall by
    leased: bool = False
    ticket: int = 0  # only the frontier entry that bears this number counts
    work: int = 0  # URLs and errands, as last counted

    def count_work(self) -> int:
        return sum([origin.waiting + len(origin.errands) for origin in self.origins])

    def note_error(self, error: str | None) -> None:
        self.errors, self.last_error = self.errors + 1, error

    def delay(self, politeness: Politeness) -> float:
        usual = politeness.delay if self.own_delay is None else self.own_delay
        return max(usual, self.crawl_delay, self.former_delay)

    def pace(self, politeness: Politeness) -> float:
        """Seconds that a page is likely to take, from start to start."""
        pause = politeness.pause(self.delay(politeness), self.last_duration)
        return max(pause + self.last_duration, politeness.address_delay)

    def rested_at(self, politeness: Politeness) -> float:
        pause = politeness.pause(self.delay(politeness), self.last_duration)
        return max(self.last_end + pause, self.not_before, self.quiet_until)

    def due(self, politeness: Politeness) -> float | None:
        times = [due for origin in self.origins if (due := origin.due()) is not None]
        return max(min(times), self.rested_at(politeness)) if times else None

    def best_origin(self, by: float) -> Origin:
        due = [origin for origin in self.origins if (at := origin.due()) is not None and at <= by]
        return min(due, key=Origin.rank)
