"""The commands that read a crawl. They never import Ray."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from raycrawl.cli.output import formats as render
from raycrawl.errors import BadInput, CrawlError
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.table_views import view_fixed_files
from raycrawl.store.query.views import connect
from raycrawl.store.tables.columns import show_fields
from raycrawl.text import printable


def sql(location: str, query: str, form: str) -> None:
    with users_query():
        connection = _as_it_stands(Folder(location))
        if not connection.extract_statements(query):
            raise BadInput('the query is empty; try "select url, title from pages"')
        connection.execute(query)
        names = [column[0] for column in connection.description or []]
        if not names:
            return
        if form == "table":
            width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
            render.print_table(names, rows_of(connection), width)
        else:
            (render.print_json if form == "json" else render.print_csv)(names, rows_of(connection))


def _as_it_stands(folder: Folder) -> duckdb.DuckDBPyConnection:
    connection = connect(folder, view_fixed_files)
    show_fields(connection, folder)
    return connection


@contextmanager
def users_query() -> Iterator[None]:
    try:
        yield
    except duckdb.OperationalError as error:
        raise CrawlError(str(error)) from None
    except duckdb.Error as error:
        raise BadInput(str(error)) from None


def rows_of(connection: duckdb.DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
    while rows := connection.fetchmany(500):
        yield from rows


def why(location: str, url: str, form: str) -> None:
    from raycrawl.analysis.why import explain
    from raycrawl.config.job import Parameters

    folder = Folder(location)
    parameters = Parameters.model_validate(folder.require_crawl().get("job", {}).get("parameters", {}))
    explanation = explain(_as_it_stands(folder), url, parameters)
    if form == "json":
        print(render.to_json(explanation._asdict()))
        return
    reason = f" ({explanation.reason})" if explanation.reason else ""
    lines = [("url", explanation.url), ("state", explanation.state + reason), ("rule", explanation.rule)]
    for request in explanation.requests:
        result = request["error"] or f"HTTP {request['status']}"
        lines.append(("request", f"{request['fetched_at']:%Y-%m-%d %H:%M:%S} UTC  {request['outcome']}: {result}"))
    lines += [("  ->" if step else "seed", link) for step, link in enumerate(explanation.chain)]
    for label, text in lines:
        print(f"{label:8} {printable(text)}")
