"""Storing a long list while its run fetches, and noting that a list is not stored yet.

Until a run has stored its lists, the manifest has the key `lacks_seeds`. Its value is the list's path if the list can
be read again, `-` for a pipe, and true for named seeds. So after a kill, the crawl is not taken for finished.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from raycrawl.inputs.lists.seed_lists import SeedList
from raycrawl.store.files.folder import LACKS_SEEDS, Folder, Run
from raycrawl.store.runs.seed_lists import store_lists


class LongList:
    """Reads and stores the rest of a long list on a thread, while the run fetches its `first_seeds`.

    `stored` is done when the list is in the folder, or has the error that kept it out.
    """

    def __init__(self, run: Run, rows: SeedList) -> None:
        self._run, self._rows, self.first_seeds = run, rows, rows.first_seeds
        self._thread = ThreadPoolExecutor(1, "list")
        self.stored = self._thread.submit(self._store)

    def close(self) -> None:
        """Give up, unless the list is stored. Nothing is written after this."""
        self._rows.cancel()
        self._thread.shutdown()

    def _store(self) -> None:
        self._rows.finish()
        store_lists(self._run, [self._rows])
        note_all_stored(self._run.folder)
        pa.default_memory_pool().release_unused()


def unstored_lists_note(lists: Sequence[SeedList]) -> dict[str, str | bool]:
    """Return what the manifest says of the lists until they are stored."""
    files = (str(each.path or "-") for each in lists if each.name)
    return {LACKS_SEEDS: next(files, True)} if lists else {}


def note_all_stored(folder: Folder) -> None:
    folder.write_manifest(**{key: value for key, value in folder.require_crawl().items() if key != LACKS_SEEDS})
