"""A shard's spill store, in a temporary SQLite file that vanishes with the process."""

import json
import pickle
import sqlite3
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from raycrawl.errors import CrawlError
from raycrawl.records.requests import Request
from raycrawl.schedule.queues.spill_store import Entry, HostPlace, in_three_parts

_SCHEMA = """
    pragma journal_mode = off;
    pragma cache_size = -65536;
    create table entries (url text, origin text, a real, b real, c real, arrival int, entry blob);
    create index by_url on entries (url);
    create index by_rank on entries (origin, a, b, c, arrival);
    create table bundles (name text, bundle blob);
    create index by_name on bundles (name);
    create table lists (name text, key text, request blob);
    create index lists_in_order on lists (name);
    create index lists_by_key on lists (name, key);
    create table hosts (name text unique, a real, b real, c real, ticket int, state blob);
    create index hosts_by_rank on hosts (a, b, c, ticket) where a is not null;"""


class SqliteSpillStore:
    """See `SpillStore` for the contract. The file is made at the first use, so a small crawl never has one."""

    def __init__(self) -> None:
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def put(self, origin: str, entries: Sequence[Entry]) -> None:
        rows = (
            (request.url, origin, *in_three_parts(rank), arrival, pickle.dumps((rank, arrival, tuple(request))))
            for rank, arrival, request in entries
        )
        self._insert("insert into entries values (?, ?, ?, ?, ?, ?, ?)", rows)
        self._length += len(entries)

    def take_best(self, origin: str, most: int) -> list[Entry]:
        return self._take_entries("origin = ? order by a, b, c, arrival limit ?", origin, most)

    def take_urls(self, urls: Iterable[str]) -> list[Entry]:
        return self._take_entries("url in (select value from json_each(?))", json.dumps(list(urls)))

    def put_bundle(self, name: str, bundle: bytes, entries: int) -> None:
        self._insert("insert into bundles values (?, ?)", [(name, bundle)])
        self._length += entries

    def take_bundles(self, name: str, entries: int) -> list[bytes]:
        self._length -= entries
        return self._take("bundles", "bundle", "name = ? order by rowid", name)

    def append_to_list(self, name: str, requests: Sequence[Request]) -> None:
        rows = ((name, request.key, pickle.dumps(tuple(request))) for request in requests)
        self._insert("insert into lists values (?, ?, ?)", rows)
        self._length += len(requests)

    def take_from_list(self, name: str, start: int, most: int) -> list[Request]:
        return self._take_listed("name = ? order by rowid limit ? offset ?", name, most, start)

    def take_key_from_list(self, name: str, key: str) -> Request | None:
        return next(iter(self._take_listed("name = ? and key = ? limit 1", name, key)), None)

    def put_host(self, place: HostPlace, state: bytes) -> None:
        rank, ticket, name = place
        self._insert("insert into hosts values (?, ?, ?, ?, ?, ?)", [(name, *(rank or [None] * 3), ticket, state)])

    def best_host(self) -> HostPlace:
        query = "select a, b, c, ticket, name from hosts where a is not null order by a, b, c, ticket limit 1"
        *rank, ticket, name = self._sql.execute(query).fetchone()
        return HostPlace(tuple(rank), ticket, name)

    def take_hosts(self, names: Iterable[str]) -> list[bytes]:
        return [state for name in names for state in self._take("hosts", "state", "name = ?", name)]

    def _insert(self, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
        try:
            self._sql.executemany(statement, rows)
        except sqlite3.OperationalError as error:
            raise CrawlError(f"cannot keep waiting URLs in the temporary folder: {error}; set TMPDIR") from None

    def _take_entries(self, condition: str, *parameters: Any) -> list[Entry]:
        taken = self._take("entries", "entry", condition, *parameters)
        self._length -= len(taken)
        return [(rank, arrival, Request._make(fields)) for rank, arrival, fields in map(pickle.loads, taken)]

    def _take_listed(self, condition: str, *parameters: Any) -> list[Request]:
        taken = self._take("lists", "request", condition, *parameters)
        self._length -= len(taken)
        return [Request._make(pickle.loads(fields)) for fields in taken]

    def _take(self, table: str, column: str, condition: str, *parameters: Any) -> list[bytes]:
        rows = self._sql.execute(f"select {column}, rowid from {table} where {condition}", parameters).fetchall()
        if rows:
            self._sql.executemany(f"delete from {table} where rowid = ?", ((rowid,) for _, rowid in rows))
        return [value for value, _ in rows]

    @cached_property
    def _sql(self) -> sqlite3.Connection:
        connection = sqlite3.connect("", check_same_thread=False)
        connection.executescript(_SCHEMA)
        return connection
