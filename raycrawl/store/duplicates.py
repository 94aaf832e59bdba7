"""Finding the near-duplicates in a whole crawl. It reads the output, so shards make no difference."""

from collections.abc import Callable
from itertools import groupby

from raycrawl.records import Decision
from raycrawl.store.folder import Run
from raycrawl.store.journal import Journal
from raycrawl.store.writer import DecisionWriter
from raycrawl.web.near_duplicates import originals_of


def record_near_duplicates(run: Run, should_stop: Callable[[], bool]) -> None:
    """A decision names the digest of a duplicate, and that of its original. Only those that are news are written."""
    journal, decisions = Journal(run.folder), DecisionWriter(run.folder, run.number, "duplicates")
    for _, group in groupby(journal.contents_by_title(), key=lambda content: content.title):
        if should_stop():
            break
        decisions.record(
            Decision("duplicate", None, original.digest if original else None, content.digest)
            for content, original in originals_of(group)
            if (original and original.digest) != content.original
        )
    decisions.flush()
