"""A timer that can be paused. It enforces `render.timeout`, which does not count the waits for a page's assets."""

import asyncio
from collections.abc import Callable
from time import monotonic


class PausableTimer:
    """Calls `on_expiry` once it has run for `seconds` in all. It starts paused."""

    def __init__(self, seconds: float, on_expiry: Callable[[], None]) -> None:
        self._left_at_pause, self._on_expiry = seconds, on_expiry
        self._timer: asyncio.TimerHandle | None = None
        self._resumed_at = 0.0
        self._is_ended = False

    @property
    def seconds_left(self) -> float:
        return self._left_at_pause - (monotonic() - self._resumed_at) if self._timer else self._left_at_pause

    def resume(self) -> None:
        if self._timer is None and not self._is_ended:
            self._resumed_at = monotonic()
            self._timer = asyncio.get_running_loop().call_later(self._left_at_pause, self._on_expiry)

    def pause(self) -> None:
        if self._timer:
            self._left_at_pause = self.seconds_left
            self._timer.cancel()
            self._timer = None

    def end(self) -> None:
        """Pause for good."""
        self.pause()
        self._is_ended = True
