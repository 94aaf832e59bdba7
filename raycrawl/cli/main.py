"""The commands and their flags. Each imports its work when it runs, so that `--help` and `sql` start quickly."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from raycrawl.cli.output import formats as render
from raycrawl.errors import BadInput, CrawlError
from raycrawl.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class SqlFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


class Verb(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"
    STOP = "stop"
    ADD = "add"
    BLOCK = "block"
    UNBLOCK = "unblock"
    SET = "set"


FolderArgument = Annotated[str, typer.Argument(metavar="DIR", help="The folder of a crawl.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a job key, such as politeness.delay=2.")
]
AddressOption = Annotated[str | None, typer.Option(metavar="RAY", help="Join this Ray cluster.")]
DashboardOption = Annotated[bool, typer.Option("--dashboard", help="Start the Ray dashboard too.")]
SummaryOption = Annotated[Format, typer.Option("--format", help="With json, the summary goes to stdout.")]
MemoryOption = Annotated[str, typer.Option(metavar="SIZE", help="For the queries; beyond it they use the disk.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"raycrawl {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A polite web crawler on Ray that turns sites into a table."""


@app.command()
def crawl(
    sources: Annotated[list[str] | None, typer.Argument(metavar="[URL... | JOB.yaml]", help="Seeds, or a job.")] = None,
    seeds: Annotated[str | None, typer.Option(metavar="FILE", help="A list of URLs or domains; - for stdin.")] = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Where the crawl goes, or resumes.")] = None,
    assignments: SetOption = None,
    address: AddressOption = None,
    dashboard: DashboardOption = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Queue failed URLs again.")] = False,
    form: SummaryOption = Format.TABLE,
) -> None:
    """Crawl from seeds into a folder, or resume the crawl that is there."""
    from raycrawl.cli.commands import crawl as crawling

    job = crawling.Arguments(sources or [], seeds, out, assignments or []).job()
    summary = crawling.crawl(job, address=address, dashboard=dashboard, retry_failed=retry_failed)
    if form is Format.JSON:
        print(render.to_json(summary._asdict()))
    raise typer.Exit(crawling.exit_status(summary))


@app.command()
def recrawl(
    folder: FolderArgument,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="The most page requests. Default: every page.")
    ] = None,
    continuous: Annotated[bool, typer.Option("--continuous", help="Go on until stopped.")] = False,
    rate: Annotated[str | None, typer.Option(metavar="N/s", help="With --continuous: 1/s, or such as 500/d.")] = None,
    assignments: SetOption = None,
    address: AddressOption = None,
    dashboard: DashboardOption = False,
    form: SummaryOption = Format.TABLE,
) -> None:
    """Bring a crawl up to date: visit its pages again, follow new links, and list what has changed."""
    from raycrawl.cli.commands import crawl as crawling
    from raycrawl.cli.commands import recrawl as recrawling
    from raycrawl.cluster.recrawl import Terms

    if rate is not None and not continuous:
        raise BadInput("--rate goes with --continuous; one round goes as fast as politeness allows")
    assignments = (assignments or []) + [f"recrawl.rate={rate}"] * (rate is not None)
    summary = recrawling.recrawl(folder, assignments, Terms(budget, continuous), address, dashboard)
    if form is Format.JSON:
        print(render.to_json(summary._asdict()))
    raise typer.Exit(crawling.exit_status(summary))


@app.command()
def sql(
    folder: FolderArgument,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL.")],
    form: Annotated[SqlFormat, typer.Option("--format")] = SqlFormat.TABLE,
) -> None:
    """Query a crawl: pages, links, fetches, urls, skipped, frontier, hosts, changes, sitemaps, host_graph and more."""
    from raycrawl.cli.commands import sql as reading

    reading.sql(folder, query, form)


@app.command()
def extract(
    folder: FolderArgument,
    job: Annotated[Path | None, typer.Argument(metavar="[JOB.yaml]", help="Default: the last run's fields.")] = None,
    assignments: SetOption = None,
    address: AddressOption = None,
    form: SummaryOption = Format.TABLE,
) -> None:
    """Extract fields and text again, from the stored bodies. No request is made."""
    from raycrawl.cli.commands import extract as extracting

    summary = extracting.extract(folder, job, assignments or [], address)
    if form is Format.JSON:
        print(render.to_json(summary._asdict()))


