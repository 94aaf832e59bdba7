"""Work that pauses between its kinds, so that one kind can be done for many pages in a row.

Inflating, scanning, parsing and tidying each fill the CPU's caches with their own code. Taking pages through them
together saves about an eighth of the time.
"""

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")
Steps = Generator[int, None, T]  # at each pause, about how many bytes the work holds


def finish(steps: Steps[T]) -> T:
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        result: T = stop.value
        return result
