"""An asyncio loop in virtual time: where a real loop would wait, this one moves its clock on."""

import asyncio
import selectors


class _SkippingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every coroutine is waiting, and nothing will wake them"
        self.now += timeout + 1e-9  # Rounding must not leave the clock just short of a timer.
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _SkippingSelector()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now
