"""Checking all that a user gave for a run, before anything is written."""

import os
import ssl
from collections.abc import Callable, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from raycrawl.config.job import Job, PageRank
from raycrawl.config.plugins import module_folder
from raycrawl.config.values import ORDERS
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import Settings
from raycrawl.inputs.lists.seed_lists import SeedList, read_lists
from raycrawl.inputs.seeds import request_for
from raycrawl.processing.extraction.extractor import check_extraction
from raycrawl.store.files.folder import LACKS_SEEDS, Folder
from raycrawl.store.runs.examples import example_urls, read_example_file
from raycrawl.store.runs.stored_job import require_secrets
from raycrawl.web import compiled
from raycrawl.web.http.body_variables import Variable, secrets_for, variables_in
from raycrawl.web.http.logins import Logins
from raycrawl.web.http.masking import Masking
from raycrawl.web.urls import normalise_route


class CheckedJob(NamedTuple):
    """A job that has been checked, with the seeds and the secrets that were read for it."""

    job: Job
    seeds: list[SeedList]
    logins: Logins
    body_variables: Sequence[Variable]  # The bodies of this run's seeds and of earlier ones name these.


class CheckedInput(NamedTuple):
    """The checked input of a run that has not begun."""

    job: Job
    folder: Folder
    seeds: list[SeedList]
    logins: Logins
    body_variables: Sequence[Variable] = ()
    long_list: SeedList | None = None  # This one of `seeds` is to be stored while the run fetches.


def check_input(job: Job, warn: Callable[[str], None], *, may_defer: bool = False) -> CheckedInput:
    """Check everything that the user gave, and read the seeds. This raises `BadInput`, and writes nothing.

    With `may_defer`, a long list becomes the `long_list`, and may not have been read to its end.
    """
    if job.out is None:
        raise BadInput("no output folder: give --out DIR, or `out` in the job")
    folder = Folder(job.out)
    folder.outages.wait_for(job.store.max_outage, warn)
    manifest = folder.manifest()
    is_new = manifest is None
    earlier = {(host, name) for host, name in (manifest or {}).get("body_variables", ())}
    job, seeds, logins, variables = check_job(_with_unstored_list(job, manifest or {}, warn), warn, earlier)
    long_list = next((each for each in seeds if may_defer and each.name and each.is_long), None)
    for each in seeds:
        if each is not long_list:
            each.finish()
    if not seeds and is_new:
        seeds = read_lists(job.model_copy(update={"seeds": list(example_urls(job))}), Masking(job, logins), warn)
    if not seeds and is_new:
        raise BadInput("no seeds: give a URL, --seeds FILE, or `seeds` in the job")
    if not job.contact:
        warn("no contact is set, so site owners cannot reach you; add --set contact=YOUR-URL-OR-ADDRESS")
    if not compiled.IS_BUILT:
        warn("this copy of raycrawl has no compiled HTML scanner, so it is slower: see docs/performance.md")
    _warn_of_missing_content(job, manifest, warn)
    return CheckedInput(job, folder, seeds, logins, variables, long_list)


def check_job(job: Job, warn: Callable[[str], None], earlier_variables: Set[Variable] = frozenset()) -> CheckedJob:
    """The part of `check_input` that needs no folder. The seeds have placeholders for their secrets."""
    require_secrets(job)
    job = _with_order_checked(with_plugins_checked(_with_ca_file_checked(job)), warn)
    logins = Logins(job.fetch.hosts, os.environ)
    with_bodies = (request_for(seed, job.fetch.headers).url for seed in job.seeds if not isinstance(seed, str))
    variables = sorted(earlier_variables | variables_in(with_bodies))
    seeds = read_lists(job, Masking(job, logins), warn)
    logins.secrets += secrets_for(variables, os.environ)
    return CheckedJob(job, seeds, logins, variables)


def _with_unstored_list(job: Job, manifest: Settings, warn: Callable[[str], None]) -> Job:
    """If the last run was killed before it had stored its list, this run reads that list again.

    long_list.py explains the values of the manifest's key.
    """
    unstored = manifest.get(LACKS_SEEDS)
    problem = "the last run ended before it had stored"
    if not isinstance(unstored, str):
        if unstored and not (job.seeds or job.seeds_file):
            raise BadInput(f"{problem} its seeds: give them again")
        return job
    path = None if unstored == "-" else Path(unstored)
    if job.seeds_file:
        if path and path.name != Path(job.seeds_file).expanduser().resolve().name:
            warn(f"{problem} {path}; if you still want that list, give it to a later run")
        return job
    if path and path.exists():
        return job.model_copy(update={"seeds_file": unstored})
    raise BadInput(f"{problem} {path or 'the list that was piped to it'}: give that list again")


def _warn_of_missing_content(job: Job, manifest: Settings | None, warn: Callable[[str], None]) -> None:
    """Warn if some pages will lack the `markdown` or `main_text` that the job asks for.

    A resume does not fetch a stored page again, and a recrawl does not read one that is unchanged.
    """
    if job.markdown and "markdown" in map(str.lower, job.extract):
        warn("extract.markdown hides the column markdown in the view pages; give the field another name")
    if manifest is None:
        return
    before = manifest.get("job", {})
    has_bodies = before.get("store", {}).get("body", True)
    remedy = "run `raycrawl extract` on the folder afterwards" if has_bodies else "crawl into a new folder"
    for key in ("markdown", "main_text"):
        if getattr(job, key) and not before.get(key):
            warn(f"the pages that are already stored get no {key} unless they change; to fill it in, {remedy}")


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
    job = _with_plugin_path(job, given)
    check_extraction(job)
    homes = filter(None, map(module_folder, job.import_paths.values()))
    return _with_plugin_path(job, list(dict.fromkeys([*homes, *given])))


def _with_plugin_path(job: Job, folders: list[str]) -> Job:
    return job.model_copy(update={"plugins": job.plugins.model_copy(update={"path": folders})})
