"""The entry point: it lists the commands, loads the one that is given, and turns errors into exit codes.

To add a command, write a module in cli/commands/ with a function `main`, and give it a line in `COMMANDS`.
"""

import atexit
import gc
import importlib
import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from raycrawl.cli.output.formats import say
from raycrawl.errors import BadInput, CrawlError
from raycrawl.version import __version__

# Each command has its help text here, so that `raycrawl --help` can list the commands without importing them.
COMMANDS = {
    "crawl": "Crawl from seeds into a folder, or resume the crawl that is there.",
    "try": "Fetch one page, and show its fields, its items and the links that a job would follow.",
    "recrawl": "Bring a crawl up to date: visit its pages again, follow new links, and list what has changed.",
    "sql": "Query a crawl: pages, links, fetches, urls, skipped, frontier, hosts, broken_links, changes and more.",
    "extract": "Extract fields and text again, from the stored bodies. No request is made.",
    "export": "Write a crawl as WARC or Markdown, or a query as JSON Lines, CSV or Parquet.",
    "why": "Say what became of a URL, and which links led to it.",
    "status": "Show a crawl's progress, its freshness, its busiest and failing hosts, and what limits its rate.",
    "coverage": "Say how complete a crawl is, and what more crawling would bring.",
    "report": "Document a crawl: a summary here, and an HTML file with plots.",
    "logs": "Say what crawlers do to a site, from its access logs; or what a crawl of ours did.",
    "control": "Give a command to a crawl, running or not. For example: add URL, block DOMAIN, set politeness.delay=2.",
    "simulate": "Compare policies, or time a crawl, with the real scheduler in virtual time. No request is made.",
    "demo": "Crawl a synthetic web on this machine, and query it.",
}
_PLAIN: dict[str, Any] = {"add_completion": False, "pretty_exceptions_enable": False, "rich_markup_mode": None}


class _LazyCommands(TyperGroup):
    """Holds a placeholder for each command, and imports the real command only when the user gives its name."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _placeholder, remaining_args = super().resolve_command(ctx, args)
        if name is None:
            return None, None, remaining_args
        single = typer.Typer(**_PLAIN)
        single.command(name, help=COMMANDS[name])(importlib.import_module(f"raycrawl.cli.commands.{name}").main)
        return name, typer.main.get_command(single), remaining_args


app = typer.Typer(cls=_LazyCommands, no_args_is_help=True, **_PLAIN)
for _name, _help in COMMANDS.items():
    app.command(_name, help=_help)(lambda: None)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"raycrawl {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A polite web crawler on Ray that turns sites into a table."""


def main() -> None:
    """Run the command line. Bad input exits with the code 2, and any other `CrawlError` with the code 1."""
    # Most objects of a command are those of its modules, so collections find little, while importing or at exit.
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="raycrawl")
    except CrawlError as error:
        say(f"raycrawl: {error}")
        sys.exit(2 if isinstance(error, BadInput) else 1)
