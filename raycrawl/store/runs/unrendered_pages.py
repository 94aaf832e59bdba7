"""Taking up the stored pages that still need rendering, at the start of a run that can render."""

from raycrawl.store.files.folder import NO_NEW_URLS, Run
from raycrawl.store.resume.journal import Journal
from raycrawl.store.tables.writer import DecisionWriter


def queue_for_rendering(run: Run) -> Run | None:
    """Record that those pages are waiting again. Return a short run that fetches only them, if they need one.

    They usually join the other waiting URLs. But under a limit on pages, a new page could then take the place of a
    stored one, and a stored page whose request fails would be counted no longer. In a run of their own they need no
    limit, because that run adds no page. Example pages also have to be rendered before their topic is learned.
    """
    decisions = DecisionWriter(run.folder, run.number, "render")
    decisions.record(Journal(run.folder).requeue_unrendered())
    decisions.flush()
    job, limits = run.job, run.job.limits
    if not (decisions.committed and (limits.max_pages or limits.max_pages_per_host or job.focus.examples)):
        return None
    limits = limits.model_copy(update=dict.fromkeys(("max_pages", "max_pages_per_host", "min_yield")))
    changes = {"order": "bfs", "limits": limits, "budgets": False, "sitemaps": False}
    return run._replace(job=job.model_copy(update=changes), only=NO_NEW_URLS)
