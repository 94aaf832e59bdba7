"""The loading of requests into DuckDB, from access logs or from the `fetches` of one of our own crawls."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.compute as pc

from raycrawl.analysis.logs.reading.formats import Formats
from raycrawl.analysis.logs.reading.lines import batches_of
from raycrawl.analysis.logs.reading.refusals import why_refused
from raycrawl.errors import BadInput
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.reader import Queries, Reader
from raycrawl.store.query.views import bare_connection

_EXAMPLES = 5
_EXAMPLE_LENGTH = 300
# This gives the requests that a crawl sent, in the columns that `_requests_in` gives for a log.
_FETCHES = """
    select epoch(fetched_at) as moment, 'this crawl' as address, 'raycrawl' as agent, host as site, 'GET' as method,
        url[length(_origin(url)) + 1:] as path, status, wire_bytes as bytes, false as is_referred
    from _fetches where outcome not in ('dns_not_found', 'dns_error', 'connect_error', 'tls_error')"""
# A batch of requests gets its numeric keys here, and is marked where it is for the wanted site.
_KEYED = """
    select *, hash(_fingerprint(address), _fingerprint(agent) >> 1) as client,
        if(path is null, null, hash(site, _fingerprint(path))) as url,
        getvariable('_site') is null or site = getvariable('_site') as is_kept
    from {}"""
_STORE_BATCH = """
    insert into _requests
    select moment, client, url, hash(site) % 4294967296, method, status, bytes, is_referred from _batch where is_kept;
    insert into _client_texts
    select distinct client, address, agent from _batch anti join _client_texts using (client) where is_kept;
    insert into _url_texts select distinct url, path from _batch where is_kept and url is not null"""
_FINISH_READING = """
    drop table _batch; drop table _messages;
    create or replace table _url_texts as select url, any_value(path) as path from _url_texts group by url"""
_COUNT_LINES = """
    with found as (
        select file, count(*) as lines, bool_or(is_wrapped) as is_wrapped, list(distinct format) as formats
        from _messages where format <> 'directive' group by file
    ), understood as (select file, count(*) as requests from _batch group by file)
    select found.*, lines - coalesce(requests, 0) as unreadable from found left join understood using (file)
    order by file"""
# This gives the first unreadable lines of some files, with the message in each and the `#Fields` that holds for it.
_UNREADABLE = f"""
    with unreadable as (
        from _messages anti join _batch using (file, number)
        where format <> 'directive' and file in (select unnest(?::int[]))
        order by file, number limit {_EXAMPLES})
    select file, number, line[:{_EXAMPLE_LENGTH}] as start, text, header
    from unreadable asof left join _headers using (file, number) join _lines using (file, number) order by all"""


class Unreadable(NamedTuple):
    file: str
    line: int
    text: str


class AccessLog(Queries):
    """A DuckDB connection that holds the requests of some logs. Each later step adds its own tables.

    `read` fills the tables `_requests`, `_client_texts` and `_url_texts` of sql/requests.sql. If `site` is given,
    only the requests to that virtual host are kept. The queries use at most `memory` bytes, and the disk beyond that.
    `log_formats` are Apache or nginx format strings for lines that would not be recognised.
    """

    def __init__(self, memory: int, site: str | None, log_formats: Sequence[str] = ()) -> None:
        super().__init__(bare_connection(), "the log")
        self.limit_memory(memory)
        self.run("set variable _site = ?::varchar", site)
        self._formats = Formats(self, log_formats)
        self._formats_seen: set[str] = set()
        self._has_requests: set[int] = set()  # These files have had a readable line.
        self._refusals: dict[int, str] = {}  # These files have had only unreadable lines so far.
        self._memory = memory
        self.lines = 0  # This counts the lines that are not blank, whether or not they are readable.
        self.unreadable = 0
        self.examples: list[Unreadable] = []  # These are the first of the unreadable lines.
        self.is_own_crawl = False  # This is true if the requests came from a crawl's folder.

    def read(self, names: Sequence[str], warn: Callable[[str], None]) -> None:
        """Read log files, where `-` is stdin, or else one crawl's folder. Call it once."""
        if folders := [name for name in names if "://" in name or _is_folder(name)]:
            if len(names) > 1:
                raise BadInput(f"{folders[0]} is a folder: give log files, or one crawl's folder alone")
            return self._read_crawl(Folder(folders[0]))
        # A file that is named twice is read once.
        names = list({name if name == "-" else _real_path(name): name for name in names}.values())
        for lines in _read_ahead(batches_of(names, warn)):
            self._read_batch(lines, names)
        if self._refusals and not self._has_requests:
            raise BadInput(next(iter(self._refusals.values())))
        for name, given in self._formats.given.items():
            if self.lines and name not in self._formats_seen:
                raise BadInput(f"no line matches --log-format {given[:300]!r}, and the logs can be read without it")
        for refusal in self._refusals.values():
            warn(refusal)
        return self.run(_FINISH_READING)

    def _read_crawl(self, folder: Folder) -> None:
        if folder.name and "://" not in folder.name and not Path(folder.name, "crawl.json").expanduser().exists():
            raise BadInput(f"{folder.name} is a folder, and holds no crawl: name the log files in it")

        crawl = Reader(folder, is_fixed=True)
        crawl.limit_memory(self._memory // 2)
        self._sql.register("_crawled", crawl.stream(_FETCHES))
        self.run(f"insert into _batch by name {_KEYED.format('_crawled')}")
        self.lines, self.is_own_crawl = self.value("select count(*) from _batch"), True
        self.run(_STORE_BATCH)
        self.run(_FINISH_READING)

    def _read_batch(self, lines: Any, names: Sequence[str]) -> None:
        self._sql.register("_lines", lines)
        self.run("create or replace table _batch as from _batch limit 0")
        for fields in self._formats.queries():
            self.run(
                f"insert into _batch by name with _fields as ({fields}) " + _KEYED.format("_requests_in('_fields')")
            )
        self._count_lines(names)
        self._sql.unregister("_lines")
        self.run(_STORE_BATCH)

    def _count_lines(self, names: Sequence[str]) -> None:
        """Count the batch's lines, keep examples of the unreadable ones, and refuse a file that has no other."""
        counts = self.records(_COUNT_LINES)
        for count in counts:
            file = count["file"]
            self.lines += count["lines"]
            self.unreadable += count["unreadable"]
            self._formats_seen.update(count["formats"])
            if count["unreadable"] < count["lines"]:
                self._has_requests.add(file)
                self._refusals.pop(file, None)
            elif file not in self._has_requests and file not in self._refusals:
                self._refusals[file] = self._refusal(file, names[file])
                # In the log of a machine or a container, other programs may write for long before the server does.
                if not count["is_wrapped"]:
                    raise BadInput(self._refusals[file])
        if len(self.examples) < _EXAMPLES and (faulty := [count["file"] for count in counts if count["unreadable"]]):
            rows = self.records(_UNREADABLE, faulty)[: _EXAMPLES - len(self.examples)]
            self.examples += [Unreadable(names[row["file"]], row["number"], row["start"]) for row in rows]

    def _refusal(self, file: int, name: str) -> str:
        first = self.records(_UNREADABLE, [file])[0]
        cause = why_refused(first["text"], first["header"], bool(self._formats.given))
        name = "the input" if name == "-" else name
        return f"{name} has no request in a known log format: {cause}. Line {first['number']}: {first['start'][:120]}"


def _read_ahead(batches: Iterator[Any]) -> Iterator[Any]:
    """Yield the batches, while a thread reads the next one."""
    with ThreadPoolExecutor(1) as thread:
        batch = next(batches, None)
        while batch is not None:
            # Nothing is read ahead of a file's start. It may be refused, and a thread waiting on stdin would never end.
            coming = None if pc.min(batch["number"]).as_py() == 1 else thread.submit(next, batches, None)
            yield batch
            batch = coming.result() if coming else next(batches, None)


def _is_folder(name: str) -> bool:
    """This uses `os.path`, because the methods of `Path` raise an error for some odd names."""
    return bool(name) and os.path.isdir(os.path.expanduser(name))  # noqa: PTH111, PTH112


def _real_path(name: str) -> str:
    """A name with a NUL character would make `realpath` raise, so it is left to fail when it is opened."""
    return name if "\0" in name else os.path.realpath(name)
