"""Settings of the operating-system process."""

import os
import resource
from contextlib import suppress

_WANTED_FILES = (65536, 10240)  # macOS refuses more than the second, whatever the hard limit says


def raise_open_file_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED_FILES:
        wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft == resource.RLIM_INFINITY or soft >= wanted:
            return wanted
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return wanted
    return soft


def prepare_worker(home: str | None) -> None:
    """In laptop mode a worker inherits the private HOME of Ray's daemons. Our code gets the user's own."""
    if home is not None:
        os.environ["HOME"] = home
