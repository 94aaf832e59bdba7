"""A polite web crawler on Ray. The names in `__all__` are public; every module below this one is not."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from raycrawl.config.plugins import Page, Parsed
from raycrawl.errors import BadInput, CrawlError
from raycrawl.records.requests import Candidate
from raycrawl.summaries import ExtractSummary, RecrawlSummary, Summary
from raycrawl.version import __version__

if TYPE_CHECKING:
    import duckdb

__all__ = [
    "BadInput",
    "Candidate",
    "CrawlError",
    "ExtractSummary",
    "Page",
    "Parsed",
    "RecrawlSummary",
    "Summary",
    "__version__",
    "crawl",
    "extract",
    "open",
    "recrawl",
]

# The imports inside the functions keep Ray, and its second of start-up, out of programs that only read.


def crawl(
    job: Mapping[str, Any] | str | os.PathLike[str], *, address: str | None = None, retry_failed: bool = False
) -> Summary:
    """Run or resume a crawl. `job` is a mapping of job keys, or the path of a job file."""
    from raycrawl.cluster.run import run_crawl
    from raycrawl.cluster.runner import RunOptions
    from raycrawl.cluster.session import RayLauncher
    from raycrawl.inputs.job_file import make_job, nested, read_job_file

    settings = nested(job) if isinstance(job, Mapping) else read_job_file(Path(job))
    checked, options = make_job(settings), RunOptions(logging.getLogger(__name__).warning, address=address)
    with RayLauncher(address) as launcher:
        return run_crawl(checked, launcher, options, retry_failed=retry_failed)


def recrawl(
    folder: str | os.PathLike[str],
    *,
    budget: int | None = None,
    continuous: bool = False,
    settings: Mapping[str, Any] | None = None,
    address: str | None = None,
) -> RecrawlSummary:
    """Bring the crawl in `folder` up to date. `settings` holds job keys that are to differ from its last run's."""
    from raycrawl.cluster.recrawl import RecrawlOptions, run_recrawl
    from raycrawl.cluster.runner import RunOptions

    options = RunOptions(logging.getLogger(__name__).warning, address=address)
    return run_recrawl(os.fspath(folder), dict(settings or {}), RecrawlOptions(budget, continuous), options)


def extract(
    folder: str | os.PathLike[str], *, settings: Mapping[str, Any] | None = None, address: str | None = None
) -> ExtractSummary:
    """Extract again from the bodies stored in `folder`.

    `settings` may hold `extract`, `items`, `main_text`, `markdown`, `content` and `plugins`.
    """
    from raycrawl.cluster.extract import run_extraction
    from raycrawl.cluster.runner import RunOptions

    options = RunOptions(logging.getLogger(__name__).warning, address=address)
    return run_extraction(os.fspath(folder), dict(settings or {}), options)


def open(folder: str | os.PathLike[str]) -> duckdb.DuckDBPyConnection:
    """A DuckDB connection with the views of the crawl in `folder`."""
    from raycrawl.store.files.folder import Folder
    from raycrawl.store.query.items import show_items
    from raycrawl.store.query.table_views import view_latest_files
    from raycrawl.store.query.views import connect
    from raycrawl.store.tables.columns import show_fields

    connection = connect(crawl := Folder(folder), view_latest_files)
    show_fields(connection, crawl)
    show_items(connection, crawl)
    return connection
