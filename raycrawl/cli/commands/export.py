"""`raycrawl export`: write a crawl as WARC files, or the rows of a query as one file."""

import re
from pathlib import Path
from typing import Annotated

import duckdb
import typer

from raycrawl.cli.options import FolderArgument, Format, SummaryOption
from raycrawl.cli.output.formats import say, to_json
from raycrawl.cli.output.table_files import TABLE_WRITERS
from raycrawl.cli.queries import user_query_errors
from raycrawl.errors import BadInput, CrawlError
from raycrawl.store.export.filtered import Export
from raycrawl.store.export.warc import check_destination, write_warc
from raycrawl.store.files.folder import TABLES, Folder
from raycrawl.store.files.storage import LocalStorage

_NAMES_IN_A_CRAWL = (*TABLES, "columns", "merges", "orders", "crawl.json")
_IS_ITEM_VIEW = re.compile(r"items\.[\w-]+").fullmatch


def main(
    folder: FolderArgument,
    warc: Annotated[str | None, typer.Option(metavar="DEST", help="A folder for .warc.gz files.")] = None,
    jsonl: Annotated[str | None, typer.Option(metavar="FILE", help="JSON Lines; - for stdout.")] = None,
    csv: Annotated[str | None, typer.Option(metavar="FILE", help="CSV; - for stdout.")] = None,
    parquet: Annotated[str | None, typer.Option(metavar="FILE", help="One Parquet file.")] = None,
    query: Annotated[str | None, typer.Option(metavar="SQL", help="Default: each page's text and fields.")] = None,
    items: Annotated[str | None, typer.Option(metavar="NAME", help="Write the view items.NAME.")] = None,
    keeps_all: Annotated[bool, typer.Option("--include-noindex", help="Keep noindex and noarchive pages.")] = False,
    form: SummaryOption = Format.TABLE,
) -> None:
    crawl = Folder(folder)
    crawl.require_crawl()
    kind, name = _one_destination({"warc": warc, "jsonl": jsonl, "csv": csv, "parquet": parquet}, form)
    _require_outside_the_crawl(crawl, name)
    if items is not None and query is not None:
        raise BadInput('give --items or --query; a query can read items, as in "from items.NAME where ..."')

    with user_query_errors():
        export = Export(crawl, keeps_all=keeps_all)
        if items is not None:
            query = _query_of_items(export, items)
        elif query is not None and _IS_ITEM_VIEW(query):
            query = _query_of_items(export, query)
        elif query is not None:
            _require_one_select(export.connection, query)
        withheld = export.pages_withheld()
        if kind == "warc":
            counts = _write_warc(export, name, query)
        else:
            counts = {"rows": TABLE_WRITERS[kind](export.connection, query or export.usual_query, name)}
    counts["withheld"] = withheld
    say(_closing_words(counts, name))
    if export.item_views and query is None and kind != "warc":
        say(f"  these rows are pages; for items, add --items with one of: {', '.join(export.item_views)}")
    if form is Format.JSON:
        print(to_json(counts))


def _one_destination(flags: dict[str, str | None], form: Format) -> tuple[str, str]:
    """Return the one flag that was given, and the name of the file or folder that it gives."""
    given = [(kind, name) for kind, name in flags.items() if name is not None]
    if len(given) != 1:
        raise BadInput("give one of --warc DEST, --jsonl FILE, --csv FILE and --parquet FILE")
    [(kind, name)] = given
    if name == "-" and form is Format.JSON:
        raise BadInput(f"give --{kind} a name: the summary goes to stdout")
    if name == "-" and kind in ("warc", "parquet"):
        raise BadInput(f"give --{kind} a name: it is binary")
    return kind, name


def _require_outside_the_crawl(folder: Folder, name: str) -> None:
    """A stray Parquet file among the crawl's own files would be read as part of the crawl."""
    root, path = folder.name.rstrip("/"), name
    if isinstance(folder.storage, LocalStorage) and "://" not in name:
        root, path = str(folder.storage.root.resolve()), str(Path(name).expanduser().resolve())
    if any(f"{path}/".startswith(f"{root}/{own}/") for own in _NAMES_IN_A_CRAWL):
        raise BadInput(f"{name} is among the crawl's own files; give another name")


def _query_of_items(export: Export, name: str) -> str:
    """As in SQL, the name may be in any case. It may also have `items.` in front."""
    views = {each.lower(): view for each, view in export.item_views.items()}
    if view := views.get(name.lower()) or views.get(name.lower().removeprefix("items.")):
        return f"from {view} order by url, position"
    known = f"it has {', '.join(export.item_views)}" if views else "its job has no `items`"
    raise BadInput(f"the crawl has no items called {name}; {known}")


def _require_one_select(connection: duckdb.DuckDBPyConnection, query: str) -> None:
    # DuckDB turns one PIVOT into several statements, so only the last statement is tested.
    statements = connection.extract_statements(query)
    if not statements or statements[-1].type != duckdb.StatementType.SELECT:
        raise BadInput('--query takes one query, such as "select url, title from pages"')


def _write_warc(export: Export, name: str, query: str | None) -> dict[str, int]:
    """Write the pages whose URLs the query gives, or all pages if there is no query. Return the counts to report."""
    connection, destination, condition = export.connection, Folder(name), "true"
    check_destination(destination)
    if query is not None:
        relation = connection.sql(query)
        if "url" not in map(str.lower, relation.columns):
            raise BadInput("with --warc, the query chooses pages, so it needs a column url")
        relation.select("url").create("_chosen")
        condition = "url in (from _chosen)"
    [(pages, with_body)] = connection.sql(f"select count(*), count(body) from pages where {condition}").fetchall()
    if pages and not with_body:
        raise CrawlError("the pages have no stored bodies; a crawl keeps them unless store.body is false")
    written = write_warc(connection, destination, export.job.get("contact"), condition)
    return written._asdict() | {"without_body": pages - with_body}


def _closing_words(counts: dict[str, int], name: str) -> str:
    written = ", ".join(f"{key} {counts[key]:,}" for key in ("rows", "responses", "revisits", "files") if key in counts)
    lines = [f"Wrote {'to stdout' if name == '-' else name}: {written}."]
    if counts["withheld"]:
        lines.append(f"  pages left out as noindex or noarchive: {counts['withheld']:,}; --include-noindex keeps them")
    if counts.get("without_body"):
        lines.append(f"  pages left out for having no stored body: {counts['without_body']:,}")
    return "\n".join(lines)
