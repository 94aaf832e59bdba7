"""Which files hold a table's rows, while some are being replaced by others.

A merge replaces small files by one file, and a move takes a file out of a subfolder (store/formats/file_names.py). In
both, the new file appears first. From then on the old files no longer count, whether or not they have been deleted.
"""

from pathlib import PurePosixPath
from typing import NamedTuple

from raycrawl.store.files.folder import MERGES, Folder
from raycrawl.store.formats.file_names import MOVED, already_moved

MERGED = "merged"  # The name of a merge's target begins with this.
COMMAND_FILES = "orders-"  # The name of a file of an operator's commands contains this.

_SMALL_BYTES = 4 * 2**20


class Merge(NamedTuple):
    """The intent of a merge. It is written before the target appears, and deleted after the sources."""

    target: str
    sources: list[str]

    @property
    def intent(self) -> str:
        """The name of the file that holds the intent."""
        return f"{MERGES}/{PurePosixPath(self.target).name}.json"

    @property
    def table(self) -> str:
        return PurePosixPath(self.target).parent.name


def pending_merges(folder: Folder) -> list[Merge]:
    intents = (folder.read_json(name) for name in folder.files(MERGES, ".json"))
    return [Merge(intent["target"], intent["sources"]) for intent in intents if intent]


def is_mergeable(name: str, size: int) -> bool:
    """Whether a merge may take this file. Readers pin every such file, so both sides must ask here."""
    return size < _SMALL_BYTES and COMMAND_FILES not in name and not is_empty_table(name)


def is_empty_table(name: str) -> bool:
    """Whether this file has no rows, and only tells readers the table's columns."""
    return name.endswith("schema.parquet")


def current_files(folder: Folder, table: str) -> dict[str, int]:
    """Return the files that hold each row of a table exactly once, with their sizes.

    A listing takes time, so it can show both a target and its sources, or neither. It is good if a second listing
    still has all the files that count, and has no new replacement.
    """
    listed, replacements = folder.files(table), (f"{table}/{MERGED}", f"{table}/{MOVED}")
    while True:
        replaced = {source for merge in pending_merges(folder) if merge.target in listed for source in merge.sources}
        replaced |= already_moved(listed)
        files, later = {name: size for name, size in listed.items() if name not in replaced}, folder.files(table)
        if files.keys() <= later.keys() and not any(name.startswith(replacements) for name in later.keys() - listed):
            return files
        listed = later
