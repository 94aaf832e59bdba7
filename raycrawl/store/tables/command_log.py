"""An operator's commands. They travel through the crawl's folder, so they need no Ray and they outlast a restart.

Commands are rows of `decisions`, in files that are never merged. That table is too long to list twice a second, so each
such file is announced by an empty file in `orders/`. The announcement is written first, and it counts once the file
that it names is there.
"""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

import pyarrow.parquet as pq

from raycrawl.config.commands import Overrides
from raycrawl.records.decisions import Command, Decision, SeedAdded
from raycrawl.records.requests import Request
from raycrawl.store.files.folder import Folder
from raycrawl.store.formats.file_names import nested_command_files
from raycrawl.store.tables.decision_columns import decision_of
from raycrawl.store.tables.merge_intents import COMMAND_FILES
from raycrawl.store.tables.writer import DecisionWriter

_ANNOUNCEMENTS = "orders"


def give_commands(folder: Folder, run: int, commands: Iterable[Decision]) -> int:
    """Write one file of commands, and return how many such files there now are.

    The files are numbered, and are read in that order, because the clocks of their authors may differ.
    """
    number = len(CommandLog(folder)) + 1
    author = f"{COMMAND_FILES}{number:06}-{secrets.token_hex(4)}"
    announce(folder, f"decisions/{run:05}-{author}-1.parquet")
    writer = DecisionWriter(folder, run, author)
    writer.record(commands)
    writer.flush()
    return number


def announce(folder: Folder, name: str) -> None:
    """Say that a file of commands is about to appear under this name."""
    with folder.writing():
        folder.storage.new_file(f"{_ANNOUNCEMENTS}/{PurePosixPath(name).stem}").commit()


class NewCommands(NamedTuple):
    """The commands that act once. All others are in `CommandLog.overrides`."""

    seeds: list[Request]
    stop: bool
    reload: bool  # A long list of seeds has been written straight to the journal.


class CommandLog:
    """Follows the commands in a folder. `overrides` is what all the commands that it has read add up to.

    Its length is the number of files that it has read.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._read: set[str] = set()
        self.overrides = Overrides()
        self._may_have_nested_files = True
        self.catch_up()  # The result is dropped: earlier seeds are in the journal, and an earlier stop ended its run.

    def __len__(self) -> int:
        return len(self._read)

    def catch_up(self) -> NewCommands:
        """Read the files that have appeared since the last call."""
        decisions: list[Decision] = []
        for name, places in self._places().items():
            for place in places:
                if name not in self._read:
                    decisions += self._load(name, place)
        commands = [each for each in decisions if isinstance(each, Command)]
        for command in commands:
            self.overrides = self.overrides.after(command)
        seeds = [Request(each.url, bare=each.reason == "bare") for each in decisions if isinstance(each, SeedAdded)]
        verbs = {command.verb for command in commands}
        return NewCommands(seeds, stop="stop" in verbs, reload="add" in verbs)

    def _places(self) -> dict[str, list[str]]:
        """Return the places where each file of commands may be, by its lasting name, with the oldest file first.

        A nested file has two places, since it may be moved at any moment.
        """
        nested = nested_command_files(self._folder) if self._may_have_nested_files else {}
        self._may_have_nested_files = bool(nested)
        announced = (PurePosixPath(name).name for name in self._folder.files(_ANNOUNCEMENTS, ""))
        names = [f"decisions/{stem}.parquet" for stem in announced if not stem.startswith(".")]
        places = {name: [name] for name in names} | {name: [present, name] for name, present in nested.items()}
        return {name: places[name] for name in sorted(places, key=_numbered_part)}

    def _load(self, name: str, place: str) -> list[Decision]:
        """Read a file and note its name as read. If it is not at that place, do neither."""
        with self._folder.reading(), suppress(FileNotFoundError), self._folder.storage.open(place) as file:
            rows = pq.ParquetFile(file).read().to_pylist()
            self._read.add(name)
            return list(map(decision_of, rows))
        return []


def _numbered_part(name: str) -> str:
    _, _, part = name.rpartition(COMMAND_FILES)
    return part
