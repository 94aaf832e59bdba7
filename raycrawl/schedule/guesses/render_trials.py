"""What a shard remembers of the trials of rendering, which the tasks make: see processing/rendering/trials.py.

"Rendering adds nothing to this pattern" is a guess. So the pages that were stored plain because of it are kept on the
shard's disk, and are queued again if a later trial shows that it was wrong.
"""

from collections.abc import Sequence

from raycrawl.records.decisions import RENDER, Requeued
from raycrawl.records.rendering import Trial, TrialResult
from raycrawl.records.requests import Request
from raycrawl.schedule.hosts.host import Host
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.queues.refused_urls import RefusedUrls
from raycrawl.web.patterns import pattern_of
from raycrawl.web.urls import origin_of

# A host's further patterns share one trial. Otherwise a site with a folder for each user would be all trials.
_MAX_PATTERNS = 50
_OTHER_PATTERNS = "**"


def trials_for(host: Host, requests: Sequence[Request]) -> dict[str, Trial]:
    """The trials that go with a lease, by the pattern of each request."""
    if not host.trials:
        return {}
    return {pattern: _trial_of(host, pattern) for pattern in {pattern_of(request.url) for request in requests}}


def _trial_of(host: Host, pattern: str) -> Trial:
    if pattern not in host.trials and len(host.trials) >= _MAX_PATTERNS:
        pattern = _OTHER_PATTERNS
    return host.trials.get(pattern) or Trial(pattern)


class RenderTrials:
    """Updates the trial of a URL pattern with each result, and queues its plain pages again once rendering helps."""

    def __init__(self, host_table: HostTable, refused: RefusedUrls) -> None:
        self._host_table, self._refused = host_table, refused

    def take_result(self, host: Host, request: Request, result: TrialResult) -> None:
        before = _trial_of(host, pattern_of(request.url))
        trial = host.trials[before.pattern] = before.after(result)
        rule = f"the trial of {host.name} {trial.pattern}"
        is_plain = result is TrialResult.NOT_TRIED and request.stored_version is None
        if is_plain:
            self._refused.keep(rule, [request._replace(inspection=None)])
        # A task may leave a page plain before it has heard that rendering helps.
        if trial.has_helped and (is_plain or not before.has_helped):
            for page in self._refused.take(rule):
                self._host_table.decisions.append(Requeued(page.url, RENDER, page.depth, page.via))
                self._host_table.count_pages(host, -1)
                self._host_table.origin(origin_of(page.url)).push_front(page)
