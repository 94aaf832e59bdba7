"""Getting a folder ready for a run. All input is checked before anything is written."""

import os
import secrets
import ssl
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from raycrawl.config.commands import Overrides
from raycrawl.config.job import Job, PageRank, Traps
from raycrawl.config.plugins import module_folder
from raycrawl.config.values import ORDERS
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import Settings
from raycrawl.inputs.seed_files import read_seed_file
from raycrawl.inputs.seeds import request_for
from raycrawl.processing.extraction import check_extraction
from raycrawl.records.decisions import Command, SeedAdded
from raycrawl.records.outcomes import Skip
from raycrawl.store.files.folder import FORMAT, Folder, Run
from raycrawl.store.query.journal import Journal
from raycrawl.store.runs import upgrade
from raycrawl.store.runs.examples import example_urls, read_example_file
from raycrawl.store.runs.stored_job import require_secrets, to_store
from raycrawl.store.tables.columns import ColumnRegistry, selected_columns
from raycrawl.store.tables.command_log import give_commands
from raycrawl.store.tables.merge import settle_merges
from raycrawl.store.tables.writer import DecisionWriter, write_empty_tables
from raycrawl.web.html.markup import HAS_SCANNER
from raycrawl.web.http.body_variables import Variable, secrets_for, variables_in
from raycrawl.web.http.logins import Logins, NamedHosts
from raycrawl.web.http.masking import Masking
from raycrawl.web.urls import normalise_route


class CheckedInput(NamedTuple):
    """The checked input of a run that has not begun."""

    job: Job
    folder: Folder
    seeds: dict[str, bool]  # This says of each seed's URL whether it was given with no scheme.
    logins: Logins
    body_variables: Sequence[Variable] = ()  # The bodies of this run's seeds and of earlier ones name these.


def check_input(job: Job, warn: Callable[[str], None]) -> CheckedInput:
    """Check everything that the user gave, and read the seeds. This raises `BadInput`, and writes nothing."""
    if job.out is None:
        raise BadInput("no output folder: give --out DIR, or `out` in the job")
    folder = Folder(job.out)
    manifest = folder.manifest()
    is_new = manifest is None
    require_secrets(job)
    job = _with_order_checked(with_plugins_checked(_with_ca_file_checked(job)), warn)
    logins = Logins(job.fetch.hosts, os.environ)
    given = read_seeds(job, warn)
    earlier = {(host, name) for host, name in (manifest or {}).get("body_variables", ())}
    variables = sorted(earlier | variables_in(given))
    hidden = Masking(job, logins).hidden_url
    seeds = {hidden(url): bare for url, bare in given.items()}
    logins.secrets += secrets_for(variables, os.environ)
    if not seeds and is_new:
        seeds = dict.fromkeys(example_urls(job), False)
    if not seeds and is_new:
        raise BadInput("no seeds: give a URL, --seeds FILE, or `seeds` in the job")
    if not job.contact:
        warn("no contact is set, so site owners cannot reach you; add --set contact=YOUR-URL-OR-ADDRESS")
    if not HAS_SCANNER:
        warn("this copy of raycrawl has no compiled HTML scanner, so it is slower: see docs/performance.md")
    return CheckedInput(job, folder, seeds, logins, variables)


def begin_run(plan: CheckedInput, overrides: Overrides, *, retry_failed: bool = False) -> Run:
    """Tidy up after the run before, and record the new run and its new seeds. The caller holds the folder's claim."""
    job, folder, seeds = plan.job, plan.folder, plan.seeds
    manifest = folder.manifest()
    number, token = manifest.get("runs", 0) + 1 if manifest else 1, secrets.token_hex(8)
    folder.remove_partial_files()
    if manifest and (overruled := _changed_keys(overrides.settings, manifest.get("job", {}), job)):
        give_commands(folder, number, [Command("set", key=key) for key in overruled])
    if manifest:  # This comes before the new manifest is written, since only the old one tells what has changed.
        _reconsider(folder, number, job, manifest)
    folder.write_manifest(
        run_format=FORMAT, runs=number, token=token, job=to_store(job), body_variables=plan.body_variables
    )
    ColumnRegistry(folder).announce(selected_columns(job))
    write_empty_tables(folder)
    settle_merges(folder)
    decisions = DecisionWriter(folder, number, "start")
    known: set[tuple[str, int]] = set()
    if manifest:
        journal = Journal(folder)
        known = journal.seeds()
        if retry_failed:
            decisions.record(journal.requeue_failed())
    # An example gets depth 1, so that it brings nothing into the scope as a seed would.
    examples = (SeedAdded(url, "example", depth=1) for url in example_urls(job) if url not in seeds)
    given = chain((seed_decision(url, bare) for url, bare in seeds.items()), examples)
    decisions.record(seed for seed in given if (seed.url, seed.depth) not in known)
    decisions.flush()
    return Run(job.model_copy(update={"seeds": []}), folder, number, token, logins=plan.logins)


