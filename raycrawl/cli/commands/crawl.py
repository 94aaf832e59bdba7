"""`raycrawl crawl`: make a job from the arguments, and run it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from raycrawl.cli.options import AddressOption, DashboardOption, Format, SetOption, SummaryOption
from raycrawl.cli.output.formats import say, to_json
from raycrawl.cli.output.progress import ProgressLine, closing_words, exit_code
from raycrawl.cluster.session import RayLauncher
from raycrawl.cluster.workers.process import keep_arrow_from_pandas
from raycrawl.config.job import Job
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import Settings, assign, make_job, read_job_file
from raycrawl.store.runs.stored_job import stored_settings
from raycrawl.summaries import Summary

_SEED_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".parquet", ".gz", ".bz2", ".xz", ".zst")


def main(
    sources: Annotated[list[str] | None, typer.Argument(metavar="[URL... | JOB.yaml]", help="Seeds, or a job.")] = None,
    seeds: Annotated[str | None, typer.Option(metavar="FILE", help="A list of URLs or domains; - for stdin.")] = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Where the crawl goes, or resumes.")] = None,
    assignments: SetOption = None,
    address: AddressOption = None,
    dashboard: DashboardOption = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Queue failed URLs again.")] = False,
    form: SummaryOption = Format.TABLE,
) -> None:
    job = JobArguments(sources or [], seeds, out, assignments or []).job()
    summary = crawl_with_progress(job, address=address, dashboard=dashboard, retry_failed=retry_failed)
    if form is Format.JSON:
        print(to_json(summary._asdict()))
    raise typer.Exit(exit_code(summary))


def crawl_with_progress(
    job: Job, *, address: str | None = None, dashboard: bool = False, retry_failed: bool = False
) -> Summary:
    """Run the job, and write its progress and its closing summary to stderr."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its other threads would only spin while numpy is imported.
    # The launcher comes before the slow imports, so that the workers' imports run beside them.
    with RayLauncher(address) as launcher:
        from raycrawl.cluster.run import run_crawl
        from raycrawl.cluster.runner import RunOptions

        keep_arrow_from_pandas()
        line = ProgressLine()
        try:
            options = RunOptions(line.say, line.show, address, dashboard)
            summary = run_crawl(job, launcher, options, retry_failed=retry_failed)
        finally:
            line.clear()
    say(closing_words(summary, checks_links=job.check_links, is_list=job.is_list))
    return summary


@dataclass(frozen=True)
class JobArguments:
    """The arguments of the command that describe the job."""

    sources: list[str]  # These are seeds, and at most one job file.
    seeds_file: str | None
    out: str | None
    assignments: list[str]  # These are the KEY=VALUE texts of `--set`.

    def job(self) -> Job:
        """Flags win over the job file. Without a job file, a crawl that resumes starts from its last settings."""
        job_files = [source for source in self.sources if _is_job_file(source)]
        urls = [source for source in self.sources if source not in job_files]
        if len(job_files) > 1:
            raise BadInput(f"give one job file, not {len(job_files)}")
        for url in urls:
            if _looks_like_a_seed_list(url):
                raise BadInput(f"{url} looks like a file; give a list of seeds as --seeds {url}")
        settings = self._applied_to(read_job_file(Path(job_files[0])) if job_files else {}, urls)
        if not job_files and isinstance(settings.get("out"), str):
            settings = self._applied_to(stored_settings(settings["out"]), urls)
        return make_job(settings)

    def _applied_to(self, settings: Settings, urls: list[str]) -> Settings:
        for assignment in self.assignments:
            assign(settings, assignment)
        if urls:
            listed = settings.get("seeds") or []
            settings["seeds"] = (listed if isinstance(listed, list) else [listed]) + urls
        return settings | {key: value for key, value in (("seeds_file", self.seeds_file), ("out", self.out)) if value}


def _is_job_file(source: str) -> bool:
    return "://" not in source and source.lower().endswith((".yaml", ".yml"))


def _looks_like_a_seed_list(source: str) -> bool:
    """`seeds.txt` would be a valid domain. `site.test/list.txt` is taken for a URL, unless such a folder exists."""
    if "://" in source or not source.lower().endswith(_SEED_LIST_SUFFIXES):
        return False
    return "/" not in source or Path(source).parent.is_dir()
