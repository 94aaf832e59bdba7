"""An operator's orders. They travel through the folder, so they need no Ray and outlast a restart.

Orders are rows of `decisions`, in files that are never merged. That table is too long to list twice a second, so each
such file is announced by an empty one in `orders/`. The announcement comes first, and counts once its file is there.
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
from raycrawl.store.tables.decision_columns import decision_of
from raycrawl.store.tables.merge_intents import ORDER_FILES, moved_name
from raycrawl.store.tables.writer import DecisionWriter

_ANNOUNCEMENTS = "orders"
_OLD_ORDERS = "decisions/orders"  # Before format 5 the files themselves were here.


def give_commands(folder: Folder, run: int, orders: Iterable[Decision]) -> int:
    """Returns how many files of orders there now are. They are numbered, since their authors' clocks may differ."""
    number = len(CommandLog(folder)) + 1
    author = f"{ORDER_FILES}{number:06}-{secrets.token_hex(4)}"
    _announce(folder, f"decisions/{run:05}-{author}-1.parquet")
    writer = DecisionWriter(folder, run, author)
    writer.record(orders)
    writer.flush()
    return number


def announce_old_orders(folder: Folder, names: Iterable[str]) -> None:
    """Of files that are about to be moved, announce those that hold orders under their new names."""
    for name in names:
        if name.startswith(f"{_OLD_ORDERS}/"):
            _announce(folder, moved_name(name))


def _announce(folder: Folder, name: str) -> None:
    with folder.writing():
        folder.storage.new_file(f"{_ANNOUNCEMENTS}/{PurePosixPath(name).stem}").commit()


class NewCommands(NamedTuple):
    seeds: list[Request]
    stop: bool


class CommandLog:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._read: set[str] = set()
        self.overrides = Overrides()
        self._has_old_files = True
        self.catch_up()  # earlier seeds are in the journal, and an earlier stop ended its own run

    def __len__(self) -> int:
        return len(self._read)

    def catch_up(self) -> NewCommands:
        orders: list[Decision] = []
        for name, places in self._places().items():
            for place in places:
                if name not in self._read:
                    orders += self._load(name, place)
        for order in orders:
            if isinstance(order, Command):
                self.overrides = self.overrides.after(order)
        seeds = [Request(order.url, bare=order.reason == "bare") for order in orders if isinstance(order, SeedAdded)]
        return NewCommands(seeds, stop=any(isinstance(order, Command) and order.verb == "stop" for order in orders))

    def _places(self) -> dict[str, list[str]]:
        """The files of orders, oldest first, by their lasting names. An old one may be moved at any moment."""
        old = self._folder.files(_OLD_ORDERS) if self._has_old_files else {}
        self._has_old_files = bool(old)
        announced = (PurePosixPath(name).name for name in self._folder.files(_ANNOUNCEMENTS, ""))
        names = [f"decisions/{stem}.parquet" for stem in announced if not stem.startswith(".")]
        places = {name: [name] for name in names} | {moved_name(name): [name, moved_name(name)] for name in old}
        return dict(sorted(places.items(), key=lambda item: item[0].rpartition(ORDER_FILES)[2]))

    def _load(self, name: str, place: str) -> list[Decision]:
        """No orders if the file is not there."""
        with self._folder.reading(), suppress(FileNotFoundError), self._folder.storage.open(place) as file:
            rows = pq.ParquetFile(file).read().to_pylist()
            self._read.add(name)
            return list(map(decision_of, rows))
        return []
