"""The driver's part in checkpoints and merges. Tasks and shards write the files, and the driver commits them."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import chain
from typing import Any

from ray.exceptions import RayError

from raycrawl.cluster.batch.background import Cancellation
from raycrawl.cluster.batch.batch_tasks import BatchTasks
from raycrawl.cluster.workers.nodes import result_or_loss
from raycrawl.errors import CrawlError
from raycrawl.schedule.partition import PARTITIONS, partitions_of_shard
from raycrawl.store.checkpoints.manifest import Manifest, Sources, urls_in_memory
from raycrawl.store.checkpoints.parts import DamagedCheckpoint, Part
from raycrawl.store.checkpoints.tally import Tally, tally_of_journal, tally_of_partitions, total
from raycrawl.store.checkpoints.writer import count_urls, write_layer, write_segment
from raycrawl.store.files.folder import TABLES, Folder
from raycrawl.store.tables.merge import commit_merge, merge_small_files, plan_merges, write_draft
from raycrawl.store.tables.merge_intents import Merge, current_files, is_empty_table

# New files get a segment once they have this many URLs, repeats included, or `store.urls_in_memory` if that is less.
# Fewer are read in about a second.
_FEWEST_URLS = 500_000
_URLS_IN_A_SEGMENT = 4_000_000
_MOST_SEGMENTS = 32  # More than this many are combined into a layer at once, without waiting for the shards.
_MOST_DISCARDS = 5
_FOOTERS_AT_ONCE = 16
_LAYER_CHECK_GAP = 0.5


class Checkpointer:
    """Keeps the checkpoint of one folder up to date. A small crawl has none, and needs no task.

    The methods may be called from several threads, and take turns. Those that change the folder are only for the holder
    of its claim. A checkpoint that turns out to be damaged is made again from the journal.
    """

    def __init__(self, folder: Folder, batch_tasks: BatchTasks, notify: Callable[[str], None]) -> None:
        self._folder, self._batch_tasks, self._notify = folder, batch_tasks, notify
        self._lock = threading.RLock()
        self._manifest: Manifest | None = None  # It is read at its first use, when the run's job has been stored.
        self._urls_in_file: dict[str, int] = {}
        self._empty: dict[str, int] = {}  # Every `Sources` needs these files, which only name the columns.
        self._discards = 0

    def catch_up(self, cancellation: Cancellation) -> Sources:
        """Write segments for the journal's new files, if they are many. Return all that the folder holds."""
        with self._lock:
            cancellation.check()
            manifest, sources = self._survey()
            if not (batches := [(self._folder, batch | self._empty) for batch in self._batches(sources.files)]):
                return sources
            for segment, files in self._batch_tasks.map(write_segment, batches, cancellation, one_per_node=True):
                manifest.add_segment(segment, {name: files[name] for name in files.keys() - self._empty.keys()})
                if len(manifest.segments) % _MOST_SEGMENTS == 0:  # A kill must not undo hours of this.
                    manifest.write(self._folder)
            if len(manifest.segments) > _MOST_SEGMENTS:
                self._combine_in_tasks(manifest, cancellation)
            cancellation.check()
            manifest.write(self._folder)
            return Sources(manifest.parts, self._empty)

    def tidy(self, shards: Sequence[Any], cancellation: Cancellation) -> None:
        """After `catch_up`, have these shard actors write a layer if one is due, and merge full batches of small files.

        No shard may be loading, since it could be reading the parts and the files that this deletes.
        """
        with self._lock:
            cancellation.check()
            manifest = self._manifest
            if manifest is None:
                manifest, _ = self._survey()
            parts = manifest.parts_to_combine()
            if parts and (layer := _layer_from(shards, Sources(parts, self._empty), cancellation)):
                manifest.add_layer(layer, replaced=parts)
                manifest.write(self._folder)
                manifest.delete_other_files(self._folder)
            self._merge(manifest, plan_merges(manifest.covered, is_running=True), cancellation)

    def finish(self, cancellation: Cancellation) -> None:
        """Tidy up after a run. No merge takes both covered files and others, or the checkpoint would not fit it."""
        with self._lock:
            sources = self.catch_up(cancellation)
            assert self._manifest is not None
            self._merge(self._manifest, plan_merges(self._manifest.covered), cancellation)
            merge_small_files(self._folder, cancellation.is_cancelled, sources.files)
            cancellation.check()
            self._manifest.delete_other_files(self._folder)

    def tally(self, since_run: int) -> Tally:
        """Count the crawl's URLs. This changes nothing in the folder, and is quickest just after `catch_up`."""
        with self._lock:
            _, sources = self._survey()
            if sources.parts:
                # Each task reads all the files that no segment covers, so they must be few.
                shares = _shares(1 if self._batches(sources.files) else self._batch_tasks.at_once)
                arguments = [(self._folder, sources, partitions, since_run) for partitions in shares]
                try:
                    return total(self._batch_tasks.map(tally_of_partitions, arguments, Cancellation()))
                except DamagedCheckpoint as damage:
                    self.discard(damage)
            whole = self._folder, since_run
            return self._batch_tasks.run_whole(self._folder, tally_of_journal, whole, Cancellation())

    def discard(self, damage: CrawlError) -> None:
        """Forget the checkpoint. Its files are deleted later. Raise if new checkpoints keep being damaged too."""
        with self._lock:
            self._discards += 1
            if self._discards > _MOST_DISCARDS:
                raise CrawlError(f"checkpoints keep being damaged: {damage}")
            self._notify(f"the checkpoint is made again from the output, because {damage}")
            self._manifest = Manifest.empty(self._folder)

    def _combine_in_tasks(self, manifest: Manifest, cancellation: Cancellation) -> None:
        """Combine all the segments into a layer. Otherwise each step of a shard would have to open every one."""
        segments = list(manifest.segments)
        sources = Sources(segments, self._empty)
        shares = _shares(self._batch_tasks.at_once)
        try:
            written = list(
                self._batch_tasks.map(write_layer, [(self._folder, sources, each) for each in shares], cancellation)
            )
        except DamagedCheckpoint:
            return  # Whoever reads the damaged segment next discards the checkpoint.
        manifest.add_layer(list(chain.from_iterable(written)), replaced=segments)

    def _merge(self, manifest: Manifest, merges: list[Merge], cancellation: Cancellation) -> None:
        if not merges:
            return
        manifest.merges = {merge.target: merge.sources for merge in merges}
        manifest.write(self._folder)
        for merge, draft in self._batch_tasks.map(write_draft, [(self._folder, each) for each in merges], cancellation):
            cancellation.check()
            commit_merge(self._folder, merge, draft)

    @cached_property
    def _fewest_urls(self) -> int:
        return min(urls_in_memory(self._folder.require_crawl().get("job", {})), _FEWEST_URLS)

    def _survey(self) -> tuple[Manifest, Sources]:
        """List the journal's files, and compare them with the manifest. Discard a checkpoint that does not fit them."""
        files = {name: size for table in TABLES for name, size in current_files(self._folder, table).items()}
        self._empty = {name: size for name, size in files.items() if is_empty_table(name)}
        try:
            self._manifest = self._manifest or Manifest.read(self._folder)
            return self._manifest, self._manifest.sources(files)
        except DamagedCheckpoint as damage:
            self.discard(damage)
            return self._survey()

    def _batches(self, files: Mapping[str, int]) -> list[dict[str, int]]:
        """Divide the journal's new files into those of each segment. There is none if they are few."""
        uncounted = [name for name in files if name not in self._urls_in_file and not is_empty_table(name)]
        with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as threads:
            counted = dict(zip(uncounted, threads.map(partial(count_urls, self._folder), uncounted), strict=True))
        self._urls_in_file = {name: urls for name, urls in self._urls_in_file.items() if name in files} | counted
        if sum(self._urls_in_file.values()) < self._fewest_urls:
            return []
        batches: list[dict[str, int]] = []
        room = 0
        for name, urls in self._urls_in_file.items():
            if urls > room or not batches:
                batches.append({})
                room = _URLS_IN_A_SEGMENT
            batches[-1][name] = files[name]
            room -= urls
        return batches


def _shares(count: int) -> list[range]:
    """Divide the partitions into this many ranges."""
    count = min(count, PARTITIONS)
    return [partitions_of_shard(number, count) for number in range(count)]


def _layer_from(shards: Sequence[Any], sources: Sources, cancellation: Cancellation) -> list[Part]:
    """Return the parts that the shards write, or none if one of the shards dies."""
    calls = [shard.begin_layer.remote(sources) for shard in shards]
    while True:
        cancellation.wait_for(calls)
        answers = list(map(result_or_loss, calls))
        if any(isinstance(answer, RayError) for answer in answers):
            return []
        if all(answers):
            return [part for answer in answers for part in answer]
        cancellation.sleep(_LAYER_CHECK_GAP)
        calls = [shard.written_layer.remote() for shard in shards]
