"""Reading responses in batches, so that those that arrive together go through each step together (see steps.py)."""

from collections import deque

from raycrawl.processing.steps import Steps
from raycrawl.records.fetches import Fetch
from raycrawl.records.outcomes import Outcome

_BATCH_BYTES = 2 * 2**20  # A batch takes no more responses once it holds this much, which bounds its memory.


class Reading:
    """One response on its way through the reader's steps. When `is_done` is true, `fetch` is the result."""

    __slots__ = ("fetch", "is_done", "steps")

    def __init__(self, fetch: Fetch, steps: Steps[Fetch]) -> None:
        self.fetch, self.steps, self.is_done = fetch, steps, False

    def advance(self) -> int:
        """Do the next step, and return about how many bytes the reading holds."""
        try:
            return next(self.steps)
        except StopIteration as stop:
            self.fetch = stop.value
        except Exception as error:  # One page must cost one row, and not the task.
            result = self.fetch.result._replace(outcome=Outcome.INTERNAL_ERROR, error=repr(error))
            self.fetch = self.fetch._replace(result=result)
        self.is_done = True
        return len(self.fetch.body or b"")


class ReadingQueue:
    """A visit adds its response, lets the other visits add theirs, and then asks for its result."""

    def __init__(self) -> None:
        self._waiting: deque[Reading] = deque()

    def add(self, fetch: Fetch, steps: Steps[Fetch]) -> Reading:
        self._waiting.append(reading := Reading(fetch, steps))
        return reading

    def result(self, reading: Reading) -> Fetch:
        """Read batches of waiting responses, oldest first, until this one is done."""
        while not reading.is_done:
            batch, held = [], 0
            while self._waiting and held < _BATCH_BYTES:
                batch.append(self._waiting.popleft())
                held += batch[-1].advance()
            while batch := [each for each in batch if not each.is_done]:
                for each in batch:
                    each.advance()
        return reading.fetch
