"""The URLs that trap control holds back: putting them on trial, refusing them, and bringing them back."""

import random

from raycrawl.records import Skip, Target
from raycrawl.schedule.hosts import Host, Origin
from raycrawl.schedule.refused import RefusedUrls, second_chance
from raycrawl.schedule.roster import Roster
from raycrawl.schedule.traps import TrapWatch

_TRIALS_AT_ONCE = 16


class Trials:
    def __init__(self, roster: Roster, refused: RefusedUrls) -> None:
        self._roster, self._refused = roster, refused
        self._luck = random.Random(0)

    def release(self, host: Host, traps: TrapWatch) -> None:
        """Queue the held and the refused URLs of each pattern that is no longer suspect."""
        for origin in host.origins:
            origin.release_held([pattern for pattern in origin.held if not traps.is_suspect(pattern)])
            for pattern in [pattern for pattern in origin.refused_patterns if not traps.is_suspect(pattern)]:
                origin.refused_patterns.remove(pattern)
                for target in self._refused.take(origin.name + pattern):
                    self._roster.decisions.append(second_chance(target))
                    origin.push(target)

    def when_idle(self, origin: Origin, traps: TrapWatch) -> None:
        """The host has nothing else to fetch, so some of the held URLs get their turn, or all are refused."""
        due = traps.trials_due(sum(map(len, origin.held.values())))
        if due > 0:
            origin.checks += self._draw(origin, min(due, _TRIALS_AT_ONCE))
            traps.count(tried=len(origin.checks))
            return
        held, origin.held = origin.held, {}
        for pattern, targets in held.items():
            for target in targets.values():
                self._roster.skip(target, (Skip.TRAP, traps.verdict(pattern)))
            self._refused.keep(origin.name + pattern, list(targets.values()))
            origin.refused_patterns.add(pattern)
            traps.count(refused=len(targets))

    def _draw(self, origin: Origin, most: int) -> list[Target]:
        """The patterns take turns, one URL each. A chain offers only one at a time, and must not be crowded out."""
        each = most if len(origin.held) == 1 else 1
        drawn = []
        for pattern in list(origin.held)[:most]:
            held = origin.held.pop(pattern)
            drawn += [held.pop(url) for url in self._luck.sample(list(held), min(each, len(held)))]
            if held:
                origin.held[pattern] = held
        return drawn
