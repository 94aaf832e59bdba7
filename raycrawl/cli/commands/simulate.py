"""The simulate command."""

import copy
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from raycrawl.cli.commands.simulate_recrawl import POLICIES, compare
from raycrawl.cli.output.formats import print_table, say, to_json
from raycrawl.cli.output.progress import clock
from raycrawl.config import plugins
from raycrawl.config.job import Job
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import Settings, assign, make_job, nested, put, read_job_file
from raycrawl.sim import scenario
from raycrawl.sim.changing import ChangeSettings
from raycrawl.sim.engine import Machines
from raycrawl.sim.measures import Curve, Measures, oracle
from raycrawl.store.files.folder import Folder
from raycrawl.store.runs.examples import with_examples_read

_MARKS = (10, 25, 50)
_PLOT_FORMATS = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class Comparison:
    source: str | None
    web: list[str]
    job_file: str | None
    assignments: list[str]
    policies: list[str]
    starts: list[str]
    trials: int
    machines: list[Machines]
    on_topic: str | None
    plot: Path | None
    is_recrawl: bool

    def show(self, form: str) -> None:
        if self.is_recrawl or any(word.lower() in POLICIES for policy in self.policies for word in policy.split()):
            return self._show_revisits(form)
        return self._show_orders(form)

    def _show_revisits(self, form: str) -> None:
        if self.source or self.starts or self.trials or self.on_topic or self.plot or self.machines[1:]:
            raise BadInput(
                "revisit policies are compared on a web of their own: give only --policy, --web, --job and --set"
            )
        web = scenario.web_settings(self._web_given(), ChangeSettings)
        compare(web, {policy: self._job({}, policy, "recrawl.policy") for policy in self.policies or POLICIES}, form)

    def _show_orders(self, form: str) -> None:
        self._check()
        policies = self.policies or self._usual_policies()
        wants_text = any(self._job({}, policy).order == "focused" for policy in policies)
        scene = self._scenario(with_text=wants_text)
        crawl = Folder(self.source) if self.source and self._is_crawl else None
        jobs = {policy: with_examples_read(self._job(scene.settings, policy), crawl, say) for policy in policies}
        ranks, results = scene.web.true_ranks, {}
        say(
            f"{len(ranks):,} pages, {len(scene.web.graph.sources):,} links; {len(scene.trials)} trial(s) of each policy"
        )
        for policy, job in jobs.items():
            for machines in self.machines:
                say(f"simulating {policy} on {machines.nodes} node(s)")
                results[policy, machines.nodes] = scene.run(job, machines, self.on_topic)
        if form == "json":
            rows = [{"policy": policy, "nodes": nodes, **r._asdict()} for (policy, nodes), r in results.items()]
            print(to_json({"pages": len(ranks), "starts": scene.trials, "oracle": oracle(ranks), "policies": rows}))
        else:
            _print_table(results, oracle(ranks))
        if self.plot:
            from raycrawl.sim.plot import draw

            named = {policy + f", {n} nodes" * (len(self.machines) > 1): r for (policy, n), r in results.items()}
            draw(named, oracle(ranks), self.plot)

    @property
    def _is_crawl(self) -> bool:
        return self.source is not None and ("://" in self.source or Path(self.source).is_dir())

    def _check(self) -> None:
        if self.plot and (self.plot.suffix.lower() not in _PLOT_FORMATS or not self.plot.parent.is_dir()):
            raise BadInput(f"--plot takes a file in a folder that exists, ending in {', '.join(_PLOT_FORMATS)}")
        if self.web and self._is_crawl:
            raise BadInput("--web does not apply to an earlier crawl, which has its own sizes and times")
        try:
            re.compile(self.on_topic or "")
        except re.error as error:
            raise BadInput(f"--on-topic is not a regular expression: {error}") from None

    def _usual_policies(self) -> list[str]:
        job = self._job({}, "")
        return list(
            dict.fromkeys([job.order, "opic", "bfs", *["focused"] * bool(job.focus.keywords or job.focus.examples)])
        )

    def _web_given(self) -> Settings:
        given: Settings = {}
        for assignment in self.web:
            assign(given, assignment)
        return given

    def _scenario(self, *, with_text: bool) -> scenario.Scenario:
        web = scenario.web_settings(self._web_given(), scenario.WebSettings)
        if self.source is None:
            return scenario.synthetic(web, self.starts, self.trials)
        if self._is_crawl:
            return scenario.from_crawl(Folder(self.source), self.starts, self.trials, with_text=with_text)
        return scenario.from_edge_list(Path(self.source), web, self.starts, self.trials)

    def _job(self, usual: Settings, policy: str, named: str = "order") -> Job:
        settings = nested(copy.deepcopy(usual))
        for key, value in (read_job_file(Path(self.job_file)) if self.job_file else {}).items():
            put(settings, key, value)
        try:
            own = [word if "=" in word else f"{named}={word}" for word in shlex.split(policy)]
        except ValueError as error:
            raise BadInput(f"--policy {policy}: {error}") from None
        for assignment in self.assignments + own:
            assign(settings, assignment)
        job = make_job(settings)
        plugins.check(job.import_paths, job.plugins.path)
        return job


def _print_table(results: dict[tuple[str, int], Measures], best: Curve) -> None:
    rows: list[dict[str, Any]] = []
    for (policy, nodes), result in results.items():
        row = {
            "policy": policy,
            "nodes": nodes,
            "pages": f"{result.pages:,.0f}",
            **_at_marks("PageRank", result.pagerank),
        }
        if result.on_topic:
            row |= _at_marks("on topic", result.on_topic, _MARKS[:1])
        if any(other.spam_share for other in results.values()):
            row["spam"] = f"{result.spam_share:.1%}"
        rows.append(row | {"time": clock(result.seconds), "lower bound": clock(result.lower_bound)})
    rows.append({"policy": "oracle", **_at_marks("PageRank", best)})
    names = [*max(rows, key=len)]
    print_table(names, ([row.get(name) for name in names] for row in rows))


def _at_marks(name: str, curve: Curve, marks: tuple[int, ...] = _MARKS) -> dict[str, str]:
    return {f"{name} at {mark}%": "" if curve[mark] is None else f"{curve[mark]:.3f}" for mark in marks}
