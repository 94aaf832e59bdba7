"""Deciding by trial whether the unclear pages of a URL pattern are rendered.

The first few are rendered, and the others wait for the outcome. If any of them gains text or links, all the pattern's
pages are rendered from then on. If none does, they are stored plain, apart from a sample that gets thinner and thinner.
The host's shard adds up what the tasks find, and sends it with each lease: see schedule/guesses/render_trials.py.
"""

import asyncio
from dataclasses import dataclass, field

from raycrawl.records.rendering import Trial, TrialResult

TRIAL_PAGES = 3
_FIRST_SAMPLE, _THINNING = 25, 4  # A page is tried again after 25 have been stored plain, after 100, after 400...


def pages_due(trial: Trial) -> int:
    """How many more pages of a pattern that has not been helped are to be tried now."""
    if trial.in_vain < TRIAL_PAGES:
        return TRIAL_PAGES - trial.in_vain
    return 1 if trial.not_tried >= _FIRST_SAMPLE * _THINNING ** (trial.in_vain - TRIAL_PAGES) else 0


@dataclass
class RunningTrial:
    """One task's view of a trial. Each call of `admit` that returns True is followed by one call of `finish`."""

    known: Trial
    _rendering: int = 0
    _has_changed: asyncio.Event = field(default_factory=asyncio.Event)

    def hear(self, shards_view: Trial) -> None:
        """The shard's counts include an unknown part of this task's own, so the greater of each is taken."""
        own = self.known
        self.known = Trial(
            own.pattern,
            own.has_helped or shards_view.has_helped,
            max(own.in_vain, shards_view.in_vain),
            max(own.not_tried, shards_view.not_tried),
        )

    async def admit(self) -> bool:
        """Return whether to render a page. This waits if the pages that are being tried will decide that."""
        while not (self.known.has_helped or self._rendering < pages_due(self.known)):
            if not self._rendering:
                self.known = self.known.after(TrialResult.NOT_TRIED)
                return False
            self._has_changed.clear()
            await self._has_changed.wait()
        self._rendering += 1
        return True

    def finish(self, result: TrialResult | None) -> None:
        """None means that the page has shown nothing either way, so another is tried in its place."""
        self._rendering -= 1
        if result is not None:
            self.known = self.known.after(result)
        self._has_changed.set()
