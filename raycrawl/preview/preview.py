"""What a crawl would store for one page, and which of the page's links it would follow."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import uvloop

from raycrawl.config.job import Job, Limits
from raycrawl.errors import CrawlError
from raycrawl.inputs.lists.seed_lists import seeds_in
from raycrawl.inputs.seeds import request_for
from raycrawl.preview.local_fetch import LocalFetch
from raycrawl.records.fetches import Fetch
from raycrawl.records.outcomes import Outcome, Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import Scope
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.runs.input_checks import check_job
from raycrawl.web.http.logins import Logins
from raycrawl.web.http.masking import Masking
from raycrawl.web.http.payloads import has_payload
from raycrawl.web.urls import origin_of, without_route


class Preview(NamedTuple):
    """All that `raycrawl try` shows of a page. The fields are the keys of its JSON output."""

    url: str  # This is where any redirects ended.
    status: int | None
    content_type: str | None
    title: str | None
    rendered: bool
    main_text: str | None
    markdown: str | None
    detected_language: str | None
    fields: dict[str, Any]
    items: dict[str, list[dict[str, Any]]]
    unconverted: dict[str, int]
    links: list[str]  # A crawl would follow these.
    skipped_links: dict[str, str]  # This gives the reason for each of the other links.
    problems: list[str]


def preview(url: str, job: Job, notify: Callable[[str], None]) -> Preview:
    """Fetch one page under the job's rules. Raises CrawlError if it gives no page."""
    job, lists, logins, _ = check_job(job, notify)
    masking = Masking(job, logins)
    seeds = list(seeds_in(lists))
    tried = request_for(url, {})
    request = _with_body_of_seed(Request(masking.hidden_url(tried.url), bare=tried.bare), seeds)
    page, scheduler = uvloop.run(_fetch(request, _for_one_page(job), logins, notify))
    result, extracted = page.result, page.extracted
    if result.outcome is not Outcome.OK:
        raise CrawlError(f"{page.request.url} failed ({result.outcome}): {result.error}")
    scope = Scope(job, masking)
    for seed in seeds:
        scope.add_seed(seed)
    if not (seeds and (not job.scope.grows_with_seeds or scope.seed_scope.holds(page.request.url))):
        scope = scheduler.admission.scope  # The job's own seeds do not lead here, so the page counts as a seed.
    reasons = {link: _reason_to_skip(link, page, scope, scheduler, masking) for link in page.links.anchors}
    return Preview(
        url=page.request.url,
        status=result.status,
        content_type=page.content_type,
        title=page.title,
        rendered=page.dom is not None,
        main_text=extracted.main_text,
        markdown=extracted.markdown,
        detected_language=extracted.detected_language,
        fields=json.loads(extracted.fields or "{}"),
        items={name: [] for name in job.items} | json.loads(extracted.items or "{}"),
        unconverted=dict(extracted.unconverted),
        links=[link for link, reason in reasons.items() if reason is None],
        skipped_links={link: reason for link, reason in reasons.items() if reason},
        problems=[problem for problem in (page.render_error, extracted.error) if problem],
    )


def _with_body_of_seed(request: Request, seeds: list[Request]) -> Request:
    """If the job requests this URL only with a method and a body, the first such request is the one to try."""
    same_url = [seed for seed in seeds if without_route(seed.url) == request.url and has_payload(seed.url)]
    return same_url[0] if same_url and all(seed.url != request.url for seed in seeds) else request


def _for_one_page(job: Job) -> Job:
    """Turn off whatever would make requests of its own, or wait for long while the user is watching."""
    changes = {
        "sitemaps": False,
        "check_links": False,
        "budgets": False,
        "order": "bfs",
        "limits": Limits(max_depth=job.limits.max_depth),
        "forms": job.forms.model_copy(update={"submit": False, "allow": []}),
        "fetch": job.fetch.model_copy(update={"retries": 0, "bandwidth": None}),
        "network": job.network.model_copy(update={"patience": 0.0}),
    }
    return job.model_copy(update=changes)


async def _fetch(request: Request, job: Job, logins: Logins, notify: Callable[[str], None]) -> tuple[Fetch, Scheduler]:
    local = LocalFetch(job, logins, notify)
    return await local.page(request), local.scheduler


def _reason_to_skip(url: str, page: Fetch, scope: Scope, scheduler: Scheduler, masking: Masking) -> str | None:
    """robots.txt counts only for the origins whose file was read on the way to the page."""
    request = Request(url, 1, page.request.url, nofollow=url in page.links.nofollow, unsafe=url in page.links.unsafe)
    if refusal := scope.refusal(request):
        reason, _detail = refusal
        return reason.value
    origin = scheduler.host_table.origins.get(origin_of(url))
    is_forbidden = origin and origin.robots and not origin.robots.allows(masking.true_url(url))
    return Skip.ROBOTS.value if is_forbidden else None
