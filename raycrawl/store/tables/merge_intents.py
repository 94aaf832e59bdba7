"""Which files hold a table's rows, while some are being replaced by others.

A merge replaces small files by one, and a move takes a file out of the subfolder where an older format kept it. In
both, the new file appears first. From then on the old ones no longer count, deleted or not.
"""

from typing import NamedTuple

from raycrawl.store.files.folder import MERGES, Folder

MERGED, MOVED = "merged", "moved"  # The name of a file that replaces others begins with one of these.
ORDER_FILES = "orders-"

_SMALL_BYTES = 4 * 2**20


class Merge(NamedTuple):
    """The record of a merge under way. It is written before the target, and deleted after the sources."""

    target: str
    sources: list[str]

    @property
    def intent(self) -> str:
        return f"{MERGES}/{self.target.rpartition('/')[2]}.json"


def pending_merges(folder: Folder) -> list[Merge]:
    intents = (folder.read_json(name) for name in folder.files(MERGES, ".json"))
    return [Merge(intent["target"], intent["sources"]) for intent in intents if intent]


def is_mergeable(name: str, size: int) -> bool:
    """Whether a merge may take this file. Readers pin every such file, so both sides must ask here."""
    return size < _SMALL_BYTES and ORDER_FILES not in name and not name.endswith("schema.parquet")


def is_nested(name: str) -> bool:
    return name.count("/") > 1


def moved_name(name: str) -> str:
    """Where a nested file goes."""
    table, _, rest = name.partition("/")
    return f"{table}/{MOVED}-{rest.replace('/', '-')}"


def current_files(folder: Folder, table: str) -> dict[str, int]:
    """The files that hold each row of a table once, with their sizes.

    A listing takes time, so it can show both a target and its sources, or neither. It is good if a second listing
    still has all the files that count, and has no new replacement.
    """
    listed, replacements = folder.files(table), (f"{table}/{MERGED}", f"{table}/{MOVED}")
    while True:
        replaced = {source for merge in pending_merges(folder) if merge.target in listed for source in merge.sources}
        replaced.update(name for name in listed if is_nested(name) and moved_name(name) in listed)
        files, later = {name: size for name, size in listed.items() if name not in replaced}, folder.files(table)
        if files.keys() <= later.keys() and not any(name.startswith(replacements) for name in later.keys() - listed):
            return files
        listed = later
