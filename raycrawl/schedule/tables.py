"""Mappings and sets for what a shard knows of each domain, site or seed, so that their number costs no memory.

A table has a limited number of entries in memory. When it reaches the limit, it writes the changed ones to the shard's
disk and forgets them all, and those that are still in use come back one by one. This costs a lookup less than keeping
the order of use would. A table that stays within the limit never touches the disk.
"""

import math
import pickle
from collections.abc import Iterable
from typing import Generic, NamedTuple, Protocol, TypeVar

Value = TypeVar("Value")


class EntryStore(Protocol):
    """The part of a shard's spill store that tables use."""

    def put_entries(self, table: str, entries: Iterable[tuple[str, bytes]]) -> None:
        """Store values by their keys, in place of any earlier ones."""

    def entry(self, table: str, key: str) -> bytes | None:
        """The value of a key, which stays in the store."""


class TableSpace(NamedTuple):
    """Where tables keep their entries. The default keeps them all in memory, for use outside a shard."""

    store: EntryStore | None = None
    most_in_memory: float = math.inf  # This applies to each table.


IN_MEMORY = TableSpace()


class Table(Generic[Value]):
    """A mapping from texts to values that can be pickled. No result depends on which entries are in memory.

    None stands for a missing value. A value that is changed in place must be assigned again, or the change may be lost.
    """

    def __init__(self, name: str, space: TableSpace) -> None:
        """`name` must be unique in the shard."""
        self._name, self._store, self._most = name, space.store, space.most_in_memory
        self._in_memory: dict[str, Value | None] = {}
        self._unwritten: set[str] = set()
        self._has_spilled = False

    def __bool__(self) -> bool:
        """False if the table is sure to be empty."""
        return self._has_spilled or bool(self._in_memory)

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def __setitem__(self, key: str, value: Value) -> None:
        self._change(key, value)

    def get(self, key: str) -> Value | None:
        if self._has_spilled and key not in self._in_memory:
            assert self._store is not None
            packed = self._store.entry(self._name, key)
            self._keep(key, pickle.loads(packed) if packed else None)
        return self._in_memory.get(key)

    def update(self, entries: Iterable[tuple[str, Value]]) -> None:
        for key, value in entries:
            self._change(key, value)

    def discard(self, key: str) -> None:
        if not self._has_spilled:
            self._in_memory.pop(key, None)
            self._unwritten.discard(key)
        elif key in self:
            self._change(key, None)

    def _change(self, key: str, value: Value | None) -> None:
        self._keep(key, value)
        self._unwritten.add(key)

    def _keep(self, key: str, value: Value | None) -> None:
        if len(self._in_memory) >= self._most and key not in self._in_memory:
            self._spill()
        self._in_memory[key] = value

    def _spill(self) -> None:
        assert self._store is not None
        entries = ((key, pickle.dumps(self._in_memory[key])) for key in sorted(self._unwritten))
        self._store.put_entries(self._name, entries)
        self._in_memory, self._unwritten, self._has_spilled = {}, set(), True


class TableSet(Table[bool]):
    """A set of texts."""

    def add(self, key: str) -> None:
        self[key] = True
