"""`raycrawl extract`: running a job's selectors and plug-ins again on the bodies that a crawl has stored.

No request is made. One Ray task works on each row group of a file, and one more then replaces the file.
"""

import asyncio
import time
from collections import deque
from collections.abc import Sequence, Set
from contextlib import ExitStack
from functools import reduce
from typing import Any, NamedTuple

from raycrawl.cluster.runner import RunOptions
from raycrawl.cluster.session import ray_session
from raycrawl.cluster.workers.process import prepare_worker
from raycrawl.config.job import Job
from raycrawl.errors import BadInput, CrawlError
from raycrawl.inputs.job_file import Settings, make_job, merged_settings
from raycrawl.processing.extraction.plugin_process import MAX_BATCH, PluginProcess
from raycrawl.records.fetches import Fetch
from raycrawl.store.export.views_file import ViewsFile
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.files.folder import LACKS_SEEDS, Folder, Run
from raycrawl.store.files.outages import signals_end_waiting
from raycrawl.store.query.extraction_counts import extraction_counts
from raycrawl.store.query.summary import MAX_PROBLEMS, SummaryReader
from raycrawl.store.runs.input_checks import with_plugins_checked
from raycrawl.store.runs.reextraction import Extraction, RowGroup, rewrite, row_groups
from raycrawl.store.runs.stored_job import to_store
from raycrawl.store.tables.columns import Column, ColumnRegistry, selected_columns, withdraw_all_but
from raycrawl.store.tables.merge import settle_merges
from raycrawl.store.tables.writer import write_empty_tables
from raycrawl.summaries import ExtractSummary

KEYS = ("extract", "items", "main_text", "markdown", "content", "plugins")

_GROUPS_PER_CPU = 3  # This many row groups are under way at once for each CPU, which bounds the memory.


class _Totals(NamedTuple):
    """What the extraction of some files came to."""

    columns: Set[Column] = frozenset()  # These are the fields that their rows now have.
    pages: int = 0
    without_body: int = 0  # This many pages were left as they were, because their bodies are not stored.

    def plus(self, other: "_Totals | Extraction") -> "_Totals":
        return _Totals(self.columns | other.columns, self.pages + other.pages, self.without_body + other.without_body)


@signals_end_waiting()
def run_extraction(location: str, given: Settings, options: RunOptions) -> ExtractSummary:
    """`given` is laid over the settings of the last run, and holds for later runs too."""
    started, folder = time.monotonic(), Folder(location)
    if other := [str(key) for key in given if str(key).partition(".")[0] not in KEYS]:
        raise BadInput(f"{', '.join(other)} has no bearing on extraction, which takes {', '.join(KEYS)}")
    job = with_plugins_checked(make_job(merged_settings(folder.require_crawl().get("job", {}), given)))
    folder.outages.wait_for(job.store.max_outage, options.notify)
    with ExitStack() as stack:
        claim = stack.enter_context(FolderClaim(folder, options.notify))
        if not SummaryReader(folder).has_bodies():
            raise CrawlError(
                f"{folder.name} holds no body to extract from; a crawl keeps them unless store.body is false"
            )
        home = stack.enter_context(ray_session(options.address, dashboard=options.dashboard, notify=options.notify))
        manifest = folder.require_crawl()
        folder.remove_partial_files()
        kept = {key: manifest[key] for key in ("runs", "token", "body_variables", LACKS_SEEDS) if key in manifest}
        folder.write_manifest(**kept, job=to_store(job))
        write_empty_tables(folder)
        settle_merges(folder)
        ColumnRegistry(folder).announce(selected_columns(job))
        totals = _extract_all(Run(job, folder, manifest["runs"], manifest["token"]), home, claim)
        withdraw_all_but(folder, {*totals.columns, *selected_columns(job)})
        ViewsFile(folder).update()
    reader = SummaryReader(folder)
    errors, causes = reader.plugin_errors(MAX_PROBLEMS)
    counts = extraction_counts(reader)
    seconds = round(time.monotonic() - started, 1)
    return ExtractSummary(folder.name, seconds, totals.pages, totals.without_body, errors, causes, **counts._asdict())


def _extract_all(run: Run, home: str | None, claim: FolderClaim) -> _Totals:
    """Extract from every file of `fetches`, and replace it."""
    import ray
    from ray.exceptions import RayError

    from raycrawl.cluster.workers.nodes import Nodes, explained

    extract = ray.remote(_extract_group)
    replace = ray.remote(_replace_file)
    nodes = Nodes()
    files = deque(run.folder.files("fetches"))
    pending: dict[Any, list[Any]] = {}  # This maps the task that replaces a file to the tasks for its row groups.
    totals = _Totals()
    views_file = ViewsFile(run.folder)
    views_file.update()
    try:
        nodes.check_files(run, lambda: False)
        while files or pending:
            most = _GROUPS_PER_CPU * max(sum(nodes.cpus().values()), 1)
            while files and sum(map(len, pending.values())) < most and claim.is_held():
                name = files.popleft()
                if groups := [extract.remote(run, name, n, home) for n in range(row_groups(run.folder, name))]:
                    pending[replace.remote(run.folder, name, home, *groups)] = groups
            for done in ray.wait(list(pending), timeout=1)[0] if pending else ():
                del pending[done]
                totals = totals.plus(ray.get(done))
                views_file.update()
    except RayError as error:
        raise explained(error) from None
    finally:
        for last, groups in pending.items():
            for task in (last, *groups):
                ray.cancel(task, force=True)
    return totals


def _extract_group(run: Run, name: str, number: int, home: str | None) -> Extraction:
    prepare_worker(home)
    group = RowGroup(run.folder, name, number)
    return group.with_pages(asyncio.run(_extract(run.job, list(group.pages.values()))) if group.pages else [])


async def _extract(job: Job, pages: Sequence[Fetch]) -> list[Fetch]:
    plugin_process = PluginProcess(job, rereads=True)
    try:
        done: list[Fetch] = []
        while len(done) < len(pages):
            done += await plugin_process.process(pages[len(done) : len(done) + MAX_BATCH])
        return done
    finally:
        await plugin_process.close()


def _replace_file(folder: Folder, name: str, home: str | None, *groups: Extraction) -> _Totals:
    """`groups` has the result for each row group of the file."""
    prepare_worker(home)
    totals = reduce(_Totals.plus, groups, _Totals())
    ColumnRegistry(folder).announce(totals.columns)
    rewrite(folder, name, groups)
    return totals
