"""Tuning of a worker's process: its limit on open files, its HOME, the garbage collector and the allocator."""

import ctypes
import gc
import os
import resource
import sys
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # These are glibc's parameters for `mallopt`.
_WANTED_FILES = (65536, 10240)  # macOS refuses more than the second number, whatever the hard limit says.


def raise_open_file_limit() -> int:
    """Raise the limit on open files as far as is useful and allowed, and return how many may be used."""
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
    """Tune a worker for crawling. In laptop mode it has inherited the private HOME of Ray, and gets the user's back."""
    if home is not None:
        os.environ["HOME"] = home
        keep_arrow_from_pandas()

    gc.set_threshold(50_000, 20, 100)  # Rows and queues hold many small objects and few cycles, so collect seldom.
    # Without these settings, glibc gives each web page's memory back to the kernel, and faults it in for the next.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, 2**27)
        mallopt(_M_TOP_PAD, 2**26)
        mallopt(_M_MMAP_THRESHOLD, 2**25)


def prepare_shard(home: str | None) -> None:
    prepare_worker(home)
    # Spilling hosts and loading them again makes the number of objects swing. That must not start a collection.
    gc.set_threshold(500_000)


def keep_arrow_from_pandas() -> None:
    """Hide pandas during Arrow's one search for it, because importing it costs each process 0.3 s and 50 MB."""
    import pyarrow as pa

    sys.meta_path.insert(0, refusal := _NoPandas())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(refusal)


class _NoPandas:
    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError(fullname)
