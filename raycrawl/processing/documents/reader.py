"""Gives a document to the reader for its type."""

import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from raycrawl.config.job import Job
from raycrawl.processing.documents.content import DocumentContent
from raycrawl.records.fetches import Fetch
from raycrawl.web.media_types import MARKDOWN, PDF

PDF_MEMORY_BYTES = 512 * 2**20


def read_document(job: Job, fetch: Fetch, content_type: str) -> DocumentContent:
    """`content_type` is one of DOCUMENT_TYPES. The readers are imported late, so that no fetch task loads them."""
    body = fetch.body or b""
    if content_type == PDF:
        from raycrawl.processing.documents.pdf import read_pdf

        with _memory_limit(PDF_MEMORY_BYTES):
            # The other half of the time is for the work on the text, and for a last page that is slow.
            return read_pdf(body, job.fetch.max_bytes, job.plugins.timeout / 2)
    from raycrawl.processing.documents.text_files import read_markdown, read_text

    read = read_markdown if content_type == MARKDOWN else read_text
    return read(body, (fetch.headers or {}).get("content-type", ""), fetch.request.url)


@contextmanager
def _memory_limit(extra_bytes: int) -> Iterator[None]:
    """Let the process grow only by this much, since PDFium inflates a stream whole. It ends the process at the limit.

    The limit is lifted afterwards, because a user's plug-in may need more. Only Linux enforces such a limit.
    """
    if sys.platform != "linux":
        yield
        return
    before, hard = resource.getrlimit(resource.RLIMIT_AS)
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + extra_bytes
    resource.setrlimit(resource.RLIMIT_AS, (limit if before == resource.RLIM_INFINITY else min(limit, before), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (before, hard))
