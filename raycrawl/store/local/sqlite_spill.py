"""The tails of a shard's queues and its dormant hosts, in a SQLite file that vanishes with the process."""

import json
import pickle
import sqlite3
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from raycrawl.errors import CrawlError
from raycrawl.records.requests import Request

_Entry = tuple[tuple[float, ...], int, Request]
_HostPlace = tuple[tuple[float, ...] | None, int, str]

_SCHEMA = """
    pragma journal_mode = off;
    pragma cache_size = -65536;
    create table entries (url text, origin text, a real, b real, c real, arrival int, entry blob);
    create index by_url on entries (url);
    create index by_rank on entries (origin, a, b, c, arrival);
    create table bundles (origin text, bundle blob);
    create index by_origin on bundles (origin);
    create table hosts (name text unique, a real, b real, c real, ticket int, state blob);
    create index hosts_by_rank on hosts (a, b, c, ticket) where a is not null;"""


class SqliteSpillStore:
    def __init__(self) -> None:
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def put(self, origin: str, entries: Sequence[_Entry]) -> None:
        rows = (
            (target.url, origin, *(*rank, 0, 0)[:3], arrival, pickle.dumps((rank, arrival, tuple(target))))
            for rank, arrival, target in entries
        )
        self._insert("insert into entries values (?, ?, ?, ?, ?, ?, ?)", rows)
        self._length += len(entries)

    def take_best(self, origin: str, most: int) -> list[_Entry]:
        return self._take_entries("origin = ? order by a, b, c, arrival limit ?", origin, most)

    def take_urls(self, urls: Iterable[str]) -> list[_Entry]:
        return self._take_entries("url in (select value from json_each(?))", json.dumps(list(urls)))

    def put_bundle(self, origin: str, bundle: bytes, entries: int) -> None:
        self._insert("insert into bundles values (?, ?)", [(origin, bundle)])
        self._length += entries

    def take_bundles(self, origin: str, entries: int) -> list[bytes]:
        self._length -= entries
        return self._take("bundles", "bundle", "origin = ? order by rowid", origin)

    def put_host(self, place: _HostPlace, state: bytes) -> None:
        rank, ticket, name = place
        self._insert("insert into hosts values (?, ?, ?, ?, ?, ?)", [(name, *(rank or [None] * 3), ticket, state)])

    def best_host(self) -> _HostPlace:
        query = "select a, b, c, ticket, name from hosts where a is not null order by a, b, c, ticket limit 1"
        row = self._sql.execute(query).fetchone()
        return row[:3], row[3], row[4]

    def take_hosts(self, names: Iterable[str]) -> list[bytes]:
        return [state for name in names for state in self._take("hosts", "state", "name = ?", name)]

    def _insert(self, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
        try:
            self._sql.executemany(statement, rows)
        except sqlite3.OperationalError as error:
            raise CrawlError(f"cannot keep waiting URLs in the temporary folder: {error}; set TMPDIR") from None

    def _take_entries(self, condition: str, *parameters: Any) -> list[_Entry]:
        taken = self._take("entries", "entry", condition, *parameters)
        self._length -= len(taken)
        return [(rank, arrival, Request._make(fields)) for rank, arrival, fields in map(pickle.loads, taken)]

    def _take(self, table: str, column: str, condition: str, *parameters: Any) -> list[bytes]:
        rows = self._sql.execute(f"select {column}, rowid from {table} where {condition}", parameters).fetchall()
        if rows:
            self._sql.executemany(f"delete from {table} where rowid = ?", (row[1:] for row in rows))
        return [row[0] for row in rows]

    @cached_property
    def _sql(self) -> sqlite3.Connection:
        connection = sqlite3.connect("", check_same_thread=False)
        connection.executescript(_SCHEMA)
        return connection
