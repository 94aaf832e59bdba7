"""An operator's orders. They travel through the folder, so they need no Ray and outlast a restart."""

import secrets
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow.parquet as pq

from raycrawl.records import Decision, Target
from raycrawl.steering import Steering
from raycrawl.store.folder import Folder
from raycrawl.store.writer import DecisionWriter

ORDERS = "decisions/orders"


def give_orders(folder: Folder, run: int, orders: Iterable[Decision]) -> int:
    """Returns how many files of orders there now are. They are numbered, since their authors' clocks may differ."""
    number = len(folder.files(ORDERS)) + 1
    writer = DecisionWriter(folder, run, f"{number:06}-{secrets.token_hex(4)}", ORDERS)
    writer.record(orders)
    writer.flush()
    return number


class NewOrders(NamedTuple):
    seeds: list[Target]
    stop: bool


class OrderBook:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._read: set[str] = set()
        self.steering = Steering()
        self.catch_up()  # earlier seeds are in the journal, and an earlier stop ended its own run

    def __len__(self) -> int:
        return len(self._read)

    def catch_up(self) -> NewOrders:
        orders: list[Decision] = []
        for name in self._folder.files(ORDERS):
            if name not in self._read:
                with self._folder.reading(), self._folder.storage.open(name) as file:
                    orders += (Decision(**row) for row in pq.ParquetFile(file).read(Decision._fields).to_pylist())
                self._read.add(name)
        for order in orders:
            self.steering = self.steering.after(order)
        seeds = [Target(order.url, bare=order.reason == "bare") for order in orders if order.url]
        return NewOrders(seeds, stop=any(order.reason == "stop" for order in orders))
