"""`raycrawl simulate`: compare crawl orders (orders.py) or revisit policies (revisits.py) in the simulator."""

from pathlib import Path
from typing import Annotated

import typer

from raycrawl.cli.commands.simulate.arguments import Arguments
from raycrawl.cli.commands.simulate.orders import compare_orders
from raycrawl.cli.commands.simulate.revisits import REVISIT_POLICIES, compare_revisit_policies
from raycrawl.cli.options import Format, FormatOption
from raycrawl.sim.engine import Machines


def main(
    source: Annotated[
        str | None, typer.Argument(metavar="[EDGES | DIR]", help="An edge list or a crawl. Default: a synthetic web.")
    ] = None,
    policy: Annotated[
        list[str] | None,
        typer.Option(help="A crawl order, KEY=VALUE settings, or both: 'bfs budgets=false'. Repeat it."),
    ] = None,
    job: Annotated[str | None, typer.Option(metavar="JOB.yaml", help="Settings for every policy.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a job key for every policy.")
    ] = None,
    web: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Shape the web: spam_domains=5.")] = None,
    start: Annotated[list[str] | None, typer.Option(metavar="NODE", help="Make a trial from this node or URL.")] = None,
    trials: Annotated[int, typer.Option(min=0, max=1000, help="Make this many, from random nodes.")] = 0,
    nodes: Annotated[list[int] | None, typer.Option(min=1, max=1024, help="Machines. Repeat it to compare.")] = None,
    cpus: Annotated[int, typer.Option(min=1, max=1024, help="CPUs of each machine.")] = 2,
    pages_per_cpu: Annotated[int, typer.Option(min=1, help="Pages a second that a CPU can handle.")] = 600,
    connections: Annotated[int | None, typer.Option(min=1, help="The most hosts visited at once.")] = None,
    on_topic: Annotated[str | None, typer.Option(metavar="REGEX", help="The URLs that count as on topic.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw to this .png, .svg or .pdf.")] = None,
    recrawl: Annotated[bool, typer.Option("--recrawl", help="Compare revisit policies on a web that changes.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    arguments = Arguments(
        source=source,
        web=web or [],
        job_file=job,
        assignments=assignments or [],
        policies=policy or [],
        starts=start or [],
        trials=trials,
        machines=[Machines(count, cpus, pages_per_cpu, connections) for count in nodes or [1]],
        on_topic=on_topic,
        plot=plot,
    )
    if recrawl or any(word.lower() in REVISIT_POLICIES for each in arguments.policies for word in each.split()):
        compare_revisit_policies(arguments, form)
    else:
        compare_orders(arguments, form)
