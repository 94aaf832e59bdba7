"""Having shards load themselves. The driver only tells them which files to read: see workers/shard_loader.py."""

from collections.abc import Callable, Mapping
from typing import Any

import ray
from ray.exceptions import RayError

from raycrawl.cluster.batch.background import Cancellation
from raycrawl.cluster.batch.reranker import send_earlier_ranks
from raycrawl.cluster.driver.context import DriverContext
from raycrawl.cluster.workers.nodes import result_or_loss
from raycrawl.cluster.workers.shard_loader import ShardLoader
from raycrawl.schedule.partition import by_shard
from raycrawl.store.files.folder import Run
from raycrawl.store.runs.long_list import LongList


def load_shards(
    run: Run,
    context: DriverContext,
    actors: Mapping[int, Any],
    shards: int,
    long_list: LongList | None,
    wait: float,
    cancellation: Cancellation,
) -> None:
    """Wait for `wait` seconds, and then start the loading of `actors`, which are some of the shards, by their index.

    A first run finds only its seeds in the output. Those of `long_list` may not be there yet.
    """

    def start(method: Callable[..., None], arguments_of: Callable[[int], tuple[Any, ...]] = lambda index: ()) -> None:
        sources = context.checkpointer.catch_up(cancellation)
        calls = {index: actor.load.remote(method, sources, *arguments_of(index)) for index, actor in actors.items()}
        cancellation.wait_for(calls.values())
        for index, call in calls.items():
            if isinstance(result_or_loss(call), RayError):
                ray.kill(actors[index])  # It may be alive and have missed this call. The driver then replaces it.

    cancellation.sleep(wait)
    send_earlier_ranks(run, context.batch_tasks, actors, shards, cancellation)
    if long_list is None or (long_list.stored.done() and not long_list.stored.exception()):
        start(ShardLoader.load)
        return
    first_seeds = by_shard(long_list.first_seeds, shards)
    start(ShardLoader.load_first_seeds, lambda index: (first_seeds[index],))
    while not long_list.stored.done():
        cancellation.sleep(0.1)
    long_list.stored.result()
    start(ShardLoader.load_after_list)
