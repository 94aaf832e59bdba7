"""`raycrawl logs`. It never imports Ray."""

import sys
from dataclasses import dataclass
from pathlib import Path

from raycrawl.analysis.logs.figures import figures_of
from raycrawl.analysis.logs.naming import OwnNames, name_clients
from raycrawl.analysis.logs.outline import sections
from raycrawl.analysis.logs.reading import Log
from raycrawl.analysis.logs.rules import read_robots_file
from raycrawl.analysis.logs.verifying import domains_with, verify
from raycrawl.cli.output.documents import checked_html_path, memory_in_bytes, print_sections, saving
from raycrawl.cli.output.formats import say, to_json
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import make_job
from raycrawl.store.query.reader import Record

_ON_TERMINAL, _IN_HTML = 10, 100


@dataclass(frozen=True)
class LogStudy:
    sources: list[str]
    agents: list[str]
    ranges: list[str]
    robots: Path | None
    site: str | None
    verifies: bool
    domains: list[str]
    nameservers: list[str]
    memory: str

    def show(self, html: Path | None, form: str) -> None:
        html, figures = checked_html_path(html), self._figures()
        if form == "json":
            print(to_json(figures))
        else:
            print_sections(sections(figures, _ON_TERMINAL, {}))
        if html:
            from raycrawl.analysis.logs.plots import plots_of
            from raycrawl.analysis.presentation.html import html_of  # matplotlib is slow to import

            more = f" and {len(self.sources) - 1} more" * (len(self.sources) > 1)
            title = (
                f"Crawlers in {self.sources[0] if self.sources and self.sources[0] != '-' else 'an access log'}{more}"
            )
            with saving(html):
                html.write_bytes(html_of(title, sections(figures, _IN_HTML, plots_of(figures))))
            say(f"The whole report, with plots, is in {html}")

    def _figures(self) -> Record:
        if not self.sources and sys.stdin.isatty():
            raise BadInput("give access logs, - for stdin, or a crawl's folder")
        if (self.domains or self.nameservers) and not self.verifies:
            raise BadInput("--domain and --nameserver go with --verify")
        own, domains = OwnNames.parse(self.agents, self.ranges), domains_with(self.domains)
        nameservers = make_job({"network": {"nameservers": self.nameservers}}).network.nameservers
        robots = read_robots_file(self.robots) if self.robots else None
        log = Log(memory_in_bytes(self.memory), self.site and self.site.lower().partition(":")[0].rstrip("."))
        log.read(self.sources or ["-"], say)
        if not log.value("select count(*) from _requests"):
            raise BadInput(
                f"no line names the site {self.site}" if self.site and log.lines else "there is no request to look at"
            )
        name_clients(log, own)
        return figures_of(log, robots, verify(log, domains, nameservers) if self.verifies else None)
