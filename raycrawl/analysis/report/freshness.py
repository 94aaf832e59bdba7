"""How fresh a crawl's pages are likely to be now."""

import time

from raycrawl.analysis.presentation.document import Block, duration, percent, table
from raycrawl.inputs.job_file import make_job, nested
from raycrawl.schedule.recrawl.planner import Planner
from raycrawl.store.query.history import History
from raycrawl.store.query.link_graph import importance
from raycrawl.store.query.reader import Record
from raycrawl.summaries import Freshness

_SAMPLE = 50_000
_ROUNDS_SHOWN = 20


def freshness_of(history: History, waiting_share: float) -> Freshness | None:
    """None if there is no page. `waiting_share` is the number of URLs waiting or left out, for each finished one."""
    job = make_job(nested({"recrawl": history.settings.get("recrawl")}))
    (urls, _), now = history.gather(0, most=_SAMPLE), time.time()
    planner = Planner(job, importance(history.folder, job), now, 0.0, urls)
    for held, looks in history.parts():
        planner.take_in(held, looks)
    return planner.freshness(waiting_share)


def in_words(estimate: Freshness, *, is_recrawled: bool) -> str:
    basis = "" if is_recrawled else "; a rough guess, until `raycrawl recrawl` has seen how the pages change"
    return (
        f"about {percent(estimate.freshness)} of the pages match the live web, their mean age is"
        f" {duration(estimate.age)}, and they are {percent(estimate.coverage)} of the pages known or expected{basis}"
    )


def upkeep_of(history: History, waiting_share: float) -> Record:
    estimate = freshness_of(history, waiting_share)
    figures = estimate._asdict() if estimate else dict.fromkeys(Freshness._fields)
    return figures | {"rounds": [counts._asdict() for counts in history.round_counts()]}


def upkeep_text(upkeep: Record) -> list[Block]:
    if upkeep["freshness"] is None:
        return []
    words = in_words(Freshness(*map(upkeep.__getitem__, Freshness._fields)), is_recrawled=bool(upkeep["rounds"]))
    headings = ">round|>requests|>unchanged|>failed|>created|>updated|>deleted"
    rows = (list(counts.values()) for counts in upkeep["rounds"][-_ROUNDS_SHOWN:])
    return [f"{words[0].upper()}{words[1:]}.", *table("The latest rounds of recrawling", headings, rows)]
