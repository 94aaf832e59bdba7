"""What a driver is given by the command that runs it."""

from collections.abc import Callable
from typing import NamedTuple

from raycrawl.cluster.batch.batch_tasks import BatchTasks
from raycrawl.cluster.batch.checkpointer import Checkpointer
from raycrawl.cluster.workers.nodes import Nodes
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.summaries import Progress


class DriverContext(NamedTuple):
    """All the runs of one command share this. The three functions are how the driver reaches the user."""

    claim: FolderClaim
    commands: CommandLog
    home: str | None  # This is the user's HOME, and is given only on a laptop's private Ray.
    nodes: Nodes
    batch_tasks: BatchTasks
    checkpointer: Checkpointer
    notify: Callable[[str], None]
    on_progress: Callable[[Progress], None]
    is_interrupted: Callable[[], bool]
