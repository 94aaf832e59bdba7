"""`raycrawl export`: write a crawl as WARC or Markdown files, or the rows of a query as one file."""

import re
from pathlib import Path
from typing import Annotated

import duckdb
import typer

from raycrawl.cli.options import FolderArgument, Format, SummaryOption
from raycrawl.cli.output.formats import say, to_json
from raycrawl.cli.output.table_files import TABLE_WRITERS
from raycrawl.cli.queries import rows_of, user_query_errors
from raycrawl.errors import BadInput, CrawlError
from raycrawl.store.export.filtered import Export
from raycrawl.store.export.markdown import require_empty, write_markdown
from raycrawl.store.export.warc import check_destination, write_warc
from raycrawl.store.files.folder import CHECKPOINTS, MANIFEST, MERGES, SEEDS, TABLES, VIEWS_FILE, Folder
from raycrawl.store.files.storage import LocalStorage

_NAMES_IN_A_CRAWL = (*TABLES, SEEDS, CHECKPOINTS, MERGES, "columns", "orders", MANIFEST, VIEWS_FILE)
_IS_ITEM_VIEW = re.compile(r"items\.[\w-]+").fullmatch
_LEFT_OUT = {
    "withheld": "as noindex or noarchive: {:,}; --include-noindex keeps them",
    "not_chosen": "by the query: {:,}",
    "without_body": "for having no stored body: {:,}",
    "without_markdown": (
        "for having no Markdown: {:,}; they hold no text, have a plugin_error, "
        "or are older than `markdown: true` and need `raycrawl extract`"
    ),
    "empty": "for having no content: {:,}",
}


def main(
    folder: FolderArgument,
    warc: Annotated[str | None, typer.Option(metavar="DEST", help="A folder for .warc.gz files.")] = None,
    jsonl: Annotated[str | None, typer.Option(metavar="FILE", help="JSON Lines; - for stdout.")] = None,
    csv: Annotated[str | None, typer.Option(metavar="FILE", help="CSV; - for stdout.")] = None,
    parquet: Annotated[str | None, typer.Option(metavar="FILE", help="One Parquet file.")] = None,
    markdown: Annotated[str | None, typer.Option(metavar="DIR", help="A new folder for one .md file a page.")] = None,
    query: Annotated[str | None, typer.Option(metavar="SQL", help="Default: each page's text and fields.")] = None,
    items: Annotated[str | None, typer.Option(metavar="NAME", help="Write the view items.NAME.")] = None,
    keeps_all: Annotated[bool, typer.Option("--include-noindex", help="Keep noindex and noarchive pages.")] = False,
    form: SummaryOption = Format.TABLE,
) -> None:
    crawl = Folder(folder)
    crawl.require_crawl()
    flags = {"warc": warc, "jsonl": jsonl, "csv": csv, "parquet": parquet, "markdown": markdown}
    kind, name = _one_destination(flags, form)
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
        elif kind == "markdown":
            counts = _write_markdown(export, name, query)
        else:
            counts = {"rows": TABLE_WRITERS[kind](export.connection, query or export.usual_query, name)}
    counts["withheld"] = withheld
    say(_closing_words(counts, name))
    if export.item_views and query is None and kind in TABLE_WRITERS:
        say(f"  these rows are pages; for items, add --items with one of: {', '.join(export.item_views)}")
    if form is Format.JSON:
        print(to_json(counts))


def _one_destination(flags: dict[str, str | None], form: Format) -> tuple[str, str]:
    """Return the one flag that was given, and the name of the file or folder that it gives."""
    given = [(kind, name) for kind, name in flags.items() if name is not None]
    if len(given) != 1:
        raise BadInput("give one of --warc DEST, --jsonl FILE, --csv FILE, --parquet FILE and --markdown DIR")
    [(kind, name)] = given
    if name == "-" and form is Format.JSON:
        raise BadInput(f"give --{kind} a name: the summary goes to stdout")
    if name == "-" and kind in ("warc", "parquet"):
        raise BadInput(f"give --{kind} a name: it is binary")
    if name == "-" and kind == "markdown":
        raise BadInput("give --markdown a folder: it writes one file a page")
    return kind, name


def _require_outside_the_crawl(folder: Folder, name: str) -> None:
    """A stray Parquet file among the crawl's own files would be read as part of the crawl."""
    root = folder.name.rstrip("/")
    path = name
    if isinstance(folder.storage, LocalStorage) and "://" not in name:
        root = str(folder.storage.root.resolve())
        path = str(Path(name).expanduser().resolve())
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
    connection, destination = export.connection, Folder(name)
    check_destination(destination)
    condition = _is_chosen(connection, query, "--warc")
    [(pages, with_body)] = connection.sql(f"select count(*), count(body) from pages where {condition}").fetchall()
    if pages and not with_body:
        raise CrawlError("the pages have no stored bodies; a crawl keeps them unless store.body is false")
    written = write_warc(connection, destination, export.job.get("contact"), condition)
    return written._asdict() | {"without_body": pages - with_body}


def _write_markdown(export: Export, name: str, query: str | None) -> dict[str, int]:
    """Write the pages whose URLs the query gives, or all pages if there is no query. Return the counts to report."""
    connection = export.connection
    destination = Folder(name)
    pages = export.markdown_pages()
    require_empty(destination)
    condition = _is_chosen(connection, query, "--markdown")
    counts = f"""
        select count(*), count(markdown), count(*) filter ({condition}),
            count(*) filter ({condition} and markdown is null)
        from ({pages})"""
    [(in_all, with_markdown, chosen, without_markdown)] = connection.sql(counts).fetchall()
    if not with_markdown and (in_all or not export.job.get("markdown")):
        raise CrawlError(
            "the crawl has no Markdown; crawl with `markdown: true`, or make it from the stored bodies with "
            "`raycrawl extract OUT --set markdown=true`"
        )
    connection.execute(f"from ({pages}) where {condition} and markdown <> ''")
    files = write_markdown(rows_of(connection), destination)
    return {
        "files": files,
        "not_chosen": in_all - chosen,
        "without_markdown": without_markdown,
        "empty": chosen - without_markdown - files,
    }


def _is_chosen(connection: duckdb.DuckDBPyConnection, query: str | None, flag: str) -> str:
    """Return an SQL condition on `url`, which holds for the URLs that the query gives."""
    if query is None:
        return "true"
    relation = connection.sql(query)
    if "url" not in map(str.lower, relation.columns):
        raise BadInput(f"with {flag}, the query chooses pages, so it needs a column url")
    relation.select("url").create("_chosen")
    return "url in (from _chosen)"


def _closing_words(counts: dict[str, int], name: str) -> str:
    written = ", ".join(f"{key} {counts[key]:,}" for key in ("rows", "responses", "revisits", "files") if key in counts)
    lines = [f"Wrote {'to stdout' if name == '-' else name}: {written}."]
    lines += [f"  pages left out {why.format(counts[key])}" for key, why in _LEFT_OUT.items() if counts.get(key)]
    return "\n".join(lines)
