"""The arguments of `raycrawl simulate`, and the job that they give for each policy."""

import copy
import shlex
from dataclasses import dataclass
from pathlib import Path

from raycrawl.config import plugins
from raycrawl.config.job import Job
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import Settings, assign, make_job, nested, put, read_job_file
from raycrawl.sim.engine import Machines


@dataclass(frozen=True)
class Arguments:
    """What the user gave on the command line. The simulations of crawl orders and of revisits both read it."""

    source: str | None  # This names an edge list or an earlier crawl. Without it the web is synthetic.
    web: list[str]  # These are the KEY=VALUE texts of `--web`.
    job_file: str | None
    assignments: list[str]  # These are the KEY=VALUE texts of `--set`.
    policies: list[str]  # Each is a name, KEY=VALUE settings, or both, such as "bfs budgets=false".
    starts: list[str]
    trials: int
    machines: list[Machines]  # Each policy is simulated on each of these clusters.
    on_topic: str | None
    plot: Path | None

    @property
    def crawl_folder(self) -> str | None:
        """The source, if it is an earlier crawl."""
        return self.source if self.source and ("://" in self.source or Path(self.source).is_dir()) else None

    def web_settings(self) -> Settings:
        settings: Settings = {}
        for assignment in self.web:
            assign(settings, assignment)
        return settings

    def job(self, defaults: Settings, policy: str, name_key: str = "order") -> Job:
        """Return the job of one policy. The job file overrides `defaults`, `--set` that, and the policy all of them.

        A word of the policy that has no `=` is the value of the job key `name_key`.
        """
        settings = nested(copy.deepcopy(defaults))
        for key, value in (read_job_file(Path(self.job_file)) if self.job_file else {}).items():
            put(settings, key, value)
        try:
            of_policy = [word if "=" in word else f"{name_key}={word}" for word in shlex.split(policy)]
        except ValueError as error:
            raise BadInput(f"--policy {policy}: {error}") from None
        for assignment in self.assignments + of_policy:
            assign(settings, assignment)
        job = make_job(settings)
        plugins.check(job.import_paths, job.plugins.path)
        return job
