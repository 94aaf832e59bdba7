"""Comparing a crawl's stored bodies when a run has ended, to find its near-duplicates and to judge its edits."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress

from raycrawl.cluster.batch.background import Cancellation
from raycrawl.cluster.batch.batch_tasks import BatchTasks
from raycrawl.store.files.folder import Run
from raycrawl.store.query.history import History
from raycrawl.store.query.pieces import Piece
from raycrawl.store.runs.duplicates import record_near_duplicates


def compare_bodies(run: Run, batch_tasks: BatchTasks, should_stop: Callable[[], bool]) -> None:
    """Record near-duplicates, and after a recrawl also edits. What an interruption leaves, the next run does."""
    cancellation = Cancellation(should_stop)
    with suppress(CancelledError):
        list(batch_tasks.map_pieces(run.folder, _find_near_duplicates, (run, cancellation), cancellation))
        if run.round:
            list(batch_tasks.map_pieces(run.folder, _judge_edits, (run,), cancellation))


def _find_near_duplicates(piece: Piece, run: Run, cancellation: Cancellation) -> None:
    record_near_duplicates(run, cancellation.is_cancelled, piece)


def _judge_edits(piece: Piece, run: Run) -> None:
    history = History(run.folder, is_fixed=True)
    history.narrow_to_urls(piece)
    history.record_edits(run)
