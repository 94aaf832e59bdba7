"""What an operator's commands add up to.

`raycrawl control` can pause a running crawl, block domains and change delays. Each command is stored as a `Command`.
Applying them in sequence gives the `Overrides`, which take precedence over the job.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from raycrawl.config.job import Job
from raycrawl.records.decisions import Command

# These are the job keys that the command `set` may change. Only the first can also be set for a single domain.
OVERRIDABLE = ("politeness.delay", "politeness.address_delay", "politeness.latency_factor")


class Overrides(NamedTuple):
    """The effect of all commands so far. Whatever names a domain also covers its subdomains."""

    paused: bool = False
    blocked: frozenset[str] = frozenset()
    settings: Mapping[str, float] = {}  # These are new values for keys in `OVERRIDABLE`.
    delays: Mapping[str, float] = {}  # These are the delays that were set for single domains.

    def after(self, given: Command) -> Self:
        """The overrides after one more command. A command that changes none of them leaves them as they are."""
        domain, key, value = given.domain, given.key, given.value
        match given.verb:
            case "pause" | "resume":
                return self._replace(paused=given.verb == "pause")
            case "block" if domain:
                return self._replace(blocked=self.blocked | {domain})
            case "unblock" if domain:
                return self._replace(blocked=self.blocked - {domain})
            case "set" if domain:
                return self._replace(delays=_changed(self.delays, domain, value))
            case "set" if key:
                return self._replace(settings=_changed(self.settings, key, value))
        return self

    def applied_to(self, job: Job) -> Job:
        """A copy of the job with the overridden settings."""
        changes = {key.removeprefix("politeness."): value for key, value in self.settings.items()}
        return job.model_copy(update={"politeness": job.politeness.model_copy(update=changes)})

    def blocking_domain(self, host: str) -> str | None:
        """The blocked domain that covers the host, or None if the host is not blocked."""
        return next((name for name in with_parents(host) if name in self.blocked), None) if self.blocked else None

    def delay_for(self, host: str) -> float | None:
        """The delay that was set for the host, or for the nearest domain above it. None if there is none."""
        return next((self.delays[n] for n in with_parents(host) if n in self.delays), None) if self.delays else None


def _changed(values: Mapping[str, float], name: str, value: float | None) -> dict[str, float]:
    """A copy with the entry set to `value`, or with the entry removed if `value` is None."""
    others = {other: kept for other, kept in values.items() if other != name}
    return others if value is None else others | {name: value}


def with_parents(host: str) -> Iterator[str]:
    """The host and each domain above it: `a.b.test`, `b.test` and `test`."""
    while host:
        yield host
        host = host.partition(".")[2]
