"""The settings of a crawl. `make reference` writes the table in docs/jobs.md from these models and their texts."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ByteSize, ConfigDict, Field, IPvAnyAddress, IPvAnyNetwork, model_validator

from raycrawl.config.fields import MAX_COLUMNS
from raycrawl.config.url_patterns import surely_matches
from raycrawl.config.values import (
    ORDERS,
    AnyCase,
    Column,
    Contact,
    CookieName,
    Count,
    FieldName,
    Headers,
    HeaderValue,
    HostOrOrigin,
    ImportPath,
    Keywords,
    Listed,
    MediaType,
    Nameserver,
    Number,
    Order,
    Patterns,
    PositiveCount,
    Proxy,
    QuietHours,
    Rate,
    RequestRate,
    Seconds,
    Size,
)
from raycrawl.version import __version__

_MAX_LATENCY_PAUSE = 30.0
_SCRAPY_ENDING = re.compile(r"""(.*)::(?:text|attr\(\s*["']?([^\s"')]+)["']?\s*\))\s*""", re.DOTALL)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Scope(Section):
    mode: Annotated[Literal["prefix", "host", "domain", "any"], AnyCase] = "host"
    """`prefix`, `host`, `domain` or `any`: see [Scope](#scope)"""
    include: Patterns = []
    """Regular expressions. A URL must match one, unless it is a seed."""
    exclude: Patterns = []
    """Regular expressions. A URL must match none."""
    suffixes: Annotated[list[str], Listed] = []
    """With `any`: only hosts with these endings, such as `[cl]`"""
    allow_unsafe: Patterns = []
    """Regular expressions. With a login, a URL that matches one is fetched even if it looks [unsafe](#unsafe-links)."""

    @model_validator(mode="after")
    def _suffixes_need_any(self) -> Self:
        if self.suffixes and self.mode != "any":
            raise ValueError("scope.suffixes works only with scope.mode: any")
        return self


class Limits(Section):
    max_pages: PositiveCount | None = None
    """Rows of `pages`. It is exact unless a node is cut off and writes late."""
    max_depth: Count | None = None
    """Links from a seed, which has depth 0. A redirect adds none."""
    max_time: Annotated[Seconds, Field(gt=0)] | None = None
    """Time spent crawling, start-up and pauses aside"""
    max_pages_per_host: PositiveCount | None = None
    """Rows of `pages` for one host"""
    max_bytes: Size | None = None
    """Bytes received: see [Stopping](orders.md#stopping)"""
    min_yield: Annotated[float, Field(gt=0, le=1), Number] | None = None
    """The least share of pages with new content, such as 0.1"""

    @property
    def may_cut_short(self) -> bool:
        return any((self.max_pages, self.max_time, self.max_bytes, self.min_yield))


class Focus(Section):
    keywords: Keywords = []
    """Words or phrases of a [topic](orders.md#focused)"""
    examples: Annotated[list[str], Field(max_length=1000), Listed] = []
    """URLs or files of pages on it"""


class PageRank(Section):
    start: str | None = None
    """An earlier crawl's folder, for the order `pagerank`"""


class Politeness(Section):
    delay: Seconds = 1.0
    """From the end of a response to the next request to that host. A longer Crawl-delay wins."""
    latency_factor: Annotated[float, Field(ge=0, allow_inf_nan=False), Number] = 2.0
    """Also wait this many times the last response's duration, up to 30 s"""
    address_delay: Seconds = 0.1
    """Between the starts of requests to one IP address"""
    max_wait: Seconds = 300.0
    """The longest Crawl-delay or Retry-After that a run waits for"""
    quiet_hours: QuietHours = {}
    """[Hours](politeness.md#quiet-hours) in which hosts are left alone"""

    def pause(self, delay: float, last_duration: float) -> float:
        """The rest that a host gets after a response that took `last_duration`."""
        return max(delay, min(self.latency_factor * last_duration, _MAX_LATENCY_PAUSE))


class Login(Section):
    """What one host gets, and no other."""

    headers: Headers = Field({}, repr=False)
    cookies: dict[CookieName, HeaderValue] = Field({}, repr=False)
    username: str | None = Field(None, repr=False)
    password: str | None = Field(None, repr=False)
    own: bool = False  # the user owns the host, so its robots.txt and nofollow are ignored

    @property
    def has_credentials(self) -> bool:
        return bool(self.headers or self.cookies or self.username is not None)

    @model_validator(mode="after")
    def _password_needs_a_username(self) -> Self:
        if self.password is not None and self.username is None:
            raise ValueError("a password needs a username")
        return self


class Fetching(Section):
    timeout: Annotated[Seconds, Field(ge=0.001, le=86400)] = 30.0
    """For a whole request"""
    max_bytes: Annotated[Size, Field(le=2**30)] = ByteSize(16 * 2**20)
    """Of a body, after decompression; at most 1 GiB"""
    retries: Annotated[Count, Field(le=100)] = 2
    """Further tries after a failure that may pass"""
    transport: Annotated[Literal["curl", "requests"], AnyCase] = "curl"
    """`curl`, or the slower `requests`"""
    ca_file: str | None = None
    """A PEM file of the only authorities to trust, in place of certifi's"""
    headers: Headers = {}
    """Request headers for every host. One that holds a [credential](#logins) goes only to the seeds' hosts."""
    hosts: dict[HostOrOrigin, Login] = {}
    """Logins for [named hosts](#logins), and which are [your own](politeness.md#your-own-site)"""
    proxy: Proxy | None = None
    """An `http://` proxy. See [what it gives up](politeness.md#proxies)."""
    content_types: Annotated[list[str], Listed] = ["text/html", "application/xhtml+xml"]
    """Types whose bodies are kept, with `*` as a wildcard. A URL of another type is a page with no body."""
    bandwidth: Rate | None = None
    """Bytes a second for the whole crawl, such as `5 MB/s` or `40 Mbit/s`"""


class Network(Section):
    allow: Annotated[list[IPvAnyNetwork], Listed] = []
    """Non-public ranges that may be crawled, such as `[10.0.0.0/8]`"""
    hosts: dict[str, Annotated[list[IPvAnyAddress], Field(min_length=1), Listed]] = {}
    """Fixed addresses by name or pattern, such as `{"*.test": 127.0.0.1}`"""
    nameservers: Annotated[list[Nameserver], Listed] = []
    """DNS servers, as `address` or `address:port`, in place of the system's"""
    patience: Seconds = 600.0
    """How long to wait when our own network or resolver is down"""


class Parameters(Section):
    drop: Annotated[list[str], Listed] = []
    """Names of [parameters](duplicates.md#parameters) to take out of links, with `*` as a wildcard"""
    keep: Annotated[list[str], Listed] = []
    """Names that are never dropped or learned. `asp.net` stands for its session ids in paths."""
    learn: bool = True
    """Whether to learn which parameters make no difference"""


class Traps(Section):
    enabled: bool = True
    """Whether to leave [traps](duplicates.md#traps)"""
    patience: PositiveCount = 100
    """Pages with no new content, after which a URL pattern goes last. Four times as many more are then tried."""
    allow: Patterns = []
    """Regular expressions. A URL that matches one is never taken for a trap."""

    def allows(self, url: str) -> bool:
        return not self.enabled or surely_matches(tuple(self.allow), url)


class Store(Section):
    body: bool = True
    """Whether to keep bodies. Titles, text and links are always kept."""
    flush_interval: Annotated[Seconds, Field(gt=0)] = 10.0
    """How often each task finishes a file"""
    urls_in_memory: PositiveCount = 500_000
    """Waiting URLs that a shard holds. The rest go to a file in its node's temporary folder."""
    hosts_in_memory: PositiveCount = 20_000
    """Hosts with waiting URLs that a shard holds, and as many without. The rest go to that file."""


class Recrawl(Section):
    policy: Annotated[Literal["optimal", "uniform", "proportional"], AnyCase] = "optimal"
    """Or `uniform` or `proportional`: see [Policies](recrawl.md#policies)"""
    goal: Annotated[Literal["freshness", "age"], AnyCase] = "freshness"
    """Or `age`"""
    importance: Annotated[Literal["equal", "pagerank"], AnyCase] = "equal"
    """Or `pagerank`"""
    discovery: Annotated[float, Field(ge=0, lt=1), Number] = 0.25
    """The share of a [recrawl's](recrawl.md#rounds) requests that new URLs may have"""
    rate: RequestRate = 1.0
    """Page requests of a continuous recrawl: `10/s`, `30/m`, `100/h` or `500/d`"""
    round_time: Annotated[Seconds, Field(ge=1)] = 3600.0
    """The length of each of its rounds"""


class Selection(Section):
    """A field of `extract`."""

    selector: Annotated[str, Field(max_length=2000)]
    attribute: str | None = None
    many: bool = False

    @model_validator(mode="before")
    @classmethod
    def _spelled_out(cls, given: Any) -> Any:
        if not isinstance(given, str | dict | Selection):
            raise ValueError("give a selector, in quotes if it begins with # or [")
        given = {"selector": given} if isinstance(given, str) else given
        if isinstance(given, dict) and (ending := _SCRAPY_ENDING.fullmatch(str(given.get("selector")))):
            return {"attribute": ending[2]} | given | {"selector": ending[1]}
        return given


class Plugins(Section):
    processor: ImportPath | None = None
    """A [function](extraction.md#plug-ins) that returns a page's fields, as `module:function`"""
    url_filter: ImportPath | None = None
    """One that says whether to fetch a URL"""
    parsers: dict[MediaType, ImportPath] = {}
    """One for each further content type. Bodies of those types are kept."""
    session: ImportPath | None = None
    """One that returns the `requests.Session` to fetch with"""
    path: Annotated[list[str], Listed] = []
    """Further folders in which to look for their modules"""
    timeout: Annotated[Seconds, Field(ge=0.01, le=3600)] = 20.0
    """For all the extraction from one page. The URL filter has this for one URL, but at most 8 s."""


class CashFlow(NamedTuple):
    """What a fetched page shares among its links."""

    factor: float = 1.0
    bonus: float = 0.0

    def passed_on(self, cash: float) -> float:
        return self.factor * cash + self.bonus


class Job(Section):
    seeds: Annotated[list[str], Listed] = []
    """URLs or bare domains"""
    seeds_file: str | None = None
    """A [seed list](#seed-lists)"""
    seeds_column: Column | None = None
    """The [column](#the-column-of-seeds) of that list that holds the seeds: its heading, or its number from 1"""
    out: str | None = None
    """The crawl's folder, or `s3://BUCKET/PATH`"""
    contact: Contact | None = None
    """A URL or address for the User-Agent, so that site owners can reach you"""
    scope: Scope = Scope()
    limits: Limits = Limits()
    order: Order = "blend"
    """See [Orders](orders.md#orders)"""
    focus: Focus = Focus()
    pagerank: PageRank = PageRank()
    check_links: bool = False
    """Whether to [check](link-checks.md) the links that leave the scope, and each image, script and stylesheet"""
    budgets: bool = True
    """Whether domains have [budgets](orders.md#budgets) when the scope is `any`"""
    sitemaps: bool | None = None
    """Whether to look for [sitemaps](sitemaps.md). By default it does, unless `limits.max_depth` is set."""
    parameters: Parameters = Parameters()
    traps: Traps = Traps()
    politeness: Politeness = Politeness()
    fetch: Fetching = Fetching()
    network: Network = Network()
    store: Store = Store()
    recrawl: Recrawl = Recrawl()
    extract: Annotated[dict[FieldName, Selection], Field(max_length=MAX_COLUMNS)] = {}
    """[Fields](extraction.md#selectors) by name, each a CSS selector"""
    main_text: bool = False
    """Whether to find each page's [main text](extraction.md#main-text)"""
    plugins: Plugins = Plugins()
    shards: Annotated[PositiveCount, Field(le=1024)] | None = None
    """Host-shard actors. The default goes [by the cluster's size](operations.md#sizing)."""

    @model_validator(mode="after")
    def _focused_needs_a_topic(self) -> Self:
        if self.order == "focused" and not (self.focus.keywords or self.focus.examples):
            raise ValueError("order: focused needs focus.keywords or focus.examples")
        return self

    @model_validator(mode="after")
    def _fields_differ(self) -> Self:
        if len({name.lower() for name in self.extract}) < len(self.extract):
            raise ValueError("extract: two names differ only in case, and SQL cannot tell such columns apart")
        return self

    @property
    def extracts(self) -> bool:
        """Whether a page needs more than the reading that every page gets."""
        return bool(self.extract or self.main_text or self.plugins.processor or self.plugins.parsers)

    @property
    def import_paths(self) -> dict[str, str]:
        """All the user's code, by job key."""
        paths = {f"plugins.{key}": getattr(self.plugins, key) for key in ("processor", "url_filter", "session")}
        paths |= {f"plugins.parsers.{content_type}": path for content_type, path in self.plugins.parsers.items()}
        paths["order"] = None if self.order in ORDERS else self.order
        return {key: path for key, path in paths.items() if path}

    @property
    def cash_flow(self) -> CashFlow:
        return CashFlow(0.85, 0.85 * 0.15) if self.order == "pagerank" else CashFlow()

    @property
    def has_budgets(self) -> bool:
        """In any other scope, every domain is one that the user named."""
        return self.budgets and self.scope.mode == "any"

    @property
    def looks_for_sitemaps(self) -> bool:
        """A sitemap puts a whole site at depth 1, which would undo a limit on depth."""
        return self.limits.max_depth is None if self.sitemaps is None else self.sitemaps

    @property
    def user_agent(self) -> str:
        return f"raycrawl/{__version__}" + (f" (+{self.contact})" if self.contact else "")
