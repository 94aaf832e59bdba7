"""`raycrawl sql`: run one query over a crawl's views, and print its rows."""

from enum import StrEnum
from typing import Annotated

import typer

from raycrawl.cli.options import FolderArgument
from raycrawl.cli.output.formats import print_csv, print_json, print_table, terminal_width
from raycrawl.cli.queries import open_crawl, rows_of, user_query_errors
from raycrawl.errors import BadInput
from raycrawl.store.files.folder import Folder


class SqlFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def main(
    folder: FolderArgument,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL.")],
    form: Annotated[SqlFormat, typer.Option("--format")] = SqlFormat.TABLE,
) -> None:
    with user_query_errors():
        connection = open_crawl(Folder(folder))
        if not connection.extract_statements(query):
            raise BadInput('the query is empty; try "select url, title from pages"')
        connection.execute(query)
        names = [name for name, *_ in connection.description or []]
        if not names:
            return
        match form:
            case SqlFormat.TABLE:
                print_table(names, rows_of(connection), terminal_width())
            case SqlFormat.JSON:
                print_json(names, rows_of(connection))
            case SqlFormat.CSV:
                print_csv(names, rows_of(connection))
