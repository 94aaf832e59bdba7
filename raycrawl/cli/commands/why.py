"""`raycrawl why`: print what became of one URL. analysis/why.py works out the answer."""

from typing import Annotated

import typer

from raycrawl.analysis.why import Explanation, explain
from raycrawl.cli.options import FolderArgument, Format, FormatOption
from raycrawl.cli.output.formats import to_json
from raycrawl.cli.queries import open_crawl
from raycrawl.config.job import Parameters
from raycrawl.store.files.folder import Folder
from raycrawl.text import printable


def main(
    folder: FolderArgument, url: Annotated[str, typer.Argument(metavar="URL")], form: FormatOption = Format.TABLE
) -> None:
    crawl = Folder(folder)
    parameters = Parameters.model_validate(crawl.require_crawl().get("job", {}).get("parameters", {}))
    explanation = explain(open_crawl(crawl), url, parameters)
    if form is Format.JSON:
        check = explanation.check._asdict() if explanation.check else None
        print(to_json(explanation._asdict() | {"check": check}))
        return
    for label, text in _labelled_lines(explanation):
        print(f"{label:8} {printable(text)}")


def _labelled_lines(explanation: Explanation) -> list[tuple[str, str]]:
    reason = f" ({explanation.reason})" if explanation.reason else ""
    lines = [("url", explanation.url), ("state", explanation.state + reason), ("rule", explanation.rule)]
    for request in explanation.requests:
        result = request["error"] or f"HTTP {request['status']}"
        lines.append(("request", f"{request['fetched_at']:%Y-%m-%d %H:%M:%S} UTC  {request['outcome']}: {result}"))
    return lines + [("  ->" if step else "seed", link) for step, link in enumerate(explanation.chain)]
