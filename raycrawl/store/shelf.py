"""The tails of a shard's queues, in a SQLite file that vanishes with the process."""

import json
import marshal
import sqlite3
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from raycrawl.errors import CrawlError
from raycrawl.records import Target

_Entry = tuple[tuple[float, ...], int, Target]

_SCHEMA = """
    pragma journal_mode = off;
    pragma cache_size = -65536;
    create table entries (url text, origin text, a real, b real, c real, arrival int, entry blob);
    create index by_url on entries (url);
    create index by_rank on entries (origin, a, b, c, arrival);"""


class DiskShelf:
    def __init__(self) -> None:
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def put(self, origin: str, entries: Sequence[_Entry]) -> None:
        rows = (
            (target.url, origin, *(*rank, 0, 0)[:3], arrival, marshal.dumps((rank, arrival, tuple(target))))
            for rank, arrival, target in entries
        )
        try:
            self._sql.executemany("insert into entries values (?, ?, ?, ?, ?, ?, ?)", rows)
        except sqlite3.OperationalError as error:
            raise CrawlError(f"cannot keep waiting URLs in the temporary folder: {error}; set TMPDIR") from None
        self._length += len(entries)

    def take_best(self, origin: str, most: int) -> list[_Entry]:
        return self._take("origin = ? order by a, b, c, arrival limit ?", origin, most)

    def take_urls(self, urls: Iterable[str]) -> list[_Entry]:
        return self._take("url in (select value from json_each(?))", json.dumps(list(urls))) if self._length else []

    def _take(self, condition: str, *parameters: Any) -> list[_Entry]:
        rows = self._sql.execute(f"select entry, rowid from entries where {condition}", parameters).fetchall()
        self._sql.executemany("delete from entries where rowid = ?", (row[1:] for row in rows))
        self._length -= len(rows)
        return [(rank, arrival, Target(*fields)) for rank, arrival, fields in (marshal.loads(row[0]) for row in rows)]

    @cached_property
    def _sql(self) -> sqlite3.Connection:
        connection = sqlite3.connect("", check_same_thread=False)
        connection.executescript(_SCHEMA)
        return connection
