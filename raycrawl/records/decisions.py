"""Decisions: the facts about a crawl that are settled without a request. Each kind of decision is a type of its own.

They are all stored in the `decisions` table. store/tables/decision_columns.py says which column holds each field.
Where two decisions are about the same thing, the later one holds.
"""

from typing import NamedTuple

from raycrawl.records.forms import Submission
from raycrawl.records.kinds import Kind
from raycrawl.records.requests import Request

RENDER = "render"


class SeedAdded(NamedTuple):
    """A URL enters the crawl although no stored link leads to it."""

    url: str
    reason: str | None = None  # This is `bare` for a seed with no scheme, `example` or `upgrade`.
    depth: int = 0
    via: str | None = None


class Skipped(NamedTuple):
    """A page's URL is refused, so it will not be requested."""

    url: str
    reason: str
    detail: str | None = None
    depth: int | None = None
    via: str | None = None


class Requeued(NamedTuple):
    """A page's URL that was skipped, had failed or had redirected is waiting again.

    With the reason `RENDER` it is a stored page, which needs rendering until a later row replaces it. It is waiting
    until it has a later final row or is skipped, and at most until the next run begins.
    """

    url: str
    reason: str | None
    depth: int | None
    via: str | None


class RequestQueued(NamedTuple):
    """A request that is no page, such as a sitemap or a link check, is waiting."""

    kind: Kind
    url: str
    depth: int | None
    via: str | None

    @staticmethod
    def of(request: Request) -> "RequestQueued":
        return RequestQueued(request.kind, request.url, request.depth, request.via)


class RequestRefused(NamedTuple):
    """A request that is no page is refused, so it will not be made."""

    kind: Kind
    url: str
    reason: str
    detail: str | None
    depth: int | None
    via: str | None


class RequestFailed(NamedTuple):
    """A request has failed without a final answer, because its origin could not be reached.

    A page fails in this way only with `scope.mode: list`. In other crawls it stays waiting.
    """

    kind: Kind
    url: str
    outcome: str
    error: str | None
    via: str | None


class SitemapNamed(NamedTuple):
    """An origin's robots.txt names a sitemap, or the sitemap is looked for in the usual place."""

    url: str
    origin: str


class RobotsRead(NamedTuple):
    """An origin's robots.txt was asked for. `url` is the origin's root."""

    url: str
    state: str  # This is `present`, `absent`, `filler` or `unreachable`.
    error: str | None
    delay: float  # The crawl keeps this many seconds between requests to the host.


class SetAside(NamedTuple):
    """This run gives up on an origin, and leaves its URLs waiting for the next run. `url` is the origin's root."""

    url: str
    reason: str
    detail: str | None


class ScopeExtended(NamedTuple):
    """A seed redirects to `url`, which brings more into the scope."""

    url: str
    extent: str  # This is `site`, `prefix` or `page`.
    covers: str  # This is the site, the prefix or the page that is now in scope.
    seed: str


class FrontPageProbed(NamedTuple):
    """A site's front page was probed, to see where it redirects."""

    url: str
    redirects: str  # This is a JSON list of URLs.


class ParameterRule(NamedTuple):
    """A parameter was found to make no difference on a host, or that finding is withdrawn. `url` names the host."""

    url: str
    name: str
    path: str  # The rule holds for the URLs that have this path pattern.
    state: str  # This is `fixed`, `minted` (its value is new on every page) or `lifted`.


class NoiseMeasured(NamedTuple):
    """The parts of a host's pages that differ from one fetch to the next were measured at `url`."""

    url: str
    pattern: str  # The rules hold for the URLs that have this pattern.
    rules: str  # This is a JSON list of `NoiseRule`.


class WallVerdict(NamedTuple):
    """A stored response was, or may have been, a wall. Its URL and its start time name its row."""

    url: str
    verdict: str  # This is `suspected`, `confirmed` or `cleared`.
    cause: str | None
    started: float  # This is Unix time.


class FormSubmitted(NamedTuple):
    """A form's search has queued a result page."""

    url: str
    submission: str  # This is a `Submission` as JSON.
    depth: int
    via: str | None

    @staticmethod
    def of(request: Request, submission: Submission) -> "FormSubmitted":
        return FormSubmitted(request.url, submission.to_json(), request.depth, request.via)


class FormVerdict(NamedTuple):
    """A form is left, or is refused by the shard that owns its action. `url` is that action."""

    url: str
    form_id: str
    reason: str


class ContentKey(NamedTuple):
    """The bodies that share a key have the same content, noise aside. No key withdraws an earlier one."""

    digest: str
    key: str | None


class EditJudged(NamedTuple):
    """A new version of a page was compared with the version before it."""

    url: str
    size: str
    fetch_id: str


class RoundBegan(NamedTuple):
    """This run belongs to a round of a recrawl."""

    mode: str
    number: int
    budget: int | None


class RunEnded(NamedTuple):
    """A run lived to record how it ended."""

    ending: str
    most_nodes: int
    seconds: float


class Command(NamedTuple):
    """An operator used `raycrawl control`. The verb `set` with no value withdraws an earlier `set`.

    The verb `add` says that a long list of seeds was added. The seeds of a short one are stored in its place.
    """

    verb: str
    domain: str | None = None
    key: str | None = None
    value: float | None = None


Decision = (
    SeedAdded
    | Skipped
    | Requeued
    | RequestQueued
    | RequestRefused
    | RequestFailed
    | SitemapNamed
    | RobotsRead
    | SetAside
    | ScopeExtended
    | FrontPageProbed
    | ParameterRule
    | NoiseMeasured
    | WallVerdict
    | FormSubmitted
    | FormVerdict
    | ContentKey
    | EditJudged
    | RoundBegan
    | RunEnded
    | Command
)
