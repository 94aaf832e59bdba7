"""The URLs that trap control holds back: putting a sample on trial, refusing the rest, and bringing them back.

evidence/traps.py says which URL patterns are suspect, and how large the sample must be.
"""

import random

from raycrawl.records.outcomes import Refusal, Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.evidence.traps import TrapDetector
from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.queues.refused_urls import RefusedUrls, second_chance

_TRIALS_AT_ONCE = 16


class TrapTrials:
    """Moves the URLs of suspect patterns between an origin's held URLs, its trials, the refused URLs and its queue."""

    def __init__(self, host_table: HostTable, refused: RefusedUrls) -> None:
        self._host_table, self._refused = host_table, refused
        self._random = random.Random(0)

    def release(self, host: Host, traps: TrapDetector) -> None:
        """Queue the held and the refused URLs of each pattern that is no longer suspect."""
        for origin in host.origins:
            origin.release_held([pattern for pattern in origin.held if not traps.is_suspect(pattern)])
            for pattern in [pattern for pattern in origin.refused_patterns if not traps.is_suspect(pattern)]:
                origin.refused_patterns.remove(pattern)
                for request in self._refused.take(origin.name + pattern):
                    self._host_table.decisions.append(second_chance(request))
                    origin.push(request)

    def when_idle(self, origin: Origin, traps: TrapDetector) -> None:
        """The host has nothing else to fetch.

        Some held URLs go on trial, or all are refused if enough have been tried.
        """
        due = traps.trials_due(sum(map(len, origin.held.values())))
        if due > 0:
            origin.probes_and_trials += self._draw(origin, min(due, _TRIALS_AT_ONCE))
            traps.count(tried=len(origin.probes_and_trials))
            return
        held, origin.held = origin.held, {}
        for pattern, requests in held.items():
            refusal = Refusal(Skip.TRAP, traps.verdict(pattern))
            traps.count(refused=len(requests))
            origin.refused_patterns.add(pattern)
            for batch in requests.take_all():
                for request in batch:
                    self._host_table.skip(request, refusal)
                self._refused.keep(origin.name + pattern, batch)

    def _draw(self, origin: Origin, most: int) -> list[Request]:
        """The patterns take turns, one URL each. A chain offers only one URL at a time, and must not be crowded out."""
        each = most if len(origin.held) == 1 else 1
        drawn = []
        for pattern in list(origin.held)[:most]:
            held = origin.held.pop(pattern)
            drawn += held.take_sample(each, self._random)
            if held:
                origin.held[pattern] = held
        return drawn
