"""The kinds of request, and the one table that says what each kind means.

Code that treats kinds differently asks a column of this table, through `Request.rules`. To add a kind, give it a name
in `Kind` and a row in `KINDS`. If no existing reader suits its responses, add one to processing/responses.py.

A new kind joins one of two queues, and each has a function below that makes a valid row for it:

- A background request is a part of the crawl's work. It is admitted, retried, stored and resumed with no further code.
- A probe is a question of a shard's. It is tried once, and is forgotten at a restart. Its answer goes to the handler
  that schedule/scheduler.py names for it.

Pages, sitemaps, assets, logins and robots.txt each have their own queue, because each has its own rules for its turn.
"""

from enum import Enum, StrEnum, auto
from typing import Literal, NamedTuple


class Kind(StrEnum):
    """Why a request is made. A probe answers a question that a shard has, and is not one of the crawl's pages."""

    PAGE = "page"
    ROBOTS = "robots"
    SITEMAP = "sitemap"
    LINK_CHECK = "link_check"
    ASSET = "asset"  # A page that is being rendered asks for it.
    LOGIN = "login"  # It is a step of a form login, or checks whether the session is still alive.
    NOISE_PROBE = "noise_probe"  # It fetches a page again, to see which parts differ between two fetches.
    PARAMETER_PROBE = "parameter_probe"  # It tests whether a URL parameter changes the content.
    WALL_PROBE = "wall_probe"  # It tests whether a page that worked is now behind a wall.
    FRONT_PAGE_PROBE = "front_page_probe"  # It tests whether a seed's whole site has moved.
    ISSUER_PROBE = "issuer_probe"  # It fetches a certificate that a server leaves out of its chain.
    COOKIE_PROBE = "cookie_probe"  # It fetches a page for the cookies that a waiting URL needs.


class ScopeRule(Enum):
    """Which of the job's rules decide whether a request is made. robots.txt and the address guard apply besides."""

    CRAWL = auto()  # All rules apply: the seeds' scope, the patterns, nofollow, the depth limit and the URL filter.
    ANY_HOST = auto()  # It may go to any host. Only `scope.exclude` and the rule against unsafe links apply.
    NONE = auto()  # A shard makes the request for its own needs, so it does not pass through admission.


class Queue(Enum):
    """Where a request waits on its origin. An origin serves its queues from the first of these to the last."""

    ROBOTS = auto()  # These are sent before the origin's own robots.txt is known.
    LOGINS = auto()  # Nothing after these is requested until the login has ended.
    ASSETS = auto()  # A browser is waiting for these. They go on when a limit on pages has been reached.
    PROBES = auto()
    SITEMAPS = auto()  # Sitemaps and pages take turns.
    PAGES = auto()  # This is the only queue that follows the crawl order.
    BACKGROUND = auto()  # These go in order of arrival, and go on when a limit on pages has been reached.


class Body(Enum):
    """How much of a response's body is downloaded."""

    NONE = auto()
    PAGE = auto()  # It is downloaded up to `fetch.max_bytes`, but only if the job reads or keeps its content type.
    ANY_TYPE = auto()  # It is downloaded up to `fetch.max_bytes`, whatever its content type.
    ROBOTS = auto()  # It is downloaded up to the limit of RFC 9309.
    SITEMAP = auto()  # It is downloaded up to the limit of the sitemap protocol.


Reader = Literal["page", "robots", "sitemap", "probe", "certificate", "status", "asset", "login"]


class KindRules(NamedTuple):
    """One row of the table."""

    stored_as: str  # This is the value in the `kind` column of `fetches`.
    scope: ScopeRule
    queue: Queue
    body: Body
    reader: Reader  # This names the reader in `ResponseReader` that gets a response with a 2xx status.
    is_page: bool = False  # Such a request is one of the crawl's URLs, and counts towards the limits on pages.
    is_retried: bool = False  # It is tried again after a passing failure, and the output records how it ended.
    is_rendered: bool = False  # Its response goes on to a browser if it needs one.
    switch: str | None = None  # If this job key is false, requests of the kind are refused.
    yields_to_page: bool = False  # It is not made if its URL is also one of the crawl's pages, or an asset of one.


def background(kind: Kind, body: Body, reader: Reader, *, switch: str, yields_to_page: bool = False) -> KindRules:
    scope, queue = ScopeRule.ANY_HOST, Queue.BACKGROUND
    return KindRules(
        kind.value, scope, queue, body, reader, is_retried=True, switch=switch, yields_to_page=yields_to_page
    )


def probe(reader: Reader = "probe") -> KindRules:
    return KindRules("probe", ScopeRule.NONE, Queue.PROBES, Body.ANY_TYPE, reader)


KINDS: dict[Kind, KindRules] = {
    Kind.PAGE: KindRules(
        "page", ScopeRule.CRAWL, Queue.PAGES, Body.PAGE, "page", is_page=True, is_retried=True, is_rendered=True
    ),
    Kind.ROBOTS: KindRules("robots", ScopeRule.NONE, Queue.ROBOTS, Body.ROBOTS, "robots"),
    Kind.SITEMAP: KindRules(
        "sitemap", ScopeRule.ANY_HOST, Queue.SITEMAPS, Body.SITEMAP, "sitemap", is_retried=True, switch="sitemaps"
    ),
    Kind.LINK_CHECK: background(Kind.LINK_CHECK, Body.NONE, "status", switch="check_links", yields_to_page=True),
    Kind.ASSET: KindRules("asset", ScopeRule.ANY_HOST, Queue.ASSETS, Body.ANY_TYPE, "asset"),
    Kind.LOGIN: KindRules("login", ScopeRule.NONE, Queue.LOGINS, Body.ANY_TYPE, "login"),
    Kind.NOISE_PROBE: probe()._replace(is_rendered=True),
    Kind.PARAMETER_PROBE: probe(),
    Kind.WALL_PROBE: probe(),
    Kind.FRONT_PAGE_PROBE: probe(),
    Kind.ISSUER_PROBE: probe("certificate"),
    Kind.COOKIE_PROBE: probe(),
}


def background_kinds() -> list[Kind]:
    return [kind for kind, rules in KINDS.items() if rules.queue is Queue.BACKGROUND]
