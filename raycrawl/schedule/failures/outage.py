"""Telling our own network's failure from the hosts'.

Silence from many hosts proves nothing, since the end of every broad crawl is a tail of dead ones. So silence only
raises a suspicion, and a probe settles it: robots.txt is asked of hosts that answered lately. If they are silent
too, the crawl waits, and when any host answers again the silent ones are pardoned.
"""

import math
from collections import deque
from dataclasses import dataclass, field

from raycrawl.records.requests import Request
from raycrawl.web.urls import host_of_origin

_REFERENCES = 8
_SUSPICIOUS_WEIGHT = 20  # It takes two silent hosts that had answered before, or twenty that never have.
_PROBE_INTERVALS = (1.0, 1.0, 2.0, 4.0, 8.0, 15.0)
_FIRST_LOOKUPS_PATIENCE = 60.0
# Results arrive a lease at a time, so an answer can be up to this much older than a failure that was heard before it.
_REPORT_LAG = 10.0


@dataclass
class Silence:
    """What has gone unanswered since the last answer."""

    origins: dict[str, None] = field(default_factory=dict)
    failed: list[Request] = field(default_factory=list)
    weights: dict[str, int] = field(default_factory=dict)
    weight: int = 0
    since: float = math.inf  # The silence became suspicious at this time.
    next_probe: float = math.inf
    failed_probes: int = 0


class NetworkMonitor:
    """Whether our network is down. A reference is one of the last origins that answered.

    The network is suspicious from when enough hosts are silent, and down once two probes of references have failed.
    Both end with any answer, or after `patience` seconds.
    """

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._references: list[str] = []
        self._silence: Silence | None = None
        self._failures: deque[tuple[float, Request]] = deque()

    @property
    def ever_answered(self) -> bool:
        return bool(self._references)

    def suspicious(self, now: float) -> bool:
        return self._silence is not None and 0 <= now - self._silence.since < self._patience

    def down(self, now: float) -> bool:
        return self.suspicious(now) and self.has_failed_probes

    @property
    def has_failed_probes(self) -> bool:
        """Whether the network was found to be down, and nothing has answered since. This outlasts the patience."""
        return self._silence is not None and self._silence.failed_probes >= 2

    def answered(self, origin: str, now: float) -> Silence | None:
        """Note an answer. If it ends an outage, return what is to be pardoned."""
        if origin not in self._references:
            self._references = [origin, *self._references[: _REFERENCES - 1]]
        pardoned = self._silence if self.down(now) else None
        self._silence = None
        if pardoned:
            pardoned.failed = [request for _, request in self._failures]
            self._failures.clear()
        self._forget_old_failures(now)
        return pardoned

    def unanswered(self, origin: str, failed: Request | None, now: float, *, had_answered: bool) -> None:
        """Note a silence. `failed` is its request, if that has used up its tries."""
        silence = self._silence = self._silence or Silence()
        if failed:
            self._failures.append((now, failed))
        # A silence that can end in no pardon holds no lease back, so its records would grow with every dead host.
        if not self._references or now - silence.since >= self._patience:
            self._forget_old_failures(now)
            return
        silence.origins[origin] = None
        if (host := host_of_origin(origin)) not in silence.weights:
            silence.weights[host] = weight = 10 if had_answered else 1
            silence.weight += weight
        if silence.weight >= _SUSPICIOUS_WEIGHT and silence.since == math.inf:
            silence.since, silence.next_probe = now, now + _PROBE_INTERVALS[0]

    def probe_failed(self, now: float) -> None:
        if silence := self._silence:
            silence.failed_probes += 1
            silence.next_probe = now + _PROBE_INTERVALS[min(silence.failed_probes, len(_PROBE_INTERVALS) - 1)]

    def next_probe(self, now: float) -> float:
        if self._silence is None or not self.suspicious(now):
            return math.inf
        return min(self._silence.next_probe, self._silence.since + self._patience)

    def reference_to_probe(self, now: float) -> str | None:
        """The origin to ask for its robots.txt, if a probe is due. The references take turns."""
        silence = self._silence
        if silence is None or now < self.next_probe(now):
            return None
        silence.next_probe = now + _PROBE_INTERVALS[-1]  # This holds if the probe is never reported.
        reference = min(self._references, key=lambda origin: origin in silence.origins)
        self._references.remove(reference)
        self._references.append(reference)
        silence.origins[reference] = None
        return reference

    def _forget_old_failures(self, now: float) -> None:
        while self._failures and now - self._failures[0][0] > _REPORT_LAG:
            self._failures.popleft()


class ResolverMonitor:
    """Whether to wait for a resolver that does not answer at all."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._has_worked = False
        self._unresolved: set[str] = set()
        self._since = math.inf
        self._until = -math.inf

    def down(self, now: float) -> bool:
        return now < self._until

    def answered(self) -> None:
        self._has_worked = True
        self._since, self._until = math.inf, -math.inf

    def excuses(self, host: str, now: float, *, crawl_is_working: bool) -> bool:
        """Whether a host's failed lookup is the resolver's fault, so that it costs the host nothing.

        A resolver that has never worked may not exist. So it gets only a short wait, and only if nothing else works.
        """
        patience = self._patience
        if not self._has_worked:
            if len(self._unresolved) < 3:
                self._unresolved.add(host)
            if crawl_is_working or len(self._unresolved) < 3:
                self._until = -math.inf
                return False
            patience = min(patience, _FIRST_LOOKUPS_PATIENCE)
        self._since = min(self._since, now)
        self._until = self._since + patience
        return self.down(now)