@app.command()
def export(
    folder: FolderArgument,
    warc: Annotated[str | None, typer.Option(metavar="DEST", help="A folder for .warc.gz files.")] = None,
    jsonl: Annotated[str | None, typer.Option(metavar="FILE", help="JSON Lines; - for stdout.")] = None,
    csv: Annotated[str | None, typer.Option(metavar="FILE", help="CSV; - for stdout.")] = None,
    parquet: Annotated[str | None, typer.Option(metavar="FILE", help="One Parquet file.")] = None,
    query: Annotated[str | None, typer.Option(metavar="SQL", help="Default: each page's text and fields.")] = None,
    everything: Annotated[bool, typer.Option("--include-noindex", help="Keep noindex and noarchive pages.")] = False,
    form: SummaryOption = Format.TABLE,
) -> None:
    """Write a crawl as WARC, or a query as JSON Lines, CSV or Parquet."""
    from raycrawl.cli.commands import export as exporting

    targets = {"warc": warc, "jsonl": jsonl, "csv": csv, "parquet": parquet}
    exporting.export(
        folder, {kind: name for kind, name in targets.items() if name is not None}, query, everything, form
    )


@app.command()
def why(
    folder: FolderArgument,
    url: Annotated[str, typer.Argument(metavar="URL")],
    form: Annotated[Format, typer.Option("--format")] = Format.TABLE,
) -> None:
    """Say what became of a URL, and which links led to it."""
    from raycrawl.cli.commands import sql as reading

    reading.why(folder, url, form)


@app.command()
def status(folder: FolderArgument, form: Annotated[Format, typer.Option("--format")] = Format.TABLE) -> None:
    """Show a crawl's progress, its freshness, its busiest and failing hosts, and what limits its rate."""
    from raycrawl.cli.commands import status

    status.show(folder, form)


@app.command()
def coverage(
    folder: FolderArgument,
    at: Annotated[
        list[float] | None, typer.Option(metavar="MULTIPLE", help="Forecast for this many times the pages: 2 and 10.")
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="GOAL", help="Say what it takes to reach 90%, urls=N or hosts=N.")
    ] = None,
    memory: MemoryOption = "2.5GB",
    form: Annotated[Format, typer.Option("--format")] = Format.TABLE,
) -> None:
    """Say how complete a crawl is, and what more crawling would bring."""
    from raycrawl.cli.commands import report as documenting

    documenting.coverage(folder, at or [], target or [], memory, form)


@app.command()
def report(
    folder: FolderArgument,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: DIR/report.html.")] = None,
    base: Annotated[str | None, typer.Option(metavar="DIR | CSV", help="A crawl, or TLD counts, to compare.")] = None,
    memory: MemoryOption = "2.5GB",
    form: Annotated[Format, typer.Option("--format")] = Format.TABLE,
) -> None:
    """Document a crawl: a summary here, and an HTML file with plots."""
    from raycrawl.cli.commands import report as documenting

    documenting.report(folder, html, base, memory, form)


@app.command()
def logs(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE... | DIR]", help="Access logs, - for stdin, or a crawl.")
    ] = None,
    robots: Annotated[Path | None, typer.Option(metavar="FILE", help="Check crawlers against this robots.txt.")] = None,
    site: Annotated[str | None, typer.Option(metavar="HOST", help="Only the requests to this virtual host.")] = None,
    agent: Annotated[list[str] | None, typer.Option(metavar="NAME=REGEX", help="Name a crawler by user agent.")] = None,
    ranges: Annotated[
        list[str] | None, typer.Option("--range", metavar="NAME=CIDR", help="Name a crawler by its addresses.")
    ] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Check crawlers' addresses by reverse DNS.")] = False,
    domain: Annotated[
        list[str] | None, typer.Option(metavar="NAME=DOMAIN", help="With --verify: where a crawler's hosts are.")
    ] = None,
    nameserver: Annotated[list[str] | None, typer.Option(metavar="ADDRESS", help="With --verify: ask this.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a report with plots.")] = None,
    memory: MemoryOption = "1.1GB",
    form: Annotated[Format, typer.Option("--format")] = Format.TABLE,
) -> None:
    """Say what crawlers do to a site, from its access logs; or what a crawl of ours did."""
    from raycrawl.cli.commands.logs import LogStudy

    study = LogStudy(
        sources or [], agent or [], ranges or [], robots, site, verify, domain or [], nameserver or [], memory
    )
    study.show(html, form)


