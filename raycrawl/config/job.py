"""The settings of a crawl, which together are called its job.

Each field of `Job` and of its sections is a job key, such as `limits.max_pages`. The string below a field is that key's
entry in the manual: `make reference` copies it into the table in docs/jobs.md, so its links are relative to that page.
To add a key, add a field with a default and such a string, and run `make reference`.
"""

from typing import Annotated, Literal, Self

from pydantic import ByteSize, Field, IPvAnyAddress, IPvAnyNetwork, field_validator, model_validator

from raycrawl.config.fields import MAX_COLUMNS
from raycrawl.config.forms import Forms, LoginForm
from raycrawl.config.section import Section
from raycrawl.config.seeds import Seed
from raycrawl.config.selections import FollowRule, Items, Selection, require_distinct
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
from raycrawl.records.kinds import KINDS, Kind, background_kinds
from raycrawl.version import __version__

_MAX_LATENCY_PAUSE = 30.0


class Scope(Section):
    """Which URLs belong to the crawl."""

    mode: Annotated[Literal["prefix", "host", "domain", "any", "list"], AnyCase] = "host"
    """Which URLs the seeds bring into [scope](#scope): their `prefix`, `host` or `domain`, or `any` URL. With `list`,
    only the seeds and their redirects are fetched."""
    include: Patterns = []
    """Regular expressions. If any are given, a URL must match one of them, unless it is a seed."""
    exclude: Patterns = []
    """Regular expressions. A URL that matches one of them is not fetched."""
    suffixes: Annotated[list[str], Listed] = []
    """With `scope.mode: any`, only hosts whose names have these endings are crawled, such as `[cl]`."""
    allow_unsafe: Patterns = []
    """Regular expressions. With a login, a URL that matches one is fetched even if it looks [unsafe](#unsafe-links)."""

    @property
    def grows_with_seeds(self) -> bool:
        """Whether each seed brings other URLs into scope, which a shard then has to remember."""
        return self.mode not in ("any", "list")

    @model_validator(mode="after")
    def _suffixes_need_any(self) -> Self:
        if self.suffixes and self.mode != "any":
            raise ValueError("scope.suffixes works only with scope.mode: any")
        return self


class Limits(Section):
    """When the crawl stops, and how far it goes. A limit that is None does not apply."""

    max_pages: PositiveCount | None = None
    """The crawl stops at exactly this many pages. It can store a few more if a node loses its connection and later
    comes back."""
    max_depth: Count | None = None
    """The most links that are followed from a seed, which has depth 0. A redirect does not add to the depth."""
    max_time: Annotated[Seconds, Field(gt=0)] | None = None
    """The crawl stops after this much time. Starting up and pauses do not count."""
    max_pages_per_host: PositiveCount | None = None
    """The most pages that are stored for one host."""
    max_bytes: Size | None = None
    """The crawl [stops](orders.md#stopping) when it has received this many bytes, over all its runs."""
    min_yield: Annotated[float, Field(gt=0, le=1), Number] | None = None
    """The crawl stops when less than this share of its latest pages had new content, such as 0.1."""

    @property
    def may_cut_short(self) -> bool:
        """Whether a limit can end the crawl while URLs are still waiting."""
        return any((self.max_pages, self.max_time, self.max_bytes, self.min_yield))


class Focus(Section):
    """The topic of a focused crawl."""

    keywords: Keywords = []
    """Words or phrases that describe the [topic](orders.md#focused) for the order `focused`."""
    examples: Annotated[list[str], Field(max_length=1000), Listed] = []
    """URLs or files of pages on the topic, from which keywords are learned."""


class PageRank(Section):
    """Settings of the order `pagerank`."""

    start: str | None = None
    """The folder of an earlier crawl, whose PageRank the order `pagerank` starts from."""


