"""A crawl as it may be handed on: without the pages that ask not to be indexed or archived."""

from functools import cache
from importlib.resources import files

import duckdb

from raycrawl.config.job import Job
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.items import CURRENT_PAGES, show_items
from raycrawl.store.query.table_views import view_fixed_files
from raycrawl.store.query.views import connect
from raycrawl.store.tables.columns import quoted, show_fields

_USUAL_COLUMNS = ["url", "fetched_at", "title", "description", "language", "text", "main_text", "json_ld"]
# These follow the fields, so that each column of a CSV file stays where earlier releases put it.
_LATER_COLUMNS = ["markdown", "detected_language"]


class Export:
    """A connection to a crawl whose views leave out the pages marked `noindex` or `noarchive`, unless `keeps_all`.

    sql/export.sql replaces the views `pages`, `versions`, `fetches` and `links`. `job` is the stored job, and
    `usual_query` is what is exported if the user gives no query. `item_views` gives each item's view, by its name.
    """

    def __init__(self, folder: Folder, *, keeps_all: bool) -> None:
        sql = self.connection = connect(folder, view_fixed_files)
        # DuckDB builds a join's hash table from the side that it guesses has fewer rows, which can be the one with
        # all the text. The views have the text on the left, which streams as long as the sides are not swapped.
        sql.execute("set disabled_optimizers = 'build_side_probe_side'")
        self.job = folder.require_crawl().get("job", {})
        fields = show_fields(sql, folder)
        columns = _USUAL_COLUMNS + fields + [name for name in _LATER_COLUMNS if name not in map(str.lower, fields)]
        self.usual_query = f"select {', '.join(map(quoted, columns))} from pages"
        types = ["varchar", "map(varchar, varchar)", "blob"]
        sql.create_function("_asks_not_to_be_kept", _asks_not_to_be_kept, list(map(duckdb.sqltype, types)), "boolean")
        has_old_rows = not keeps_all and _has_rows_without_noarchive(sql)
        sql.execute(f"set variable _keeps_all = {keeps_all}; set variable _has_old_rows = {has_old_rows}")
        sql.execute(files(__package__).joinpath("sql/export.sql").read_text())
        kept_pages = f"(from {CURRENT_PAGES} anti join main._withheld using (fetch_id))"
        self.item_views = {view.name: view.sql_name for view in show_items(sql, folder, kept_pages)}

    def markdown_pages(self) -> str:
        """Return a query for each page's `url`, `title` and `markdown`.

        An extracted field called `markdown` stands in for the column, as in `pages`, unless the job fills that itself.
        """
        pages = "_pages anti join _withheld using (fetch_id)" if self.job.get("markdown") else "pages"
        return f"select url, title, markdown::varchar as markdown from {pages}"

    def pages_withheld(self) -> int:
        [(count,)] = self.connection.sql("select count(*) from _pages semi join _withheld using (fetch_id)").fetchall()
        return int(count)


def _has_rows_without_noarchive(sql: duckdb.DuckDBPyConnection) -> bool:
    """Whether any page was stored before the column `noarchive` existed. Only then must bodies be read to find out."""
    query = "select 1 from _fetches where kind = 'page' and outcome = 'ok' and noarchive is null limit 1"
    return bool(sql.sql(query).fetchall())


@cache
def _reader() -> ResponseReader:
    return ResponseReader(Job())


def _asks_not_to_be_kept(url: str, headers: dict[str, str], body: bytes) -> bool:
    """Whether a stored page says `noarchive`, in its headers or its markup."""
    # Parse only a body that holds the word. Dropping the NUL bytes finds it in UTF-16 too.
    may_say_so = b"noarchive" in body.replace(b"\0", b"").lower()
    stored = Fetch(Request(url), Result(Outcome.OK, 200), 0.0, headers=headers, body=body if may_say_so else b"")
    return _reader().reread(stored._replace(content_type="text/html" if may_say_so else None)).metadata.noarchive
