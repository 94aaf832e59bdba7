"""`raycrawl demo`: serve a synthetic web on loopback, crawl it, and show a query over the result."""

import tempfile
from typing import Annotated

import typer

import raycrawl
from raycrawl.cli.commands.crawl import crawl_with_progress
from raycrawl.cli.output.formats import print_table, say
from raycrawl.cli.output.progress import exit_code
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import make_job, nested
from raycrawl.sim.server import serving
from raycrawl.sim.web import SyntheticWeb
from raycrawl.store.runs.stored_job import stored_settings

_QUERY = """select target, title, count(*) as inlinks
from links join pages on url = target
group by all order by inlinks desc limit 5"""


def main(
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Default: a new temporary folder.")] = None,
) -> None:
    if out and stored_settings(out):
        raise BadInput(f"{out} already holds a crawl; give the demo a new folder")
    out = out or tempfile.mkdtemp(prefix="raycrawl-demo-")
    with serving(SyntheticWeb()) as web:
        say(f"Crawling a synthetic web of {web.domains} domains, served on 127.0.0.1:{web.port}.")
        settings = {
            "seeds": [web.url(0)],
            "out": out,
            "contact": "demo@raycrawl.test",
            "scope.mode": "any",
            "network": {"allow": ["127.0.0.1/32"], "hosts": {"*.test": "127.0.0.1"}},
            # The only server is the demo's own, so the usual delays would protect nobody.
            "politeness": {"delay": 0.01, "address_delay": 0},
        }
        summary = crawl_with_progress(make_job(nested(settings)))
    if summary.pages:
        print(f"\n{_QUERY}\n")
        result = raycrawl.open(out).sql(_QUERY)
        print_table(result.columns, result.fetchall())
    raise typer.Exit(exit_code(summary))