def _reconsider(folder: Folder, run: int, job: Job, manifest: Settings) -> None:
    """Queue again what an earlier run refused for good, if this job or this release would not have."""
    before = manifest.get("job", {})
    traps_before, hosts_before = Traps.model_validate(before.get("traps", {})), before.get("fetch", {}).get("hosts", {})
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


def seed_decision(url: str, bare: bool) -> SeedAdded:
    return SeedAdded(url, "bare" if bare else None)


def _changed_keys(keys: Iterable[str], before: Settings, job: Job) -> list[str]:
    """Return those of the overridden keys that the job changes. Such a change replaces the operator's command."""
    old, new = before.get("politeness", {}), job.politeness.model_dump()
    return [key for key in keys if old.get(name := key.removeprefix("politeness.")) != new[name]]


def read_seeds(job: Job, warn: Callable[[str], None]) -> dict[str, bool]:
    """Return each seed's URL, with whether it was given with no scheme."""
    seeds: dict[str, bool] = {}
    for given in job.seeds:
        seed = request_for(given, job.fetch.headers)
        seeds[seed.url] = seed.bare
    if job.seeds_file:
        listed = {seed.url: seed.bare for seed in read_seed_file(job.seeds_file, warn, job.seeds_column)}
        if not listed and not seeds:
            raise BadInput(f"no seeds in {job.seeds_file}")
        seeds |= listed
    return seeds


def _with_ca_file_checked(job: Job) -> Job:
    if job.fetch.ca_file is None:
        return job
    path = _absolute(job.fetch.ca_file)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise BadInput(f"cannot use fetch.ca_file {job.fetch.ca_file}: {cause}") from None
    return job.model_copy(update={"fetch": job.fetch.model_copy(update={"ca_file": path})})


def _with_order_checked(job: Job, warn: Callable[[str], None]) -> Job:
    """Check the settings of the crawl order. Their paths become absolute, so that the crawl resumes from any folder."""
    if (job.focus.keywords or job.focus.examples) and job.order in ORDERS and job.order != "focused":
        warn(f"focus only scores the pages, since the order is {job.order}; --set order=focused follows the topic")
    for name in job.focus.examples:
        if not normalise_route(name):
            read_example_file(name)
    examples = [normalise_route(name) or _absolute(name) for name in job.focus.examples]
    if start := job.pagerank.start:
        if job.order == "pagerank":
            Folder(start).require_crawl()
        else:
            warn(f"pagerank.start has no effect, since the order is {job.order}")
    pagerank = PageRank(start=start and (start if "://" in start else _absolute(start)))
    return job.model_copy(update={"focus": job.focus.model_copy(update={"examples": examples}), "pagerank": pagerank})


def _absolute(name: str) -> str:
    return str(Path(name).expanduser().absolute())


def with_plugins_checked(job: Job) -> Job:
    """Load the plug-ins. Add their folders to `plugins.path`, so that a worker or a later run finds them too."""
    given = list(map(_absolute, job.plugins.path))
    job = job.model_copy(update={"plugins": job.plugins.model_copy(update={"path": given})})
    check_extraction(job)
    homes = filter(None, map(module_folder, job.import_paths.values()))
    return job.model_copy(
        update={"plugins": job.plugins.model_copy(update={"path": [*dict.fromkeys([*homes, *given])]})}
    )
