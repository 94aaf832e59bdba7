"""The settings of a crawl. docs/jobs.md is their reference."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    IPvAnyAddress,
    IPvAnyNetwork,
    TypeAdapter,
    model_validator,
)

from raycrawl.hours import Hours
from raycrawl.plugins import IS_IMPORT_PATH
from raycrawl.version import __version__

ORDERS = ("blend", "opic", "bfs", "dfs", "larger-sites", "pagerank", "focused")

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_MAX_LATENCY_PAUSE = 30.0
_TRANSPORT_HEADERS = {"host", "connection", "content-length", "transfer-encoding"}


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"([-+\d.e]+)\s*(ms|s|min|m|h|d)?", value.strip())
    if not match:
        raise ValueError("give seconds, or a number with ms, s, m, h or d")
    return float(match[1]) * _UNITS[match[2] or "s"]


def _listed(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, str) else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return value


def _header_value(value: str) -> str:
    if not re.fullmatch(r"[ -~]*", value):
        raise ValueError("goes in an HTTP header, so it must be printable ASCII on one line")
    return value.strip()


def _header_name(value: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", value, re.ASCII):
        raise ValueError("not a header name")
    if value.lower() in _TRANSPORT_HEADERS:
        raise ValueError("this header is the transport's to set")
    return value


def _nameserver(value: str) -> str:
    with_port = re.fullmatch(r"(?:\[(.+)\]|([^:]+)):(\d{1,5})", value)
    try:
        TypeAdapter(IPvAnyAddress).validate_python(with_port[1] or with_port[2] if with_port else value)
    except ValueError:
        raise ValueError("give an IP address, or address:port") from None
    return value


def _proxy(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme != "http" or not parts.hostname or parts.port == 0:
        raise ValueError("give a URL such as http://proxy.example:3128")
    return value


def _order(value: str) -> str:
    if value not in ORDERS and not IS_IMPORT_PATH(value):
        raise ValueError(f"give one of {', '.join(ORDERS)}, or an import path such as my_module:priority")
    return value


def _by_domain(value: Any) -> Any:
    return {"*": value} if isinstance(value, str) else {} if value is None else value


def _hours(value: str) -> str:
    Hours.parse(value)
    return value


def _per_second(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return re.sub(r"(?:/s|ps)$", "", re.sub(r"b(?:ps|/s)$", "bit", value.strip()))


def _whole_size(value: Any) -> Any:
    """pydantic would read `1,5MB` as one byte, and `1GB/h` as 1GB."""
    if isinstance(value, str) and not re.fullmatch(r"\s*\d*\.?\d+\s*[A-Za-z]*\s*", value):
        raise ValueError("give bytes, or a number with a unit such as MB or GiB")
    return value


def _name_or_any(value: str) -> str:
    if not re.fullmatch(r"\*|(?:\*?\.)?[\w-]+(?:\.[\w-]+)*\.?", value):
        raise ValueError("give a name such as some.site, which covers its subdomains, or *")
    return value


def _keyword(value: str) -> str:
    if not re.search(r"[^\W_]", value):
        raise ValueError("a keyword needs a letter or a digit")
    return value.strip()


def _split_at_commas(value: Any) -> Any:
    return [part for part in value.split(",") if part.strip()] if isinstance(value, str) else _listed(value)


Listed = BeforeValidator(_listed)
Number = BeforeValidator(_not_boolean)
Seconds = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False), BeforeValidator(_seconds), Number]
Count = Annotated[int, Field(ge=0), Number]
PositiveCount = Annotated[int, Field(gt=0), Number]
Patterns = Annotated[list[Annotated[str, AfterValidator(_pattern)]], Listed]
Size = Annotated[ByteSize, Field(gt=0), BeforeValidator(_whole_size), Number]
Rate = Annotated[Size, BeforeValidator(_per_second)]
Keyword = Annotated[str, Field(max_length=200), AfterValidator(_keyword)]
HoursByName = dict[Annotated[str, AfterValidator(_name_or_any)], Annotated[str, AfterValidator(_hours)]]
HeaderValue = Annotated[str, AfterValidator(_header_value)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Scope(Section):
    mode: Literal["prefix", "host", "domain", "any"] = "host"
    include: Patterns = []
    exclude: Patterns = []
    suffixes: Annotated[list[str], Listed] = []

    @model_validator(mode="after")
    def _suffixes_need_any(self) -> Self:
        if self.suffixes and self.mode != "any":
            raise ValueError("scope.suffixes works only with scope.mode: any")
        return self


class Limits(Section):
    max_pages: PositiveCount | None = None
    max_depth: Count | None = None
    max_time: Annotated[Seconds, Field(gt=0)] | None = None
    max_pages_per_host: PositiveCount | None = None
    max_bytes: Size | None = None
    min_yield: Annotated[float, Field(gt=0, le=1), Number] | None = None

    @property
    def may_cut_short(self) -> bool:
        return any((self.max_pages, self.max_time, self.max_bytes, self.min_yield))


class Focus(Section):
    keywords: Annotated[list[Keyword], Field(max_length=1000), BeforeValidator(_split_at_commas)] = []
    examples: Annotated[list[str], Field(max_length=1000), Listed] = []


class PageRank(Section):
    start: str | None = None


class Politeness(Section):
    delay: Seconds = 1.0
    latency_factor: Annotated[float, Field(ge=0, allow_inf_nan=False), Number] = 2.0
    address_delay: Seconds = 0.1
    max_wait: Seconds = 300.0
    quiet_hours: Annotated[HoursByName, BeforeValidator(_by_domain)] = {}

    def pause(self, delay: float, last_duration: float) -> float:
        """The rest that a host gets after a response that took `last_duration`."""
        return max(delay, min(self.latency_factor * last_duration, _MAX_LATENCY_PAUSE))


class Fetching(Section):
    timeout: Annotated[Seconds, Field(ge=0.001, le=86400)] = 30.0
    max_bytes: Annotated[Size, Field(le=2**30)] = ByteSize(16 * 2**20)
    retries: Annotated[Count, Field(le=100)] = 2
    transport: Literal["curl", "requests"] = "curl"
    ca_file: str | None = None
    headers: dict[Annotated[str, AfterValidator(_header_name)], HeaderValue] = {}
    proxy: Annotated[str, AfterValidator(_proxy)] | None = None
    content_types: Annotated[list[str], Listed] = ["text/html", "application/xhtml+xml"]
    bandwidth: Rate | None = None


class Network(Section):
    allow: Annotated[list[IPvAnyNetwork], Listed] = []
    hosts: dict[str, Annotated[list[IPvAnyAddress], Field(min_length=1), Listed]] = {}
    nameservers: Annotated[list[Annotated[str, AfterValidator(_nameserver)]], Listed] = []
    patience: Seconds = 600.0


class Parameters(Section):
    drop: Annotated[list[str], Listed] = []
    keep: Annotated[list[str], Listed] = []
    learn: bool = True


class Traps(Section):
    enabled: bool = True
    patience: PositiveCount = 100
    allow: Patterns = []

    def allows(self, url: str) -> bool:
        return not self.enabled or any(re.search(pattern, url) for pattern in self.allow)


class Store(Section):
    body: bool = True
    flush_interval: Annotated[Seconds, Field(gt=0)] = 10.0
    urls_in_memory: PositiveCount = 500_000


class CashFlow(NamedTuple):
    """What a fetched page shares among its links."""

    factor: float = 1.0
    bonus: float = 0.0

    def passed_on(self, cash: float) -> float:
        return self.factor * cash + self.bonus


class Job(Section):
    seeds: Annotated[list[str], Listed] = []
    seeds_file: str | None = None
    out: str | None = None
    contact: HeaderValue | None = None
    scope: Scope = Scope()
    limits: Limits = Limits()
    order: Annotated[str, AfterValidator(_order)] = "blend"
    focus: Focus = Focus()
    pagerank: PageRank = PageRank()
    budgets: bool = True
    sitemaps: bool | None = None
    parameters: Parameters = Parameters()
    traps: Traps = Traps()
    politeness: Politeness = Politeness()
    fetch: Fetching = Fetching()
    network: Network = Network()
    store: Store = Store()
    shards: Annotated[PositiveCount, Field(le=1024)] | None = None

    @model_validator(mode="after")
    def _focused_needs_a_topic(self) -> Self:
        if self.order == "focused" and not (self.focus.keywords or self.focus.examples):
            raise ValueError("order: focused needs focus.keywords or focus.examples")
        return self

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
