"""`raycrawl coverage`: print how complete a crawl is. analysis/coverage/ works out the figures."""

from typing import Annotated

import typer

from raycrawl.analysis.coverage import text
from raycrawl.analysis.coverage.coverage import USUAL_MULTIPLES, Coverage
from raycrawl.analysis.coverage.horizon import Goal
from raycrawl.analysis.opening.facts import activity_of, facts_of
from raycrawl.analysis.opening.sections import opening
from raycrawl.analysis.opening.verdict import verdict
from raycrawl.cli.options import FolderArgument, Format, FormatOption, MemoryOption
from raycrawl.cli.output.documents import memory_in_bytes, print_sections
from raycrawl.cli.output.formats import to_json
from raycrawl.errors import BadInput
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.snapshot import MEMORY, Snapshot

_DEFAULT_MEMORY = f"{MEMORY / 10**9:g}GB"
_LARGEST_MULTIPLE = 1000


def main(
    folder: FolderArgument,
    at: Annotated[
        list[float] | None, typer.Option(metavar="MULTIPLE", help="Forecast for this many times the pages: 2 and 10.")
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="GOAL", help="Say what it takes to reach 90%, urls=N or hosts=N.")
    ] = None,
    memory: MemoryOption = _DEFAULT_MEMORY,
    form: FormatOption = Format.TABLE,
) -> None:
    multiples = list(dict.fromkeys(at or USUAL_MULTIPLES))
    for multiple in multiples:
        if not 1 <= multiple <= _LARGEST_MULTIPLE:
            raise BadInput(f"--at takes a multiple of the crawl from 1 to {_LARGEST_MULTIPLE:,}, not {multiple:g}")
    goals = [Goal.parse(goal) for goal in target or []]
    crawl, memory_limit = Folder(folder), memory_in_bytes(memory)
    activity, snapshot = activity_of(crawl), Snapshot(crawl, memory_limit)
    figures = Coverage(snapshot).describe(multiples, goals)
    facts = facts_of(snapshot, figures, activity)
    if form is Format.JSON:
        print(to_json({"verdict": " ".join(verdict(facts))} | figures))
    else:
        print_sections([*opening(facts), *text.details(figures)])
