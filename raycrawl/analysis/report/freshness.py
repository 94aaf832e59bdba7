"""The estimate of how fresh a crawl's pages are now, for the report and for `raycrawl status`."""

import time

from raycrawl.analysis.presentation.document import Block, duration, listed, percent, sparse_table
from raycrawl.inputs.job_file import make_job, nested
from raycrawl.schedule.recrawl.planner import Planner, PlanTerms
from raycrawl.store.query.history import History
from raycrawl.store.query.link_graph import best_ranks
from raycrawl.store.query.reader import Record
from raycrawl.summaries import Freshness

_URLS_IN_SAMPLE = 50_000
_ROUNDS_SHOWN = 20
_LEAST_AGE_SHOWN = 60.0
_MOST_COVERAGE_SHOWN = 0.999


def freshness_of(history: History, waiting_share: float) -> Freshness | None:
    """Estimate from a sample of the pages, as a recrawl's planner would. Return None if the crawl has no page.

    `waiting_share` is the number of URLs that are waiting or left out, divided by the number that are finished.
    """
    job = make_job(nested({"recrawl": history.settings.get("recrawl")}))
    ranks = best_ranks(history.folder) if job.recrawl.importance == "pagerank" else None
    urls, _ = history.gather(0, most=_URLS_IN_SAMPLE, ranks=ranks)
    planner = Planner(job, time.time(), 0.0, urls, PlanTerms())
    for pages, visits in history.parts():
        planner.add_batch(pages, visits)
    return planner.freshness(waiting_share)


def in_words(estimate: Freshness, *, is_recrawled: bool) -> str:
    basis = "" if is_recrawled else "; a rough guess, until `raycrawl recrawl` has seen how the pages change"
    clauses = [f"about {estimate.freshness:.1%} of the pages match the live web"]
    if estimate.age >= _LEAST_AGE_SHOWN:
        clauses.append(f"the average page has been out of date for {duration(estimate.age)}")
    if estimate.coverage < _MOST_COVERAGE_SHOWN:
        clauses.append(f"the crawl holds {percent(estimate.coverage)} of the pages known or expected")
    return listed(clauses) + basis


def freshness_figures(history: History, waiting_share: float) -> Record:
    """Return the report's key `freshness`: the estimates, and the counts of each round of recrawling."""
    estimate = freshness_of(history, waiting_share)
    figures = estimate._asdict() if estimate else dict.fromkeys(Freshness._fields)
    return figures | {"rounds": [counts._asdict() for counts in history.round_counts()]}


def freshness_text(figures: Record) -> list[Block]:
    """Until a recrawl has seen how the pages change, the estimate is only a guess, and is not shown."""
    if figures["freshness"] is None or not figures["rounds"]:
        return []
    words = in_words(Freshness(**{name: figures[name] for name in Freshness._fields}), is_recrawled=True)
    keys = ("round", "requests", "unchanged", "failed", "created", "updated", "deleted")
    headings = "|".join(f">{key}" for key in keys)
    rows = ([counts[key] for key in keys] for counts in figures["rounds"][-_ROUNDS_SHOWN:])
    return [f"By estimate, {words}.", *sparse_table("The latest rounds of recrawling", headings, rows)]
