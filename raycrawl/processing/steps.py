"""Work on a page as a generator that pauses between steps, so that one step can be done for many pages in a row.

Inflating, scanning, parsing and tidying each fill the CPU's caches with their own code. Taking pages through them
together saves about an eighth of the time.
"""

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")
Steps = Generator[int, None, T]  # At each pause it yields about how many bytes the work holds.


def finish(steps: Steps[T]) -> T:
    """Do all the steps without pausing, and return the result."""
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        result: T = stop.value
        return result
