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
    """What all the runs of one command share. The three functions are how the driver reaches the user."""

    claim: FolderClaim
    commands: CommandLog
    home: (
        str | None
    )  # This is the user's HOME on a private Ray, whose workers start with another. Otherwise it is None.
    nodes: Nodes
    batch_tasks: BatchTasks
    checkpointer: Checkpointer
    notify: Callable[[str], None]
    on_progress: Callable[[Progress], None]
    is_interrupted: Callable[[], bool]
