"""A polite web crawler on Ray. The names in `__all__` are public; every module below this one is not."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from raycrawl.errors import BadInput, CrawlError
from raycrawl.records import Candidate, Summary
from raycrawl.version import __version__

if TYPE_CHECKING:
    import duckdb

__all__ = ["BadInput", "Candidate", "CrawlError", "Summary", "__version__", "crawl", "open"]

# The imports inside the functions keep Ray, and its second of start-up, out of programs that only read.


def crawl(
    job: Mapping[str, Any] | str | os.PathLike[str], *, address: str | None = None, retry_failed: bool = False
) -> Summary:
    """Run or resume a crawl. `job` is a mapping of job keys, or the path of a job file."""
    from raycrawl.cluster.run import run_crawl
    from raycrawl.jobfile import make_job, nested, read_job_file

    settings = nested(job) if isinstance(job, Mapping) else read_job_file(Path(job))
    warn = logging.getLogger(__name__).warning
    return run_crawl(make_job(settings), address=address, retry_failed=retry_failed, notify=warn)


def open(folder: str | os.PathLike[str]) -> duckdb.DuckDBPyConnection:
    """A DuckDB connection with the views of the crawl in `folder`."""
    from raycrawl.store.folder import Folder
    from raycrawl.store.views import connect

    return connect(Folder(folder))
