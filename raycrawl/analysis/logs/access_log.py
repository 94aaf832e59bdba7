"""The loading of requests into DuckDB, from access logs or from the `fetches` of one of our own crawls."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from raycrawl.analysis.logs.lines import LONGEST_LINE, batches_of
from raycrawl.errors import BadInput
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.reader import Queries, Reader
from raycrawl.store.query.views import bare_connection

_EXAMPLES = 5
_EXAMPLE_LENGTH = 300
# This gives the requests that a crawl sent, in the columns that `_parsed` gives for a log.
_FETCHES = """
    select epoch(fetched_at) as moment, 'this crawl' as address, 'raycrawl' as agent, host as site, 'GET' as method,
        url[length(_origin(url)) + 1:] as path, status, wire_bytes as bytes, false as is_referred
    from _fetches where outcome not in ('dns_not_found', 'dns_error', 'connect_error', 'tls_error')"""
# Varnish and forward proxies log whole URLs. In any other log, the few whole URLs come from probes for an open proxy.
_DETECT_WHOLE_URLS = """
    set variable _targets_name_sites = (
        select 2 * count_if(regexp_matches(line, '^[^"]*"\\w+ https?://')) > count_if(contains(line, '"'))
        from (from _lines limit 1000))"""
# A batch of requests gets its numeric keys here, and is marked where it is readable and for the wanted site.
_MAKE_BATCH = """
    create or replace table _batch as
    select *, hash(_fingerprint(address), _fingerprint(agent) >> 1) as client,
        if(path is null, null, hash(site, _fingerprint(path))) as url,
        moment is not null and (getvariable('_site') is null or site = getvariable('_site')) as is_kept
    from {}"""
_STORE_BATCH = """
    insert into _requests
    select moment, client, url, hash(site) % 4294967296, method, status, bytes, is_referred from _batch where is_kept;
    insert into _client_texts
    select distinct client, address, agent from _batch anti join _client_texts using (client) where is_kept;
    insert into _url_texts select distinct url, path from _batch where is_kept and url is not null"""
_FINISH_READING = """
    drop table if exists _batch;
    create or replace table _url_texts as select url, any_value(path) as path from _url_texts group by url"""
# If the first line of a refused file matches one of these patterns, the message says what the file is.
_OTHER_FORMATS = {
    r"PK\x03\x04|.{257}ustar": "it is an archive; unpack it first",
    r"\s*[\[{]\s*[\"{\n]|\s*\{$": "it is JSON",
    r"#(Software|Version|Fields|Date):": "it is in the W3C extended format, as IIS and CloudFront write",
    r"\d{4}/\d\d/\d\d [\d:]+ \[\w+\]|\[\w{3} \w{3} [^\]]+\] \[": "it is an error log",
    r"(?i)\s*<(!doctype|html|\?xml)": "it is HTML or XML",
    r"(?i)\s*(user-agent|disallow|sitemap):": "it is a robots.txt; give that with --robots",
    r".*[\x01-\x08\x0e-\x1a]": "it is not text",
    r'.+ \S+ \S+ \S+ \[\d\d/\w{3}/\d{4}:[^\]]+\] ".*" \d{3} ': "other fields come before the client's address",
    r".* \[\d\d?/[^\]]+\] ": "its fields or its times are in another form",
    r"([^,;\t]*[,;\t]){4}": "it is a table of separated values",
}


class Unreadable(NamedTuple):
    file: str
    line: int
    text: str


class AccessLog(Queries):
    """A DuckDB connection that holds the requests of some logs. Each later step adds its own tables.

    `read` fills the tables `_requests`, `_client_texts` and `_url_texts` of sql/access_log.sql. If `site` is given,
    only the requests to that virtual host are kept. The queries use at most `memory` bytes, and the disk beyond that.
    """

    def __init__(self, memory: int, site: str | None) -> None:
        super().__init__(bare_connection(), "the log")
        self.limit_memory(memory)
        self.define(files(__package__) / "sql/fields.sql")
        self.define(files(__package__) / "sql/access_log.sql")
        self.run("set variable _site = ?::varchar", site)
        self.run("set variable _longest_line = ?", LONGEST_LINE)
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
        for name in {name if name == "-" else _real_path(name): name for name in names}.values():
            self._read_file(name, warn)
        return self.run(_FINISH_READING)

    def _read_crawl(self, folder: Folder) -> None:
        if folder.name and "://" not in folder.name and not Path(folder.name, "crawl.json").expanduser().exists():
            raise BadInput(f"{folder.name} is a folder, and holds no crawl: name the log files in it")

        crawl = Reader(folder, is_fixed=True)
        crawl.limit_memory(self._memory // 2)
        self._sql.register("_crawled", crawl.stream(_FETCHES))
        self.run(_MAKE_BATCH.format("_crawled"))
        self.lines, self.is_own_crawl = self.value("select count(*) from _batch"), True
        self.run(_STORE_BATCH)
        self.run(_FINISH_READING)

    def _read_file(self, name: str, warn: Callable[[str], None]) -> None:
        """Count and skip unreadable lines, but refuse the file if its first batch has no readable line."""
        has_request, first_bad = False, None
        for lines in _read_ahead(batches_of(name, warn)):
            self._sql.register("_lines", lines)
            if not has_request:
                self.run(_DETECT_WHOLE_URLS)
            self.run(_MAKE_BATCH.format("_parsed('_lines')"))
            total, good = self.record("select count(*), count(moment) from _batch").values()
            bad = self._first_unreadable(name) if good < total else []
            has_request, first_bad = has_request or good > 0, first_bad or next(iter(bad), None)
            if first_bad and not has_request:
                raise BadInput(_refusal(first_bad))
            self.lines, self.unreadable = self.lines + total, self.unreadable + total - good
            self.examples = (self.examples + bad)[:_EXAMPLES]
            self._sql.unregister("_lines")
            self.run(_STORE_BATCH)

    def _first_unreadable(self, name: str) -> list[Unreadable]:
        query = f"""
            select number, rtrim(line[:{_EXAMPLE_LENGTH}], E'\\r\\n') from _lines
            semi join (select number from _batch where moment is null order by number limit {_EXAMPLES}) using (number)
            order by number"""
        return [Unreadable(name, *row) for row in self._rows(query)]


def _read_ahead(batches: Iterator[Any]) -> Iterator[Any]:
    """Yield the batches, while a thread reads the next one."""
    with ThreadPoolExecutor(1) as thread:
        # Nothing is read ahead of the first batch. It may be refused, and a thread waiting on stdin would never end.
        yield from filter(None, [next(batches, None)])
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


def _is_folder(name: str) -> bool:
    """This uses `os.path`, because the methods of `Path` raise an error for some odd names."""
    return bool(name) and os.path.isdir(os.path.expanduser(name))  # noqa: PTH111, PTH112


def _real_path(name: str) -> str:
    """A name with a NUL character would make `realpath` raise, so it is left to fail when it is opened."""
    return name if "\0" in name else os.path.realpath(name)


def _refusal(first: Unreadable) -> str:
    cause = next((cause for pattern, cause in _OTHER_FORMATS.items() if re.match(pattern, first.text)), None)
    name = "the input" if first.file == "-" else first.file
    refusal = f"{name} is not in the Common or Combined log format"
    if cause:
        refusal += f": {cause}"
    return f"{refusal}. Line {first.line}: {first.text[:120]}"
