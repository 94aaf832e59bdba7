"""Settings of the operating-system process."""

import ctypes
import gc
import os
import resource
import sys
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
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
    """Tune a worker for crawling. In laptop mode it has inherited the private HOME of Ray, and gets the user's back."""
    if home is not None:
        os.environ["HOME"] = home
        _keep_arrow_from_pandas()

    gc.set_threshold(50_000, 20, 100)  # rows and queues hold many small objects, and few cycles
    # glibc would give each page's memory back to the kernel, and fault it in again for the next.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, 2**27)
        mallopt(_M_TOP_PAD, 2**26)
        mallopt(_M_MMAP_THRESHOLD, 2**25)


def prepare_shard(home: str | None) -> None:
    prepare_worker(home)
    gc.set_threshold(500_000)  # above the swing in objects as hosts go to the shelf and back


def _keep_arrow_from_pandas() -> None:
    """Arrow looks for pandas once, on first use, and importing it takes each process 0.3 s and 50 MB."""
    import pyarrow as pa

    sys.meta_path.insert(0, refusal := _NoPandas())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(refusal)


class _NoPandas:
    def find_spec(self, fullname: str, path: object, request: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError(fullname)
