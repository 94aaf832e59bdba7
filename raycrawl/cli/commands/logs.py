"""`raycrawl logs`: print what crawlers do to a site, from its access logs. analysis/logs/ works out the figures."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from raycrawl.analysis.logs.crawler_names import CustomNames, name_clients
from raycrawl.analysis.logs.figures import figures_of
from raycrawl.analysis.logs.outline import sections
from raycrawl.analysis.logs.reading.access_log import AccessLog
from raycrawl.analysis.logs.robots_compliance import read_robots_file
from raycrawl.analysis.logs.verification import crawler_domains, verify_crawlers
from raycrawl.cli.options import Format, FormatOption, MemoryOption
from raycrawl.cli.output.documents import checked_html_path, memory_in_bytes, print_sections, write_errors_explained
from raycrawl.cli.output.formats import say, to_json
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import make_job
from raycrawl.store.query.reader import Record

_CRAWLERS_ON_TERMINAL = 10
_CRAWLERS_IN_HTML = 100


def main(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE... | DIR]", help="Access logs, - for stdin, or a crawl.")
    ] = None,
    log_format: Annotated[
        list[str] | None, typer.Option(metavar="FORMAT", help="An Apache LogFormat or an nginx log_format.")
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
    form: FormatOption = Format.TABLE,
) -> None:
    # Every argument is checked first, since a large log takes long to read and stdin can be read only once.
    html = checked_html_path(html)
    if not sources and sys.stdin.isatty():
        raise BadInput("give access logs, - for stdin, or a crawl's folder")
    if (domain or nameserver) and not verify:
        raise BadInput("--domain and --nameserver go with --verify")
    custom_names, domains = CustomNames.parse(agent or [], ranges or []), crawler_domains(domain or [])
    nameservers = make_job({"network": {"nameservers": nameserver or []}}).network.nameservers
    robots_txt = read_robots_file(robots) if robots else None
    sources = sources or ["-"]

    log = _read_log(sources, log_format or [], site, memory_in_bytes(memory))
    name_clients(log, custom_names)
    figures = figures_of(log, robots_txt, verify_crawlers(log, domains, nameservers) if verify else None)
    if form is Format.JSON:
        print(to_json(figures))
    else:
        print_sections(sections(figures, _CRAWLERS_ON_TERMINAL, {}))
    if html:
        _write_html(html, sources, figures)


def _read_log(sources: list[str], log_formats: list[str], site: str | None, memory: int) -> AccessLog:
    log = AccessLog(memory, site and site.lower().partition(":")[0].rstrip("."), log_formats)
    log.read(sources, say)
    if log.value("select count(*) from _requests"):
        return log
    raise BadInput(f"no line names the site {site}" if site and log.lines else "there is no request to look at")


def _write_html(path: Path, sources: list[str], figures: Record) -> None:
    # These are imported only now, because matplotlib and Jinja are slow to import.
    from raycrawl.analysis.logs.plots import plots_of
    from raycrawl.analysis.presentation.html import html_of

    first, *others = sources
    title = f"Crawlers in {'an access log' if first == '-' else first}"
    if others:
        title += f" and {len(others)} more"
    with write_errors_explained(path):
        path.write_bytes(html_of(title, sections(figures, _CRAWLERS_IN_HTML, plots_of(figures))))
    say(f"The whole report, with plots, is in {path}")
