"""The URLs that trap control holds back: putting them on trial, refusing them, and bringing them back."""

import random

from raycrawl.records.outcomes import Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.evidence.traps import TrapDetector
from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.queues.refused_urls import RefusedUrls, second_chance

_TRIALS_AT_ONCE = 16


class TrapTrials:
    def __init__(self, host_table: HostTable, refused: RefusedUrls) -> None:
        self._host_table, self._refused = host_table, refused
        self._luck = random.Random(0)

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
        """The host has nothing else to fetch, so some of the held URLs get their turn, or all are refused."""
        due = traps.trials_due(sum(map(len, origin.held.values())))
        if due > 0:
            origin.checks += self._draw(origin, min(due, _TRIALS_AT_ONCE))
            traps.count(tried=len(origin.checks))
            return
        held, origin.held = origin.held, {}
        for pattern, requests in held.items():
            for request in requests.values():
                self._host_table.skip(request, (Skip.TRAP, traps.verdict(pattern)))
            self._refused.keep(origin.name + pattern, list(requests.values()))
            origin.refused_patterns.add(pattern)
            traps.count(refused=len(requests))

    def _draw(self, origin: Origin, most: int) -> list[Request]:
        """The patterns take turns, one URL each. A chain offers only one at a time, and must not be crowded out."""
        each = most if len(origin.held) == 1 else 1
        drawn = []
        for pattern in list(origin.held)[:most]:
            held = origin.held.pop(pattern)
            drawn += [held.pop(url) for url in self._luck.sample(list(held), min(each, len(held)))]
            if held:
                origin.held[pattern] = held
        return drawn