class Politeness(Section):
    """How much time each host and each IP address gets between requests."""

    delay: Seconds = 1.0
    """The least time from the end of a response to the next request to that host. If robots.txt has a longer
    Crawl-delay, that is used."""
    latency_factor: Annotated[float, Field(ge=0, allow_inf_nan=False), Number] = 2.0
    """A host is also left alone for at least this many times the duration of its last response, up to 30 s."""
    address_delay: Seconds = 0.1
    """The least time between the starts of two requests to one IP address."""
    max_wait: Seconds = 300.0
    """The longest Crawl-delay or Retry-After that a run waits for. A host that asks for more is not crawled in that
    run."""
    quiet_hours: QuietHours = {}
    """The [hours](politeness.md#quiet-hours) of the day in which hosts get no requests."""

    def pause(self, delay: float, last_duration: float) -> float:
        """The seconds to wait after a response that took `last_duration`, for a host whose delay is `delay`."""
        return max(delay, min(self.latency_factor * last_duration, _MAX_LATENCY_PAUSE))


class Login(Section):
    """One entry of `fetch.hosts`. Its credentials are sent to that host and to no other."""

    headers: Headers = Field({}, repr=False)
    cookies: dict[CookieName, HeaderValue] = Field({}, repr=False)
    username: str | None = Field(None, repr=False)
    password: str | None = Field(None, repr=False)
    form: LoginForm | None = Field(None, repr=False)
    own: bool = False  # The user owns the host, so its robots.txt and nofollow are ignored.

    @property
    def has_credentials(self) -> bool:
        return bool(self.headers or self.cookies or self.username is not None or self.form)

    @model_validator(mode="after")
    def _password_needs_a_username(self) -> Self:
        if self.password is not None and self.username is None:
            raise ValueError("a password needs a username")
        return self


class FetchSettings(Section):
    """How requests are made, and how much of each response is downloaded."""

    timeout: Annotated[Seconds, Field(ge=0.001, le=86400)] = 30.0
    """The time limit for a whole request, including the download of its body."""
    max_bytes: Annotated[Size, Field(le=2**30)] = ByteSize(16 * 2**20)
    """The size limit for a body, after decompression. It can be at most 1 GiB."""
    retries: Annotated[Count, Field(le=100)] = 2
    """How many more times a request is tried after a failure that may be temporary."""
    transport: Annotated[Literal["curl", "requests"], AnyCase] = "curl"
    """The HTTP library to use: `curl`, or the slower `requests`."""
    ca_file: str | None = None
    """A PEM file of the only certificate authorities to trust. By default those of the certifi package are trusted."""
    headers: Headers = {}
    """Request headers for every host. A header that holds a [credential](#logins) goes only to the hosts of the
    seeds."""
    hosts: dict[HostOrOrigin, Login] = {}
    """Settings for single hosts: a [login](#logins) or a [login form](logins.md), and whether the host is [your
    own](politeness.md#your-own-site)."""
    proxy: Proxy | None = None
    """The URL of an `http://` proxy. Some [protections](politeness.md#proxies) do not work through a proxy."""
    content_types: Annotated[list[str], Listed] | None = None
    """The content types whose bodies are kept, with `*` as a wildcard. A URL of another type is stored as a page with
    no body. The default is `[text/html, application/xhtml+xml]`. With `markdown` it also has PDF, plain text and
    Markdown, and with `scope.mode: list` it is every type."""
    bandwidth: Rate | None = None
    """The most bytes a second for the whole crawl, such as `5 MB/s` or `40 Mbit/s`."""


class Render(Section):
    """Which pages are given to a browser, and what it does with them."""

    mode: Annotated[Literal["auto", "always", "never"], AnyCase] | None = None
    """Which pages are [rendered](rendering.md): those that need it (`auto`), all (`always`) or none (`never`). The
    default is `auto`, but `never` with `scope.mode: any` or `list`."""
    wait_for: Annotated[str, Field(min_length=1, max_length=2000)] | None = None
    """A CSS selector. A page is not read until an element matches it, or its time is up."""
    scroll: Annotated[Count, Field(le=1000)] = 0
    """The most times that a page is scrolled to its end, to load more of an endless list."""
    timeout: Annotated[Seconds, Field(ge=0.1, le=3600)] = 30.0
    """The time limit for rendering one page. The time for which it waits for its requests does not count."""
    browser: str | None = None
    """The name or path of Chromium or Chrome. By default one is looked for on the PATH."""
    sandbox: bool = True
    """Whether the browser must run in its [sandbox](rendering.md#the-browser). Without it, a page that breaks the
    browser can take over the machine."""


