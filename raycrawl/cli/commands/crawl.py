"""The commands that crawl."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import raycrawl
from raycrawl.cli.output.formats import print_table, say
from raycrawl.cli.output.progress import ProgressLine, closing_words
from raycrawl.cluster.run import run_crawl
from raycrawl.cluster.runner import RunOptions
from raycrawl.config.job import Job
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import Settings, assign, make_job, nested, read_job_file
from raycrawl.store.runs.stored_job import stored_settings
from raycrawl.summaries import RecrawlSummary, Summary

_LIST_ENDINGS = (".txt", ".csv", ".tsv", ".gz", ".bz2", ".xz", ".zst")
_DEMO_QUERY = """select target, title, count(*) as inlinks
from links join pages on url = target
group by all order by inlinks desc limit 5"""


@dataclass(frozen=True)
class Arguments:
    sources: list[str]
    seeds_file: str | None
    out: str | None
    assignments: list[str]

    def job(self) -> Job:
        """Flags win over the job file. Without a job file, a crawl that resumes starts from its last settings."""
        job_files = [source for source in self.sources if _is_job_file(source)]
        urls = [source for source in self.sources if source not in job_files]
        if len(job_files) > 1:
            raise BadInput(f"give one job file, not {len(job_files)}")
        for url in urls:
            if "://" not in url and url.lower().endswith(_LIST_ENDINGS) and _could_be_a_file(url):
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


def _could_be_a_file(source: str) -> bool:
    return "/" not in source or Path(source).parent.is_dir()


def crawl(job: Job, *, address: str | None = None, dashboard: bool = False, retry_failed: bool = False) -> Summary:
    line = ProgressLine()
    try:
        summary = run_crawl(job, RunOptions(line.say, line.show, address, dashboard), retry_failed=retry_failed)
    finally:
        line.clear()
    say(closing_words(summary))
    return summary


def exit_status(summary: Summary | RecrawlSummary) -> int:
    if summary.ended == "interrupted":
        return 130
    return 0 if summary.pages else 1


def demo(out: str | None) -> Summary:
    from raycrawl.sim.server import serving
    from raycrawl.sim.web import SyntheticWeb

    if out and stored_settings(out):
        raise BadInput(f"{out} already holds a crawl; give the demo a new folder")
    out = out or tempfile.mkdtemp(prefix="raycrawl-demo-")
    with serving(SyntheticWeb()) as web:
        say(f"Crawling a synthetic web of {web.domains} domains, served on 127.0.0.1:{web.port}.")
        settings = {
            "seeds": [web.url(0)],
            "out": out,
            "contact": "demo@raycrawl.test",
            "scope.mode": "any",
            "network": {"allow": ["127.0.0.1/32"], "hosts": {"*.test": "127.0.0.1"}},
            "politeness": {"delay": 0.01, "address_delay": 0},  # the one server is our own
        }
        summary = crawl(make_job(nested(settings)))
    if summary.pages:
        print(f"\n{_DEMO_QUERY}\n")
        result = raycrawl.open(out).sql(_DEMO_QUERY)
        print_table(result.columns, result.fetchall())
    return summary
