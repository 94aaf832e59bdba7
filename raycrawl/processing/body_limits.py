"""How much of a response's body is downloaded and decompressed. The `body` column of the table of kinds decides."""

from raycrawl.config.job import Job
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Body
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.web import robots
from raycrawl.web.documents import sitemaps
from raycrawl.web.http.codings import BadCompression, decompress
from raycrawl.web.http.headers import codings_of, media_type
from raycrawl.web.kept_types import kept_types, matches_any
from raycrawl.web.media_types import ALIASES, DOCUMENT_TYPES, HTML_TYPES, SNIFFED_BYTES, is_json, true_type

# A body that is not wanted is still read if it is this short, since hanging up costs the server a new connection.
_DRAIN_BYTES = 64 * 1024


class BodyLimits:
    """The job's rules for bodies. A type is kept if `fetch.content_types` or a parser names it. HTML is always read.

    JSON is also kept if the job reads JSON, or if a seed answers with it.
    """

    def __init__(self, job: Job) -> None:
        self.most = {
            Body.NONE: 0,
            Body.PAGE: job.fetch.max_bytes,
            Body.ANY_TYPE: job.fetch.max_bytes,
            Body.ROBOTS: robots.MAX_BYTES,
            Body.SITEMAP: sitemaps.MAX_BYTES,
        }
        self._content_types = kept_types(job)
        self._reads_json, self._is_list = reads_json(job), job.is_list
        if any(rule.selector for rule in job.follow):  # Links cannot be limited without the page's body.
            self._content_types += HTML_TYPES

    def bytes_wanted(self, request: Request, status: int, headers: dict[str, str], start: bytes) -> int:
        """How much of the body to download. The transport asks again, with the body so far, when that much has come."""
        length = headers.get("content-length", "")
        is_short = length.isascii() and length.isdigit() and len(length) < 9 and int(length) <= _DRAIN_BYTES
        if not 200 <= status < 300:
            return _DRAIN_BYTES if is_short or not length else 0
        body, label = request.rules.body, media_type(headers)
        if body is Body.NONE:
            return _DRAIN_BYTES if is_short else 0
        if not self.needs_sniffing(request, label):
            return self.most[body]
        if is_short:
            return _DRAIN_BYTES
        if (label or "").startswith(("audio/", "video/")) and not self.is_read(label):
            return 0
        sample = sample_of(start, headers)
        if len(sample) < SNIFFED_BYTES and len(start) < 4 * _DRAIN_BYTES:
            return len(start) + SNIFFED_BYTES
        if self.is_seed_sitemap(request, sample):
            return self.most[Body.SITEMAP]
        return self.most[body] if self.is_wanted(request, label, sample) else 0

    def is_wanted(self, request: Request, label: str | None, sample: bytes) -> bool:
        """Whether a page with this label and these first bytes is read."""
        is_read = self.is_read(label) or self.is_read(true_type(label, sample, request.url))
        return is_read or self.is_wanted_json(request, label, sample)

    def is_wanted_json(self, request: Request, label: str | None, sample: bytes) -> bool:
        return (self._reads_json or self._is_starting_point(request)) and is_json(label, sample)

    def needs_sniffing(self, request: Request, label: str | None) -> bool:
        """Whether the first bytes must decide. An unwanted type may be a wrong label, and a seed may be a sitemap."""
        return request.rules.body is Body.PAGE and (self._is_starting_point(request) or not self.is_read(label))

    def is_seed_sitemap(self, request: Request, sample: bytes) -> bool:
        try:
            return self._is_starting_point(request) and sitemaps.looks_like_sitemap(sample)
        except BadCompression:
            return False

    def _is_starting_point(self, request: Request) -> bool:
        """Whether the request is for a seed that may lead to other URLs. A URL of a list is only wanted for itself."""
        return request.depth == 0 and not self._is_list

    def is_kept(self, content_type: str | None) -> bool:
        return content_type is None or matches_any(content_type, self._content_types)

    def keeps_body(self, label: str | None, content_type: str | None) -> bool:
        """`content_type` is the true type. A document is also kept by its label, as Markdown is by `text/plain`."""
        goes_by_label = content_type in DOCUMENT_TYPES and label not in HTML_TYPES
        return self.is_kept(content_type) or (goes_by_label and self.is_kept(label))

    def is_read(self, content_type: str | None) -> bool:
        return content_type in HTML_TYPES or self.is_kept(content_type)

    def decompressed(
        self, request: Request, result: Result, raw: bytes, headers: dict[str, str]
    ) -> tuple[Result, bytes | None]:
        """The body within its limit, or None if it cannot be decompressed. The result says what went wrong."""
        limit = self.most[request.rules.body]
        try:
            body = decompress(raw, codings_of(headers), limit, whole=result.outcome is Outcome.OK)
        except BadCompression as error:
            return failed(result, Outcome.BAD_COMPRESSION, str(error)), None
        if len(body) > limit or result.outcome is Outcome.TOO_LARGE:
            return result._replace(outcome=Outcome.TOO_LARGE, error=f"the body is over {limit} bytes"), body[:limit]
        return result, body


def reads_json(job: Job) -> bool:
    """Whether any field, item or rule is for JSON bodies."""
    return any(each.selector is None for each in (*job.extract.values(), *job.items.values(), *job.follow))


def reads_documents(job: Job) -> bool:
    """Whether the job keeps any type for which there is a built-in reader."""
    return any(matches_any(name, kept_types(job)) for name in (*DOCUMENT_TYPES, *ALIASES))


def failed(result: Result, outcome: Outcome, error: str) -> Result:
    """The result with a failure, unless it has one already. Later failures follow from the first."""
    return result._replace(outcome=outcome, error=error) if result.outcome is Outcome.OK else result


def sample_of(start: bytes, headers: dict[str, str]) -> bytes:
    """The first bytes of a body, decompressed, for telling its type."""
    try:
        return decompress(start, codings_of(headers), SNIFFED_BYTES, whole=False)
    except BadCompression:
        return b""
