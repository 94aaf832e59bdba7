"""A shard's spill store, in a temporary SQLite file that vanishes with the process."""

import json
import math
import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from raycrawl.errors import CrawlError
from raycrawl.schedule.priority.waiting_url import Place, Rank
from raycrawl.schedule.queues.runs import SortedRun
from raycrawl.schedule.queues.spill_store import Clock, HostPlace, StoredRun, Wait

# A rank is stored as the columns a, b and c. Those that it lacks are null, which sorts first, as a shorter tuple does.
_RUN_COLUMNS = ", ".join(SortedRun._fields)
_IN_LINE = "a is not null and clock is null"
_READY_FOR_BACKGROUND = f"has_background_work and clock is not {Clock.TIME}"
_SCHEMA = f"""
    pragma journal_mode = off;
    pragma cache_size = -65536;
    create table runs (name text, a real, b real, c real, arrival int, {_RUN_COLUMNS});
    create index runs_by_place on runs (name, a, b, c, arrival);
    create table bundles (name text, bundle blob);
    create index bundles_by_name on bundles (name);
    create table entries (name text, key text, value blob, primary key (name, key)) without rowid;
    create table hosts (
        name text unique, a real, b real, c real, ticket int, clock int, until real, has_background_work int, state blob
    );
    create index hosts_in_line on hosts (a, b, c, ticket) where {_IN_LINE};
    create index hosts_by_wait on hosts (clock, until, a, b, c, ticket) where clock is not null;
    create index hosts_for_background on hosts (has_background_work) where {_READY_FOR_BACKGROUND};"""
_PUT_RUN = f"insert into runs values (?, ?, ?, ?, ?{', ?' * len(SortedRun._fields)})"


class SqliteSpillStore:
    """The `SpillStore` of a real shard. schedule/queues/spill_store.py has the methods' contracts.

    The file is made at the first use, so a small crawl never has one. SQLite uses the space of deleted rows again, so
    the file is only as large as the most that it has held at once.
    """

    def __init__(self) -> None:
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def put_runs(self, name: str, runs: Iterable[tuple[Place, SortedRun]]) -> None:
        for (rank, arrival), run in runs:
            self._write(_PUT_RUN, [(name, *_columns_of(rank), arrival, *run)])
            self._length += run.length

    def runs(self, name: str) -> Iterator[StoredRun]:
        query = "select rowid, fingerprints, arrival, a, b, c from runs where name = ? order by a, b, c, arrival"
        for rowid, fingerprints, arrival, *parts in self._sql.execute(query, [name]):
            rank = tuple(parts[: 3 - parts.count(None)])
            yield StoredRun(rowid, (rank, arrival), array("Q", fingerprints))

    def take_runs(self, ids: Iterable[int]) -> list[SortedRun]:
        runs = [SortedRun(*row) for each in ids for row in self._take("runs", _RUN_COLUMNS, "rowid = ?", each)]
        self._length -= sum(run.length for run in runs)
        return runs

    def put_bundle(self, name: str, bundle: bytes) -> None:
        self._write("insert into bundles values (?, ?)", [(name, bundle)])

    def take_bundles(self, name: str) -> list[bytes]:
        return [bundle for (bundle,) in self._take("bundles", "bundle", "name = ? order by rowid", name)]

    def put_entries(self, table: str, entries: Iterable[tuple[str, bytes]]) -> None:
        self._write("insert or replace into entries values (?, ?, ?)", ((table, *entry) for entry in entries))

    def entry(self, table: str, key: str) -> bytes | None:
        row = self._sql.execute("select value from entries where name = ? and key = ?", (table, key)).fetchone()
        return row[0] if row else None

    def put_host(self, place: HostPlace, wait: Wait | None, state: bytes, *, has_background_work: bool) -> None:
        rank, ticket, name = place
        row = name, *_columns_of(rank or ()), ticket, *(wait or (None, None)), has_background_work, state
        self._write("insert into hosts values (?, ?, ?, ?, ?, ?, ?, ?, ?)", [row])

    def best_hosts(self, most: int) -> list[HostPlace]:
        query = f"select a, b, c, ticket, name from hosts where {_IN_LINE} order by a, b, c, ticket limit ?"
        return [HostPlace((a, b, c), ticket, name) for a, b, c, ticket, name in self._sql.execute(query, [most])]

    def host_with_background_work(self) -> str | None:
        query = f"select name from hosts where {_READY_FOR_BACKGROUND} order by has_background_work, rowid limit 1"
        row = self._sql.execute(query).fetchone()
        return row[0] if row else None

    def take_hosts(self, names: Sequence[str]) -> list[tuple[bytes, Clock | None]]:
        rows = self._take("hosts", "state, clock", "name in (select value from json_each(?))", json.dumps(names))
        return [(state, clock and Clock(clock)) for state, clock in rows]

    def end_waits(self, clock: Clock, reading: float, most: int) -> int:
        query = "select rowid from hosts where clock = ? and until <= ? order by until, a, b, c, ticket limit ?"
        rows = self._sql.execute(query, (clock, reading, most)).fetchall()
        self._write("update hosts set clock = null where rowid = ?", rows)
        return len(rows)

    def earliest_wait(self, clock: Clock) -> float:
        row = self._sql.execute("select until from hosts where clock = ? order by until limit 1", [clock]).fetchone()
        return row[0] if row else math.inf

    def cancel_waits(self, clock: Clock) -> None:
        self._write("update hosts set until = ? where clock = ?", [(-math.inf, clock)])

    def _take(self, table: str, columns: str, condition: str, parameter: object) -> list[tuple[Any, ...]]:
        rows = self._sql.execute(f"select rowid, {columns} from {table} where {condition}", [parameter]).fetchall()
        if rows:
            self._write(f"delete from {table} where rowid = ?", [row[:1] for row in rows])
        return [row[1:] for row in rows]

    def _write(self, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
        try:
            self._sql.executemany(statement, rows)
        except sqlite3.OperationalError as error:
            raise CrawlError(f"cannot keep waiting URLs in the temporary folder: {error}; set TMPDIR") from None

    @cached_property
    def _sql(self) -> sqlite3.Connection:
        connection = sqlite3.connect("", check_same_thread=False)
        connection.executescript(_SCHEMA)
        return connection


def _columns_of(rank: Rank) -> tuple[float | None, ...]:
    return (*rank, None, None, None)[:3]
