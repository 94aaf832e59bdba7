"""Getting a folder ready for a run, once its input has been checked."""

import secrets
from collections.abc import Iterable

from raycrawl.config.commands import Overrides
from raycrawl.config.job import Job, Traps
from raycrawl.inputs.job_file import Settings
from raycrawl.records.decisions import Command, SeedAdded
from raycrawl.records.outcomes import Skip
from raycrawl.store.export.views_file import ViewsFile
from raycrawl.store.files.folder import FORMAT, Folder, Run
from raycrawl.store.resume.journal import Journal
from raycrawl.store.runs import upgrade
from raycrawl.store.runs.examples import example_urls
from raycrawl.store.runs.input_checks import CheckedInput
from raycrawl.store.runs.long_list import note_all_stored, unstored_lists_note
from raycrawl.store.runs.seed_lists import new_lists, store_lists, write_empty_list
from raycrawl.store.runs.stored_job import to_store
from raycrawl.store.tables.columns import ColumnRegistry, selected_columns
from raycrawl.store.tables.command_log import give_commands
from raycrawl.store.tables.merge import settle_merges
from raycrawl.store.tables.writer import DecisionWriter, write_empty_tables
from raycrawl.version import hashing_libraries
from raycrawl.web.http.logins import NamedHosts


def begin_run(checked: CheckedInput, overrides: Overrides, *, retry_failed: bool = False) -> Run:
    """Tidy up after the run before, and record the new run and its new seeds. The caller holds the folder's claim.

    If the input has a `long_list`, the caller must store it with a `LongList`.
    """
    job, folder = checked.job, checked.folder
    lists = new_lists(checked.folder, checked.seeds)
    manifest = folder.manifest()
    number = manifest.get("runs", 0) + 1 if manifest else 1
    token = secrets.token_hex(8)
    folder.remove_partial_files()
    if manifest and (overruled := _changed_keys(overrides.settings, manifest.get("job", {}), job)):
        give_commands(folder, number, [Command("set", key=key) for key in overruled])
    if manifest:  # This comes before the new manifest is written, since only the old one tells what has changed.
        _reconsider(folder, number, job, manifest)
    folder.write_manifest(
        run_format=FORMAT,
        runs=number,
        token=token,
        job=to_store(job),
        body_variables=checked.body_variables,
        **unstored_lists_note(lists),
    )
    run = Run(
        job.model_copy(update={"seeds": []}),
        folder,
        number,
        token,
        logins=checked.logins,
        libraries=hashing_libraries(),
    )
    ColumnRegistry(folder).announce(selected_columns(job))
    write_empty_tables(folder)
    settle_merges(folder)
    write_empty_list(folder)
    store_lists(run, [each for each in lists if each is not checked.long_list])
    if lists and not checked.long_list:
        note_all_stored(folder)
    ViewsFile(folder).update()
    decisions = DecisionWriter(folder, number, "start")
    if manifest and retry_failed:
        decisions.record(Journal(folder).requeue_failed())
    if examples := list(example_urls(job)):
        # An example gets depth 1, so that it brings nothing into the scope as a seed would.
        decisions.record(SeedAdded(url, "example", depth=1) for url in Journal(folder).not_added(examples))
    decisions.flush()
    return run


def _reconsider(folder: Folder, run: int, job: Job, manifest: Settings) -> None:
    """Queue again what an earlier run refused for good, if this job or this release would not have."""
    before = manifest.get("job", {})
    traps_before = Traps.model_validate(before.get("traps", {}))
    hosts_before = before.get("fetch", {}).get("hosts", {})
    decisions = DecisionWriter(folder, run, "reconsidered")
    if upgrade.is_needed(folder):
        write_empty_tables(folder)  # The first run may have been killed before it wrote them.
        decisions.record(upgrade.decisions(Journal(folder), job))
    elif job.traps != traps_before:
        is_more_patient = job.traps.patience > traps_before.patience
        trapped = Journal(folder).requeue_skipped(Skip.TRAP)
        decisions.record(each for each in trapped if is_more_patient or job.traps.allows(each.url))
    if any(host.own and not hosts_before.get(name, {}).get("own") for name, host in job.fetch.hosts.items()):
        is_own = NamedHosts(job).is_own
        decisions.record(each for each in Journal(folder).requeue_skipped(Skip.ROBOTS) if is_own(each.url))
    decisions.flush()


def _changed_keys(keys: Iterable[str], before: Settings, job: Job) -> list[str]:
    """Return those of the overridden keys that the job changes. Such a change replaces the operator's command."""
    old = before.get("politeness", {})
    new = job.politeness.model_dump()
    return [key for key in keys if old.get(name := key.removeprefix("politeness.")) != new[name]]
