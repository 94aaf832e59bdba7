"""`raycrawl try`: print what a job makes of one page. preview/ fetches it."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from raycrawl.cli.options import Format, FormatOption, SetOption
from raycrawl.cli.output.formats import print_table, say, terminal_width, to_json
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import assign, make_job, read_job_file
from raycrawl.preview.preview import Preview, preview
from raycrawl.text import printable


def main(
    url: Annotated[str, typer.Argument(metavar="URL", help="The page to fetch.")],
    job_file: Annotated[Path | None, typer.Argument(metavar="[JOB.yaml]", help="The job to apply to it.")] = None,
    assignments: SetOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    if "://" not in url and url.lower().endswith((".yaml", ".yml")):
        raise BadInput(f"give the URL first: raycrawl try URL {url}")
    settings = read_job_file(job_file) if job_file else {}
    for assignment in assignments or []:
        assign(settings, assignment)
    page = preview(url, make_job(settings), say)
    if form is Format.JSON:
        print(to_json(page._asdict()))
        return
    _print_page(page)
    _print_extracted(page)
    _print_links(page)


def _print_page(page: Preview) -> None:
    facts = [f"HTTP {page.status}", page.content_type, "rendered" if page.rendered else None, page.title]
    print(printable(f"{page.url}  {', '.join(filter(None, facts))}"))
    for problem in page.problems:
        print(printable(f"problem: {problem}"))


def _print_extracted(page: Preview) -> None:
    if content := page.markdown or page.main_text:
        print(f"\n{'markdown' if page.markdown else 'main_text'}")
        for line in content.expandtabs().split("\n"):
            print(f"  {printable(line)}".rstrip())
    if page.fields:
        print("\nfields")
        print_table(
            ["name", "value"], [(name, to_json(value)) for name, value in page.fields.items()], terminal_width()
        )
    for name, items in page.items.items():
        if items:
            print(f"\nitems.{printable(name)}: {len(items)}")
            rows = [(position, *item.values()) for position, item in enumerate(items, 1)]
            print_table(["position", *items[0]], rows, terminal_width())
    if absent := [name for name, items in page.items.items() if not items]:
        print(f"\nitems with no match on this page: {printable(', '.join(absent))}")
    if page.unconverted:
        counts = ", ".join(f"{key} {count}" for key, count in page.unconverted.items())
        print(f"\nvalues that did not convert: {printable(counts)}")


def _print_links(page: Preview) -> None:
    print(f"\nlinks to follow: {len(page.links)}")
    for link in page.links:
        print(f"  {printable(link)}")
    if reasons := Counter(page.skipped_links.values()):
        print(f"links to skip: {', '.join(f'{count} {reason}' for reason, count in reasons.most_common())}")
