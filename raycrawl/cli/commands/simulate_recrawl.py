"""`raycrawl simulate --recrawl`."""

from raycrawl.analysis.presentation.document import duration, percent
from raycrawl.cli.output.formats import print_table, say, to_json
from raycrawl.config.job import Job
from raycrawl.sim.changing import ChangeSettings, keep_up, requests_saved

POLICIES = ("uniform", "proportional", "optimal")


def compare(web: ChangeSettings, jobs: dict[str, Job], form: str) -> None:
    say(f"{web.pages:,} pages, {web.visits_per_day:,g} visits a day; means over the second half of {web.days:g} days")
    rows = []
    for policy, job in jobs.items():
        say(f"simulating {policy}")
        upkeep, saved = keep_up(web, job), None
        if (job.recrawl.policy, job.recrawl.goal) == ("optimal", "freshness"):
            uniform = job.model_copy(update={"recrawl": job.recrawl.model_copy(update={"policy": "uniform"})})
            saved = requests_saved(web, job, upkeep.freshness, keep_up(web, uniform).freshness)
        rows.append((policy, upkeep, saved))
    if form == "json":
        policies = [{"policy": policy, **upkeep._asdict(), "requests_saved": saved} for policy, upkeep, saved in rows]
        return print(to_json({"web": web.model_dump(), "policies": policies}))
    return print_table(
        ["policy", "freshness", "estimated", "age", "estimated", "saves on uniform"],
        (
            [policy, *(f"{share:.3f}" for share in upkeep[:2]), *map(duration, upkeep[2:4]), percent(saved)]
            for policy, upkeep, saved in rows
        ),
    )
