"""`raycrawl coverage`: print how complete a crawl is. analysis/coverage/ works out the figures."""

from typing import Annotated

import typer

from raycrawl.analysis.coverage import text
from raycrawl.analysis.coverage.coverage import USUAL_MULTIPLES, Coverage
from raycrawl.analysis.coverage.horizon import Goal
from raycrawl.cli.options import FolderArgument, Format, FormatOption, MemoryOption
from raycrawl.cli.output.documents import memory_in_bytes, print_blocks
from raycrawl.cli.output.formats import to_json
from raycrawl.errors import BadInput
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.snapshot import Snapshot

_LARGEST_MULTIPLE = 1000


def main(
    folder: FolderArgument,
    at: Annotated[
        list[float] | None, typer.Option(metavar="MULTIPLE", help="Forecast for this many times the pages: 2 and 10.")
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="GOAL", help="Say what it takes to reach 90%, urls=N or hosts=N.")
    ] = None,
    memory: MemoryOption = "2.5GB",
    form: FormatOption = Format.TABLE,
) -> None:
    multiples = list(dict.fromkeys(at or USUAL_MULTIPLES))
    for multiple in multiples:
        if not 1 <= multiple <= _LARGEST_MULTIPLE:
            raise BadInput(f"--at takes a multiple of the crawl from 1 to {_LARGEST_MULTIPLE:,}, not {multiple:g}")
    goals = [Goal.parse(goal) for goal in target or []]
    figures = Coverage(Snapshot(Folder(folder), memory_in_bytes(memory))).describe(multiples, goals)
    if form is Format.JSON:
        print(to_json({"verdict": text.verdict(figures)} | figures))
    else:
        print_blocks(text.in_full(figures))