class Network(Section):
    """How host names are resolved, and which addresses may be connected to."""

    allow: Annotated[list[IPvAnyNetwork], Listed] = []
    """The ranges of non-public IP addresses that may be crawled, such as `[10.0.0.0/8]`."""
    hosts: dict[str, Annotated[list[IPvAnyAddress], Field(min_length=1), Listed]] = {}
    """Fixed IP addresses for host names or patterns, which are used in place of DNS, such as `{"*.test":
    127.0.0.1}`."""
    nameservers: Annotated[list[Nameserver], Listed] = []
    """The DNS servers to use in place of the system's, each as `address` or `address:port`."""
    patience: Seconds = 600.0
    """How long the crawl waits when its own network or DNS resolver is down."""


class Parameters(Section):
    """Which URL parameters are dropped or ignored."""

    drop: Annotated[list[str], Listed] = []
    """The names of further URL [parameters](duplicates.md#parameters) to take out of links, with `*` as a wildcard."""
    keep: Annotated[list[str], Listed] = []
    """The names of parameters that are never dropped or ignored. The name `asp.net` stands for ASP.NET's session ids in
    paths."""
    learn: bool = True
    """Whether to learn which parameters make no difference, and skip URLs that differ only in those."""


class Traps(Section):
    """When an endless part of a site is given up."""

    enabled: bool = True
    """Whether to detect [traps](duplicates.md#traps) and skip their URLs."""
    patience: PositiveCount = 100
    """After this many pages with no new content, the URLs of a pattern go last. Four times as many are then tried
    before the rest are skipped."""
    allow: Patterns = []
    """Regular expressions. A URL that matches one of them is never taken for a trap."""

    def allows(self, url: str) -> bool:
        """Whether the URL is exempt from trap control."""
        return not self.enabled or surely_matches(tuple(self.allow), url)


class Store(Section):
    """What is written to the output, and how much a shard keeps in memory."""

    body: bool = True
    """Whether to store the bodies of pages. Titles, text and links are always stored."""
    flush_interval: Annotated[Seconds, Field(gt=0)] = 10.0
    """How often each fetch task writes its rows to a finished file."""
    max_outage: Seconds = 900.0
    """How long a crawl [waits for S3](operations.md#when-s3-fails) to work again, or for new keys, before it stops."""
    urls_in_memory: PositiveCount = 500_000
    """The most waiting URLs that a shard holds in memory. It spills the rest to a file in its node's temporary
    folder."""
    hosts_in_memory: PositiveCount = 20_000
    """The most hosts with waiting URLs that a shard holds in memory. It holds as many without, and as many entries
    in each of its tables of domains, sites and seeds. It spills the rest to its temporary file."""


class Recrawl(Section):
    """How a recrawl chooses its pages and paces its requests."""

    policy: Annotated[Literal["optimal", "uniform", "proportional"], AnyCase] = "optimal"
    """The [policy](recrawl.md#policies) that chooses the pages to visit again: `optimal`, `uniform` or
    `proportional`."""
    goal: Annotated[Literal["blend", "freshness", "age"], AnyCase] = "blend"
    """What the policy `optimal` [aims for](recrawl.md#goals): the greatest `freshness`, the least `age`, or a `blend`
    of the two."""
    importance: Annotated[Literal["equal", "pagerank"], AnyCase] = "equal"
    """How pages are weighted in a recrawl: `equal`, or by their `pagerank`."""
    discovery: Annotated[float, Field(ge=0, lt=1), Number] = 0.25
    """The share of a [recrawl's](recrawl.md#rounds) requests that may go to new URLs."""
    rate: RequestRate = 1.0
    """The rate of page requests in a continuous recrawl, such as `10/s`, `30/m`, `100/h` or `500/d`."""
    round_time: Annotated[Seconds, Field(ge=1)] = 3600.0
    """The length of each round of a continuous recrawl."""


