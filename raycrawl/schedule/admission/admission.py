"""Admission decides whether a request enters the crawl: first by the scope, then by the learned parameters, and last by
the seen test, which asks the shard's set of 64-bit fingerprints whether it has come before.

A refusal is not for ever. The same URL may turn up nearer a seed, without nofollow, or after a seed's redirect has
widened the scope. So a refused URL is marked as seen under a second fingerprint. That records the refusal only once,
and still lets the URL in later.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from raycrawl.config.job import Job
from raycrawl.records.decisions import Decision, RequestQueued, RequestRefused, Requeued, Skipped
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Refusal, Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.parameter_filter import ParameterFilter
from raycrawl.schedule.admission.result_pages import ResultPages
from raycrawl.schedule.admission.scope import Scope
from raycrawl.schedule.admission.seen import REFUSED, Seen
from raycrawl.schedule.queues.refused_urls import RefusedUrls
from raycrawl.schedule.tables import IN_MEMORY, TableSpace
from raycrawl.web.http.masking import Masking
from raycrawl.web.urls import fingerprint, host_of, site_of

CIRCLE = "redirect_circle"

# With `check_links`, a link that is refused for one of these reasons is checked.
_OUTSIDE = (Skip.OUT_OF_SCOPE, Skip.NOT_INCLUDED)


class Admitted(NamedTuple):
    new: list[Request]  # The caller must queue these.
    repeated: list[Request]  # These pages were admitted before, and may now have been found by a shorter path.
    refused: set[str]  # These are the URLs of the pages that were refused.
    decisions: list[Decision]


def refusal_of(request: Request, refusal: Refusal) -> Decision:
    reason, detail = refusal
    if request.rules.is_page:
        return Skipped(request.url, reason, detail, request.depth, request.via)
    return RequestRefused(request.kind, request.url, reason, detail, request.depth, request.via)


class Admission:
    """The admission of one shard. It judges a batch at a time, because the seen set is in another process."""

    def __init__(
        self, job: Job, seen: Seen, refused: RefusedUrls, masking: Masking | None = None, space: TableSpace = IN_MEMORY
    ) -> None:
        self._seen, self._checks_links = seen, job.check_links
        self.scope = Scope(job, masking, space)
        self.parameter_filter = ParameterFilter(job, seen, refused, space)
        self.result_pages = ResultPages()
        self.only: frozenset[str] = frozenset()  # If it is set, all but these URLs and their redirects are ignored.

    def admit(self, requests: Sequence[Request]) -> Admitted:
        for request in requests:
            if request.depth == 0 and request.rules.is_page:
                self.scope.add_seed(request)
        if self.only:
            requests = [request for request in requests if self._is_wanted(request)]
        refusals = self._refusals(requests)
        if self._checks_links:
            checks = [
                link_check(request)
                for request, refusal in zip(requests, refusals, strict=True)
                if refusal and refusal.reason in _OUTSIDE and not request.listed
            ]
            requests, refusals = [*requests, *checks], refusals + self.scope.refusals(checks)
        marks = [
            _mark(each) ^ REFUSED if refusal else _mark(each) for each, refusal in zip(requests, refusals, strict=True)
        ]
        # The other verdict is a refusal if the request is admitted now, and the reverse.
        are_new, had_other_verdict = self._seen.check(marks, [mark ^ REFUSED for mark in marks])
        admitted = Admitted([], [], set(), [])
        for request, refusal, is_new, had_other in zip(requests, refusals, are_new, had_other_verdict, strict=True):
            is_page = request.rules.is_page
            if refusal:
                if is_page:
                    admitted.refused.add(request.url)
                if is_new and not had_other:
                    admitted.decisions.append(refusal_of(request, refusal))
            elif is_new:
                admitted.new.append(request)
                if not is_page:
                    admitted.decisions.append(RequestQueued.of(request))
                elif had_other or request.url in request.trail:
                    reason = CIRCLE if request.url in request.trail else None
                    admitted.decisions.append(Requeued(request.url, reason, request.depth, request.via))
            elif is_page:
                admitted.repeated.append(request)
        return admitted

    def were_admitted(self, urls: Collection[str]) -> list[bool]:
        """For each URL, whether it has been admitted as a page."""
        if not urls:
            return []
        _, are_known = self._seen.check([], list(map(fingerprint, urls)))
        return are_known

    def new_votes(self, votes: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        """Keep only the first link from one domain to another, since a domain's reputation counts domains."""
        are_new, _ = self._seen.check([fingerprint(f"vote {voter} {domain}") for voter, domain in votes], [])
        return [vote for vote, is_new in zip(votes, are_new, strict=True) if is_new]

    def remember(self, urls: Collection[str], *, refused: bool) -> None:
        """Mark the pages that an earlier run finished as seen, or with `refused` those that it skipped."""
        if refused:
            self._seen.check([fingerprint(url) ^ REFUSED for url in urls], [])
            return
        self.mark_as_admitted(urls)
        if self.parameter_filter:
            self.parameter_filter.mark_as_fetched(list(urls))

    def mark_as_admitted(self, urls: Collection[str]) -> None:
        self._seen.check(list(map(fingerprint, urls)), [])

    def remember_requests(self, requests: Sequence[Request]) -> None:
        """Mark requests that are no pages, such as sitemaps and link checks, as seen."""
        self._seen.check(list(map(_mark, requests)), [])

    def _is_wanted(self, request: Request) -> bool:
        redirected_from = [request.via] if request.hops else []
        return not self.only.isdisjoint([request.url, *request.trail, *redirected_from])

    def _refusals(self, requests: Sequence[Request]) -> list[Refusal | None]:
        refusals = self.scope.refusals(requests)
        if self.result_pages:
            refusals = [
                refusal or self.result_pages.refusal(each) for each, refusal in zip(requests, refusals, strict=True)
            ]
        if self.parameter_filter:
            passing = [index for index, refusal in enumerate(refusals) if refusal is None]
            if self.result_pages:
                passing = [index for index in passing if not self.result_pages.exempts(requests[index])]
            for index, refusal in zip(
                passing, self.parameter_filter.refusals([requests[i] for i in passing]), strict=True
            ):
                refusals[index] = refusal
        return refusals


def link_check(link: Request) -> Request:
    """The check of a link that is out of scope. It has a depth of at least 1, so that it is not taken for a seed."""
    depth = max(link.depth, 1)
    return Request(link.url, depth, link.via, 0.0, link.hops, Kind.LINK_CHECK, trail=link.trail, unsafe=link.unsafe)


def _mark(request: Request) -> int:
    """The request's fingerprint in the seen set. Each kind has marks of its own, so one URL can be of several kinds."""
    name = request.key
    if request.kind is Kind.SITEMAP:  # What a sitemap may list depends on the site that names it, so each reads it.
        return fingerprint(f"sitemap {name} {site_of(host_of(f'{request.via}/'))}")
    if request.kind is not Kind.PAGE:
        name = f"{request.kind} {name}"
    # Redirects that lead back to their start have often set a cookie on the way, so the start gets one more try.
    return fingerprint(f"again {name}" if request.url in request.trail else name)
