"""A form that is posted may change something on its site, so it is sent at most once. Three rules see to that.

1. Before a task sends a form, it stores the decision `answer_lost` for it (engine/recorder.py). Only the form's row
   or the decision `not_sent` overrules that. So after a kill, no later run finds the form waiting.
2. Within a run, the shard leases a form again only if a report has shown that it never left. That is this module.
3. No retry follows an answer (retries.py), and neither a recrawl nor `--retry-failed` queues a form.
"""

from collections.abc import Sequence

from raycrawl.records.fetches import Result
from raycrawl.records.outcomes import Refusal, Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.failures.retries import never_left
from raycrawl.schedule.tables import TableSet, TableSpace
from raycrawl.web.http.payloads import is_form

ANSWER_LOST = Refusal(
    Skip.ANSWER_LOST, "the form may have been posted, and is not posted again; its answer was not stored"
)


class SentForms:
    """The forms of one shard that have been on a lease, and may have reached their servers."""

    def __init__(self, space: TableSpace) -> None:
        self._urls = TableSet("sent forms", space)

    def __contains__(self, request: Request) -> bool:
        return bool(self._urls) and is_form(request.url) and request.url in self._urls

    def lease(self, requests: Sequence[Request]) -> None:
        for request in requests:
            if is_form(request.url):
                self._urls.add(request.url)

    def settle(self, requests: Sequence[Request], results: Sequence[Result]) -> None:
        """Take in a lease's report. The results belong to its first requests, and the others were not started."""
        for position, request in enumerate(requests if self._urls else ()):
            if position >= len(results) or never_left(results[position]):
                self._urls.discard(request.url)