class Plugins(Section):
    """The user's own code, named by import paths. config/plugins.py loads it."""

    processor: ImportPath | None = None
    """A [function](extraction.md#plug-ins) that returns the fields of a page. Each plug-in is written as
    `module:function`."""
    url_filter: ImportPath | None = None
    """A function that says whether to fetch a URL."""
    parsers: dict[MediaType, ImportPath] = {}
    """A function for each further content type that is to be parsed. Bodies of those types are kept."""
    session: ImportPath | None = None
    """A function that returns the `requests.Session` to fetch with."""
    path: Annotated[list[str], Listed] = []
    """Further folders in which to look for the modules of plug-ins."""
    timeout: Annotated[Seconds, Field(ge=0.01, le=3600)] = 20.0
    """The time limit for all extraction from one page. The URL filter has the same limit for one URL, but at most 8
    s."""


class Job(Section):
    """All the settings of a crawl. Make one from a user's input with `make_job`, which explains any mistake."""

    seeds: Annotated[list[Seed], Listed] = []
    """The URLs or bare domains at which the crawl starts. In a job file, a seed can be a [request with a
    body](#seeds-with-a-body)."""
    seeds_file: str | None = None
    """A file with a [list of seeds](#seed-lists)."""
    seeds_column: Column | None = None
    """The [column](#the-column-of-seeds) of the seed file that holds the seeds: its heading, or its number from 1."""
    out: str | None = None
    """The folder that the crawl is written to, or `s3://BUCKET/PATH`."""
    contact: Contact | None = None
    """A URL or email address that is sent in the User-Agent header, so that site owners can reach you."""
    scope: Scope = Scope()
    limits: Limits = Limits()
    order: Order = "blend"
    """The [crawl order](orders.md#orders), which decides which waiting URL is fetched next."""
    frontier_probes: bool = True
    """Whether up to one page in 25 is [drawn at random](coverage.md#frontier-probes) from those waiting, for the sake
    of the forecasts."""
    focus: Focus = Focus()
    pagerank: PageRank = PageRank()
    check_links: bool = False
    """Whether to [check](link-checks.md) the links that leave the scope, and each image, script and stylesheet."""
    budgets: bool = True
    """Whether each domain has a [budget](orders.md#budgets) of requests. This applies only with `scope.mode: any`."""
    sitemaps: bool | None = None
    """Whether to look for [sitemaps](sitemaps.md). It is the default, unless a depth or `follow` limits the links."""
    parameters: Parameters = Parameters()
    traps: Traps = Traps()
    politeness: Politeness = Politeness()
    fetch: FetchSettings = FetchSettings()
    render: Render = Render()
    network: Network = Network()
    store: Store = Store()
    recrawl: Recrawl = Recrawl()
    extract: Annotated[dict[FieldName, Selection], Field(max_length=MAX_COLUMNS)] = {}
    """The [fields](extraction.md#selectors) to extract from each page, as a CSS selector for each name. A field can
    also have a [type](extraction.md#types), or come from JSON."""
    items: Items = {}
    """The [items](extraction.md#items) to extract, such as products. Each name becomes a view with a row for each."""
    follow: Annotated[list[FollowRule], Field(max_length=100), Listed] = []
    """[Rules](extraction.md#following) that take the next requests from JSON, or limit which links are followed."""
    forms: Forms = Forms()
    main_text: bool = False
    """Whether to find the [main content](corpus.md#the-main-content) of each page, and store it as plain text."""
    markdown: bool = False
    """Whether to store the main content of each page as [Markdown](corpus.md#the-markdown)."""
    content: Annotated[str, Field(min_length=1, max_length=2000)] | None = None
    """A CSS selector for the part of each page from which `markdown` and `main_text` are made."""
    plugins: Plugins = Plugins()
    shards: Annotated[PositiveCount, Field(le=1024)] | None = None
    """The number of shards, which are the actors that own the hosts. The default depends on the [size of the
    cluster](operations.md#sizing)."""

    @model_validator(mode="after")
    def _focused_needs_a_topic(self) -> Self:
        if self.order == "focused" and not (self.focus.keywords or self.focus.examples):
            raise ValueError("order: focused needs focus.keywords or focus.examples")
        return self

    @model_validator(mode="after")
    def _a_list_finds_no_urls(self) -> Self:
        finders = {"follow": self.follow, "forms.submit": self.forms.submit, "sitemaps": self.sitemaps}
        if self.is_list and (key := next(filter(finders.get, finders), None)):
            raise ValueError(f"scope.mode: list fetches only the seeds, so it does not work with {key}")
        return self

    @field_validator("extract")
    @classmethod
    def _fields_differ(cls, fields: dict[str, Selection]) -> dict[str, Selection]:
        require_distinct(fields)
        return fields

    @property
    def extracts(self) -> bool:
        """Whether pages need extraction, beyond the parsing that every page gets."""
        selects = self.extract or self.items or self.follow
        return any((selects, self.finds_main_content, self.plugins.processor, self.plugins.parsers))

    @property
    def finds_main_content(self) -> bool:
        return self.main_text or self.markdown

    @property
    def render_mode(self) -> Literal["auto", "always", "never"]:
        """A crawl of the open web renders nothing unless it is asked to, since a browser would set its pace."""
        return self.render.mode or ("never" if self.scope.mode in ("any", "list") else "auto")

    @property
    def is_list(self) -> bool:
        return self.scope.mode == "list"

    @property
    def judges_links(self) -> bool:
        """Whether a page's links go to the shards. Those of a list are only stored, unless they are to be checked."""
        return not self.is_list or self.check_links

    @property
    def detects_traps(self) -> bool:
        return self.traps.enabled and not self.is_list

    @property
    def learns_parameters(self) -> bool:
        return self.parameters.learn and not self.is_list

    @property
    def import_paths(self) -> dict[str, str]:
        """The import path of each of the user's functions, by job key."""
        paths = {f"plugins.{key}": getattr(self.plugins, key) for key in ("processor", "url_filter", "session")}
        paths |= {f"plugins.parsers.{content_type}": path for content_type, path in self.plugins.parsers.items()}
        paths["order"] = None if self.order in ORDERS else self.order
        return {key: path for key, path in paths.items() if path}

    def allows(self, kind: Kind) -> bool:
        """Whether requests of a kind may be made. A kind's row can name a key that turns it off."""
        switch = KINDS[kind].switch
        return switch is None or getattr(self, switch) is not False

    @property
    def has_background_requests(self) -> bool:
        return any(map(self.allows, background_kinds()))

    @property
    def has_budgets(self) -> bool:
        """Whether domain budgets apply. In a scope other than `any`, the user has named every domain."""
        return self.budgets and self.scope.mode == "any"

    @property
    def probes_frontier(self) -> bool:
        """An order that the user has written, or that seeks a topic or the deepest URL, is kept to without probes."""
        return self.frontier_probes and self.order in ORDERS and self.order not in ("focused", "dfs")

    @property
    def looks_for_sitemaps(self) -> bool:
        """Whether to look for sitemaps. They put a whole site at depth 1, which would undo a limit on links."""
        if self.sitemaps is not None:
            return self.sitemaps
        limits_links = self.limits.max_depth is not None or any(rule.limits_links for rule in self.follow)
        return not (limits_links or self.is_list)

    @property
    def user_agent(self) -> str:
        return f"raycrawl/{__version__}" + (f" (+{self.contact})" if self.contact else "")
