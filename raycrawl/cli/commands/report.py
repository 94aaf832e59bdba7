"""`raycrawl report`: print a summary of a crawl, and write the whole report as HTML. See analysis/report/."""

from pathlib import Path
from typing import Annotated

import typer

from raycrawl.analysis.coverage.coverage import Coverage
from raycrawl.analysis.opening.facts import activity_of, facts_of
from raycrawl.analysis.opening.sections import opening
from raycrawl.analysis.presentation.html import html_of
from raycrawl.analysis.report import outline
from raycrawl.analysis.report.comparison import BaseSet
from raycrawl.analysis.report.report import report_of
from raycrawl.cli.options import FolderArgument, Format, FormatOption, MemoryOption
from raycrawl.cli.output.documents import checked_html_path, memory_in_bytes, print_sections, write_errors_explained
from raycrawl.cli.output.formats import say, to_json
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.snapshot import MEMORY, Snapshot

_DEFAULT_MEMORY = f"{MEMORY / 10**9:g}GB"
_DEFAULT_FILE = "report.html"


def main(
    folder: FolderArgument,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: DIR/report.html.")] = None,
    base: Annotated[str | None, typer.Option(metavar="DIR | CSV", help="A crawl, or TLD counts, to compare.")] = None,
    memory: MemoryOption = _DEFAULT_MEMORY,
    form: FormatOption = Format.TABLE,
) -> None:
    # Every argument is checked first, since the figures of a large crawl take minutes.
    crawl, memory_limit = Folder(folder), memory_in_bytes(memory)
    crawl.require_crawl()
    html = checked_html_path(html)
    base_set = None if base is None else BaseSet(base, memory_limit)

    activity, snapshot = activity_of(crawl), Snapshot(crawl, memory_limit)
    coverage = Coverage(snapshot)
    figures = report_of(snapshot, coverage, base_set)
    first_sections = opening(facts_of(snapshot, figures["coverage"], activity))
    name = str(html) if html else f"{crawl.name.rstrip('/')}/{_DEFAULT_FILE}"
    if form is Format.JSON:
        print(to_json(figures | {"html": name}))
    else:
        print_sections([*first_sections, *outline.summary(figures)])

    page = html_of(f"Crawl report: {crawl.name}", outline.in_full(figures, coverage), first_sections)
    with write_errors_explained(name):
        if html:
            html.write_bytes(page)
        else:
            file = crawl.storage.new_file(_DEFAULT_FILE)
            file.stream.write(page)
            file.commit()
    say(f"The whole report is in {name}")