@app.command()
def control(
    folder: FolderArgument,
    verb: Annotated[Verb, typer.Argument(metavar="pause|resume|stop|add|block|unblock|set")],
    values: Annotated[list[str] | None, typer.Argument(metavar="[URL... | DOMAIN... | KEY=VALUE...]")] = None,
    seeds: Annotated[str | None, typer.Option(metavar="FILE", help="With add: a list of URLs or domains.")] = None,
    seeds_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="With --seeds: a heading or a number. Default: the crawl's.")
    ] = None,
    domain: Annotated[str | None, typer.Option(help="With set politeness.delay: for this domain alone.")] = None,
) -> None:
    """Steer a crawl, running or not. For example: add URL, block DOMAIN, set politeness.delay=2."""
    from raycrawl.cli.commands import control

    control.control(folder, verb, values or [], seeds, domain, seeds_column)


@app.command()
def simulate(
    source: Annotated[
        str | None, typer.Argument(metavar="[EDGES | DIR]", help="An edge list or a crawl. Default: a synthetic web.")
    ] = None,
    policy: Annotated[
        list[str] | None, typer.Option(help="An order, KEY=VALUE settings, or both: 'bfs budgets=false'. Repeat it.")
    ] = None,
    job: Annotated[str | None, typer.Option(metavar="JOB.yaml", help="Settings for every policy.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a job key for every policy.")
    ] = None,
    web: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Shape the web: spam_domains=5.")] = None,
    start: Annotated[list[str] | None, typer.Option(metavar="NODE", help="Make a trial from this node or URL.")] = None,
    trials: Annotated[int, typer.Option(min=0, max=1000, help="Make this many, from random nodes.")] = 0,
    nodes: Annotated[list[int] | None, typer.Option(min=1, max=1024, help="Machines. Repeat it to compare.")] = None,
    cpus: Annotated[int, typer.Option(min=1, max=1024, help="CPUs of each machine.")] = 2,
    pages_per_cpu: Annotated[int, typer.Option(min=1, help="Pages a second that a CPU can handle.")] = 600,
    connections: Annotated[int | None, typer.Option(min=1, help="The most hosts visited at once.")] = None,
    on_topic: Annotated[str | None, typer.Option(metavar="REGEX", help="The URLs that count as on topic.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw to this .png, .svg or .pdf.")] = None,
    recrawl: Annotated[bool, typer.Option("--recrawl", help="Compare revisit policies on a web that changes.")] = False,
    form: Annotated[Format, typer.Option("--format")] = Format.TABLE,
) -> None:
    """Compare policies, or time a crawl, with the real scheduler in virtual time. No request is made."""
    from raycrawl.cli.commands.simulate import Comparison
    from raycrawl.sim.engine import Machines

    machines = [Machines(count, cpus, pages_per_cpu, connections) for count in nodes or [1]]
    comparison = Comparison(
        source, web or [], job, assignments or [], policy or [], start or [], trials, machines, on_topic, plot, recrawl
    )
    comparison.show(form)


@app.command()
def demo(
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Default: a new temporary folder.")] = None,
) -> None:
    """Crawl a synthetic web on this machine, and query it."""
    from raycrawl.cli.commands import crawl as crawling

    raise typer.Exit(crawling.exit_status(crawling.demo(out)))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="raycrawl")
    except CrawlError as error:
        render.say(f"raycrawl: {error}")
        sys.exit(2 if isinstance(error, BadInput) else 1)
