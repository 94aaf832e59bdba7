"""Admission for a batch of links, a group at a time.

The job's rules give most groups of links one verdict for all their URLs. Such a group is judged once, and only its
fingerprints go to the seen test, in one call for the whole batch. Where a rule may tell a group's URLs apart, each URL
that has not been admitted yet becomes a request for `Admission`.
"""

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from raycrawl.config.job import Job
from raycrawl.records.decisions import Decision, Requeued, Skipped
from raycrawl.records.links import PageLinks
from raycrawl.records.outcomes import Refusal
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import Admission
from raycrawl.schedule.admission.link_groups import LinkGroup, UrlsByFingerprint, by_fingerprint, groups_of
from raycrawl.schedule.admission.seen import Seen
from raycrawl.web.urls import host_of_origin


class AdmittedLinks(NamedTuple):
    new: list[LinkGroup]  # The caller must queue these.
    undecided: list[Request]  # The caller must offer these to `Admission`.
    others: list[LinkGroup]  # These are the links that are not in `new`, and may lead to a URL that is waiting.
    decisions: list[Decision]


class _Refused(NamedTuple):
    page: PageLinks
    urls: UrlsByFingerprint
    refusal: Refusal


class LinkAdmission:
    """Gives the links of one shard the verdicts that `Admission` would give them one by one."""

    def __init__(self, job: Job, admission: Admission, seen: Seen) -> None:
        self._admission, self._scope, self._seen = admission, admission.scope, seen
        self._checks_links = job.check_links

    def admit(self, pages: Sequence[PageLinks], *, one_by_one: bool = False) -> AdmittedLinks:
        """With `one_by_one`, no URL is admitted here. Those that would be are left undecided."""
        groups, refused = self._divide_by_scope(pages)
        admitted, undecided, requests = [], [], []
        for links in groups:
            is_decided, refusal = self._verdict(links)
            if refusal:
                refused.append(_Refused(links.page, links.urls, refusal))
            elif links.nofollow or links.unsafe:  # A marked link must not stand for a plain one to the same URL.
                requests += links.requests()
            elif is_decided and not one_by_one:
                admitted.append(links)
            else:
                undecided.append(links)
        seen = self._seen.check_links(_column_of(admitted), _column_of(refused), _column_of(undecided))

        decisions: list[Decision] = []
        for (page, _, refusal), urls in zip(refused, _claim(refused, seen.refused), strict=True):
            decisions += [Skipped(url.decode(), *refusal, page.depth, page.url) for url in urls.values()]
        for links, urls in zip(undecided, _claim(undecided, seen.undecided), strict=True):
            requests += map(links.request, urls.values())
        new = []
        for links, urls in zip(admitted, _claim(admitted, seen.admitted), strict=True):
            if urls:
                new.append(links._replace(urls=urls))
            for key, url in urls.items():
                del links.urls[key]  # A new URL is queued with this link's score, and must not get it a second time.
                if key in seen.readmitted:
                    decisions.append(Requeued(url.decode(), None, links.page.depth, links.page.url))
        return AdmittedLinks(new, requests, [links for links in groups if links.urls], decisions)

    def _divide_by_scope(self, pages: Sequence[PageLinks]) -> tuple[list[LinkGroup], list[_Refused]]:
        """A real page links to many origins that lie wholly outside the scope. Those links are refused together."""
        origins = {origin for page in pages for origin in page.by_origin}
        outside = {origin for origin in origins if self._scope.is_outside(origin) and self._may_refuse(origin)}
        groups: list[LinkGroup] = []
        refused = []
        for page in pages:
            columns = []
            for origin, column in page.by_origin.items():
                if origin in outside:
                    columns.append(column)
                else:
                    groups += groups_of(page, origin)
            if columns:
                refused.append(_Refused(page, by_fingerprint(b"".join(columns)), self._scope.out_of_scope))
        return groups, refused

    def _verdict(self, links: LinkGroup) -> tuple[bool, Refusal | None]:
        """Whether all the group's URLs have one verdict, and if so their refusal, or None if they are admitted."""
        admission = self._admission
        if (
            admission.only
            or links.page.url in admission.result_pages
            or admission.parameter_filter.has_rules(host_of_origin(links.origin))
            or not self._scope.judges_alike(links.origin, longest_url=max(map(len, links.urls.values())))
        ):
            return False, None
        refusal = self._scope.refusal(links.request(f"{links.origin}/".encode()))
        return (True, refusal) if refusal is None or self._may_refuse(links.origin) else (False, None)

    def _may_refuse(self, origin: str) -> bool:
        """Whether links to the origin may be refused as a group.

        They may not if `Admission` would do more than record the refusal: check the link, ignore it, or keep it until
        the scope is settled.
        """
        return not (self._checks_links or self._admission.only or self._scope.seed_scope.is_in_doubt(origin + "/"))


def _column_of(groups: Iterable[LinkGroup | _Refused]) -> bytes:
    return array("Q", list(chain.from_iterable(links.urls for links in groups))).tobytes()


def _claim(groups: Sequence[LinkGroup | _Refused], unclaimed: set[int]) -> list[UrlsByFingerprint]:
    """Move each fingerprint from `unclaimed` to the first of the shallowest groups that have it.

    Returns the URLs that each group has got.
    """
    claimed: list[UrlsByFingerprint] = [{} for _ in groups]
    if not unclaimed:
        return claimed
    for index in sorted(range(len(groups)), key=lambda index: groups[index].page.depth):
        if not unclaimed.isdisjoint(urls := groups[index].urls):
            claimed[index] = {key: url for key, url in urls.items() if key in unclaimed}
            unclaimed.difference_update(claimed[index])
    return claimed
