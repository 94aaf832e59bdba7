"""`raycrawl coverage` and `raycrawl report`. They never import Ray."""

from collections.abc import Sequence
from pathlib import Path

from raycrawl.analysis.coverage import text as coverage_text
from raycrawl.analysis.coverage.coverage import USUAL_MULTIPLES, Coverage
from raycrawl.analysis.coverage.horizon import Goal
from raycrawl.cli.output.documents import checked_html_path, memory_in_bytes, print_blocks, print_sections, saving
from raycrawl.cli.output.formats import say, to_json
from raycrawl.errors import BadInput
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.snapshot import Snapshot

_FARTHEST = 1000
_REPORT = "report.html"


def coverage(location: str, multiples: Sequence[float], targets: Sequence[str], memory: str, form: str) -> None:
    for multiple in multiples:
        if not 1 <= multiple <= _FARTHEST:
            raise BadInput(f"--at takes a multiple of the crawl from 1 to {_FARTHEST:,}, not {multiple:g}")
    at, goals = list(dict.fromkeys(multiples)) or USUAL_MULTIPLES, list(map(Goal.parse, targets))
    described = Coverage(Snapshot(Folder(location), memory_in_bytes(memory))).describe(at, goals)
    if form == "json":
        print(to_json({"verdict": coverage_text.verdict(described)} | described))
    else:
        print_blocks(coverage_text.in_full(described))


def report(location: str, html: Path | None, base: str | None, memory: str, form: str) -> None:
    from raycrawl.analysis.presentation.html import html_of
    from raycrawl.analysis.report import outline  # matplotlib is slow to import
    from raycrawl.analysis.report.comparison import BaseSet
    from raycrawl.analysis.report.report import report_of

    folder, room = Folder(location), memory_in_bytes(memory)
    folder.require_crawl()
    html = checked_html_path(html)
    base_set = None if base is None else BaseSet(base, room)
    snapshot = Snapshot(folder, room)
    covered = Coverage(snapshot)
    figures = report_of(snapshot, covered, base_set)
    name = str(html) if html else f"{folder.name.rstrip('/')}/{_REPORT}"
    if form == "json":
        print(to_json(figures | {"html": name}))
    else:
        print_sections(outline.summary(figures))
    page = html_of(f"Crawl report: {folder.name}", outline.in_full(figures, covered))
    with saving(name):
        if html:
            html.write_bytes(page)
        else:
            file = folder.storage.new_file(_REPORT)
            file.stream.write(page)
            file.commit()
    say(f"The whole report, with plots, is in {name}")
