"""The comparison of revisit policies: how fresh each keeps a copy of a web that changes."""

from raycrawl.analysis.presentation.document import duration, percent
from raycrawl.cli.commands.simulate.arguments import Arguments
from raycrawl.cli.options import Format
from raycrawl.cli.output.formats import print_table, say, to_json
from raycrawl.config.job import Job
from raycrawl.errors import BadInput
from raycrawl.sim import scenario
from raycrawl.sim.changing_web import ChangeSettings
from raycrawl.sim.recrawl import requests_saved, simulate_recrawl
from raycrawl.store.query.reader import Record

REVISIT_POLICIES = ("uniform", "proportional", "optimal")


def compare_revisit_policies(arguments: Arguments, form: Format) -> None:
    flags_for_orders = (arguments.source, arguments.starts, arguments.trials, arguments.on_topic, arguments.plot)
    if any(flags_for_orders) or len(arguments.machines) > 1:
        raise BadInput(
            "revisit policies are compared on a web of their own: give only --policy, --web, --job and --set"
        )
    web = scenario.web_settings(arguments.web_settings(), ChangeSettings)
    jobs = {policy: arguments.job({}, policy, "recrawl.policy") for policy in arguments.policies or REVISIT_POLICIES}
    say(f"{web.pages:,} pages, {web.visits_per_day:,g} visits a day; means over the second half of {web.days:g} days")
    results = [_simulate(web, policy, job) for policy, job in jobs.items()]
    if form is Format.JSON:
        print(to_json({"web": web.model_dump(), "policies": results}))
    else:
        headings = ["policy", "freshness", "estimated", "age", "estimated", "saves on uniform"]
        if web.has_turnover:
            headings += ["coverage", "estimated"]
        print_table(headings, (_row(result)[: len(headings)] for result in results))


def _simulate(web: ChangeSettings, policy: str, job: Job) -> Record:
    """For a policy that aims for freshness, also find how many requests it saves against uniform revisits."""
    say(f"simulating {policy}")
    upkeep, saved = simulate_recrawl(web, job), None
    if job.recrawl.policy == "optimal" and job.recrawl.goal != "age":
        uniform = job.model_copy(update={"recrawl": job.recrawl.model_copy(update={"policy": "uniform"})})
        saved = requests_saved(web, job, upkeep.freshness, simulate_recrawl(web, uniform).freshness)
    return {"policy": policy, **upkeep._asdict(), "requests_saved": saved}


def _row(result: Record) -> list[str]:
    return [
        result["policy"],
        f"{result['freshness']:.3f}",
        f"{result['estimated_freshness']:.3f}",
        duration(result["age"]),
        duration(result["estimated_age"]),
        percent(result["requests_saved"]),
        f"{result['coverage']:.3f}",
        f"{result['estimated_coverage']:.3f}",
    ]
