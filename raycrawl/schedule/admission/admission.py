"""The way into the frontier: scope first, then learned parameters, then the seen test.

A refusal is not for ever: the same URL may turn up nearer a seed, without nofollow, or after a seed's redirect has
widened the scope. So a refused URL is marked as seen under a second fingerprint. That records the refusal once, and
still lets the URL in later.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from raycrawl.config.job import Job
from raycrawl.records.decisions import Decision, RequestQueued, RequestRefused, Requeued, Skipped
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.parameter_filter import REFUSED, ParameterFilter, Seen
from raycrawl.schedule.admission.scope import Refusal, Scope
from raycrawl.schedule.queues.refused_urls import RefusedUrls
from raycrawl.web.http.masking import Masking
from raycrawl.web.urls import fingerprint, host_of, site_of

CIRCLE = "redirect_circle"


class Admitted(NamedTuple):
    new: list[Request]
    repeated: list[Request]
    refused: set[str]
    decisions: list[Decision]


def refusal_of(request: Request, refusal: Refusal) -> Decision:
    if request.rules.is_page:
        return Skipped(request.url, *refusal, request.depth, request.via)
    return RequestRefused(request.kind, request.url, *refusal, request.depth, request.via)


class Admission:
    def __init__(self, job: Job, seen: Seen, refused: RefusedUrls, masking: Masking | None = None) -> None:
        self._seen = seen
        self.scope = Scope(job, masking)
        self.copies = ParameterFilter(job.parameters, seen, refused)
        self.only: frozenset[str] = frozenset()  # if any, all but these and their redirects are passed over

    def admit(self, requests: Sequence[Request]) -> Admitted:
        for request in requests:
            if request.depth == 0:
                self.scope.add_seed(request)
        if self.only:
            requests = [t for t in requests if self.only.intersection((t.url, *t.trail, t.via if t.hops else None))]
        refusals = self.scope.refusals(requests)
        if self.copies:
            passing = [i for i, refusal in enumerate(refusals) if refusal is None]
            for i, refusal in zip(passing, self.copies.refusals([requests[i] for i in passing]), strict=True):
                refusals[i] = refusal
        own = [_mark(t) ^ REFUSED if refusal else _mark(t) for t, refusal in zip(requests, refusals, strict=True)]
        is_new, has_twin = self._seen.check(own, [mark ^ REFUSED for mark in own])
        admitted = Admitted([], [], set(), [])
        for request, refusal, new, twin in zip(requests, refusals, is_new, has_twin, strict=True):
            if refusal:
                admitted.refused.add(request.url)
                if new and not twin:
                    admitted.decisions.append(refusal_of(request, refusal))
            elif new:
                admitted.new.append(request)
                if request.kind == "sitemap":
                    admitted.decisions.append(RequestQueued(request.kind, request.url, request.depth, request.via))
                elif twin or request.url in request.trail:
                    reason = CIRCLE if request.url in request.trail else None
                    admitted.decisions.append(Requeued(request.url, reason, request.depth, request.via))
            elif request.kind == "page":
                admitted.repeated.append(request)
        return admitted

    def have_come_in(self, urls: Collection[str]) -> list[bool]:
        return self._seen.check([], list(map(fingerprint, urls)))[1] if urls else []

    def new_votes(self, votes: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        is_new = self._seen.check([fingerprint(f"vote {voter} {domain}") for voter, domain in votes], [])[0]
        return [vote for vote, new in zip(votes, is_new, strict=True) if new]

    def remember(self, urls: Collection[str], *, refused: bool) -> None:
        """Take in what an earlier run finished, or refused."""
        self._seen.check([fingerprint(url) ^ REFUSED * refused for url in urls], [])
        if self.copies and not refused:
            self.copies.let_through(list(urls))

    def mark_as_admitted(self, urls: Collection[str]) -> None:
        self._seen.check(list(map(fingerprint, urls)), [])

    def remember_sitemaps(self, sitemaps: Sequence[Request]) -> None:
        self._seen.check(list(map(_mark, sitemaps)), [])


def _mark(request: Request) -> int:
    if request.kind == "sitemap":  # it may be linked as a page too, and whom it speaks for decides what it may list
        return fingerprint(f"sitemap {request.url} {site_of(host_of(f'{request.via}/'))}")
    # Redirects that lead back to their start have often set a cookie on the way, so the start gets one more try.
    return fingerprint(f"again {request.url}" if request.url in request.trail else request.url)
