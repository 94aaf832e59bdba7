"""The comparison of crawl orders: how soon each fetches the pages with the most PageRank, and how long it takes."""

import re
from pathlib import Path
from typing import Any

from raycrawl.cli.commands.simulate.arguments import Arguments
from raycrawl.cli.options import Format
from raycrawl.cli.output.formats import print_table, say, to_json
from raycrawl.cli.output.progress import clock
from raycrawl.errors import BadInput
from raycrawl.sim import scenario
from raycrawl.sim.measures import Curve, Measures, oracle
from raycrawl.store.files.folder import Folder
from raycrawl.store.runs.examples import with_examples_read

# The table shows the curves at these percentages of the crawl.
_PAGERANK_MARKS = (10, 25, 50)
_ON_TOPIC_MARKS = (10,)
_PLOT_FORMATS = (".png", ".svg", ".pdf")

# The results are keyed by the policy and the number of nodes.
Results = dict[tuple[str, int], Measures]


def compare_orders(arguments: Arguments, form: Format) -> None:
    _check(arguments)
    policies = arguments.policies or _default_policies(arguments)
    needs_text = any(arguments.job({}, policy).order == "focused" for policy in policies)
    scene = _scenario(arguments, with_text=needs_text)
    crawl = Folder(arguments.crawl_folder) if arguments.crawl_folder else None
    jobs = {policy: with_examples_read(arguments.job(scene.settings, policy), crawl, say) for policy in policies}
    ranks = scene.web.true_ranks
    say(f"{len(ranks):,} pages, {len(scene.web.graph.sources):,} links; {len(scene.trials)} trial(s) of each policy")

    results: Results = {}
    for policy, job in jobs.items():
        for machines in arguments.machines:
            say(f"simulating {policy} on {machines.nodes} node(s)")
            results[policy, machines.nodes] = scene.run(job, machines, arguments.on_topic)

    best = oracle(ranks)
    if form is Format.JSON:
        rows = [{"policy": policy, "nodes": nodes, **each._asdict()} for (policy, nodes), each in results.items()]
        print(to_json({"pages": len(ranks), "starts": scene.trials, "oracle": best, "policies": rows}))
    else:
        _print_table(results, best)
    if arguments.plot:
        from raycrawl.sim.plot import draw  # It is imported only now, because matplotlib is slow to import.

        label = "{policy}, {nodes} nodes" if len(arguments.machines) > 1 else "{policy}"
        labelled = {label.format(policy=policy, nodes=nodes): each for (policy, nodes), each in results.items()}
        draw(labelled, best, arguments.plot)


def _check(arguments: Arguments) -> None:
    plot = arguments.plot
    if plot and (plot.suffix.lower() not in _PLOT_FORMATS or not plot.parent.is_dir()):
        raise BadInput(f"--plot takes a file in a folder that exists, ending in {', '.join(_PLOT_FORMATS)}")
    if arguments.web and arguments.crawl_folder:
        raise BadInput("--web does not apply to an earlier crawl, which has its own sizes and times")
    try:
        re.compile(arguments.on_topic or "")
    except re.error as error:
        raise BadInput(f"--on-topic is not a regular expression: {error}") from None


def _default_policies(arguments: Arguments) -> list[str]:
    job = arguments.job({}, "")
    policies = [job.order, "opic", "bfs"]
    if job.focus.keywords or job.focus.examples:
        policies.append("focused")
    return list(dict.fromkeys(policies))


def _scenario(arguments: Arguments, *, with_text: bool) -> scenario.Scenario:
    web = scenario.web_settings(arguments.web_settings(), scenario.WebSettings)
    if arguments.source is None:
        return scenario.synthetic(web, arguments.starts, arguments.trials)
    if arguments.crawl_folder:
        return scenario.from_crawl(Folder(arguments.source), arguments.starts, arguments.trials, with_text=with_text)
    return scenario.from_edge_list(Path(arguments.source), web, arguments.starts, arguments.trials)


def _print_table(results: Results, best: Curve) -> None:
    has_spam = any(result.spam_share for result in results.values())
    rows: list[dict[str, Any]] = []
    for (policy, nodes), result in results.items():
        row = {"policy": policy, "nodes": nodes, "pages": f"{result.pages:,.0f}"}
        row |= _cells("PageRank", result.pagerank, _PAGERANK_MARKS)
        if result.on_topic:
            row |= _cells("on topic", result.on_topic, _ON_TOPIC_MARKS)
        if has_spam:
            row["spam"] = f"{result.spam_share:.1%}"
        rows.append(row | {"time": clock(result.seconds), "lower bound": clock(result.lower_bound)})
    rows.append({"policy": "oracle", **_cells("PageRank", best, _PAGERANK_MARKS)})
    fullest_row = max(rows, key=len)
    names = list(fullest_row)
    print_table(names, ([row.get(name) for name in names] for row in rows))


def _cells(name: str, curve: Curve, marks: tuple[int, ...]) -> dict[str, str]:
    return {f"{name} at {mark}%": "" if curve[mark] is None else f"{curve[mark]:.3f}" for mark in marks}
