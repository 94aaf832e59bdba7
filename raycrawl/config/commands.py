"""What an operator's orders add up to. Each order is a Decision of kind `order`, with its verb as the reason."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from raycrawl.config.job import Job
from raycrawl.records.decisions import Command

OVERRIDABLE = ("politeness.delay", "politeness.address_delay", "politeness.latency_factor")


class Overrides(NamedTuple):
    paused: bool = False
    blocked: frozenset[str] = frozenset()
    settings: Mapping[str, float] = {}
    delays: Mapping[str, float] = {}  # by domain

    def after(self, given: Command) -> Self:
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
        changes = {key.removeprefix("politeness."): value for key, value in self.settings.items()}
        return job.model_copy(update={"politeness": job.politeness.model_copy(update=changes)})

    def block_on(self, host: str) -> str | None:
        """The blocked domain that covers a host."""
        return next((name for name in with_parents(host) if name in self.blocked), None) if self.blocked else None

    def delay_for(self, host: str) -> float | None:
        return next((self.delays[n] for n in with_parents(host) if n in self.delays), None) if self.delays else None


def _changed(values: Mapping[str, float], name: str, value: float | None) -> dict[str, float]:
    others = {other: kept for other, kept in values.items() if other != name}
    return others if value is None else others | {name: value}


def with_parents(host: str) -> Iterator[str]:
    while host:
        yield host
        host = host.partition(".")[2]
