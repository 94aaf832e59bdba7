"""views.sql gives a plain DuckDB the same rows as raycrawl's own views. The folders are written with no crawl."""

import re
import shutil
from contextlib import chdir

import duckdb
import pytest

import raycrawl
from raycrawl.records.decisions import Skipped
from raycrawl.records.fetches import Extracted, Result
from raycrawl.records.outcomes import Outcome, Skip
from raycrawl.store.export.views_file import ViewsFile
from raycrawl.store.tables.columns import ColumnRegistry, columns_in
from raycrawl.store.tables.merge import merge_small_files
from raycrawl.store.tables.merge_intents import pending_merges
from tests.support.jobs import ROOT, begin
from tests.support.stored_rows import answer, write

HOME = "http://a.test/"
JOB = {
    "extract": {"price": {"selector": "b", "type": "number"}, "markdown": "p", '_it\'s; -- "odd"': "i"},
    "items": {"best-teas": {"selector": "li", "fields": {"name": "h2"}}},
}
CURRENT = [(HOME, "Home"), (HOME + "edited", "After"), (HOME + "same", "Same")]
PUBLIC_VIEWS = (
    "select format('{}.\"{}\"', schema_name, view_name) from duckdb_views() where not (internal or view_name ^@ '_')"
)
NEED_PYTHON = (
    "changes discovery domain_graph domains graph_nodes host_coverage host_graph sitemap_urls sitemaps tld_graph"
)


def page(path, title, *links, at=1.0):
    extracted = Extracted(fields='{"price":4.5,"markdown":"mine"}', items='{"best-teas":[{"name":"Assam"}]}')
    return answer(HOME + path, links=[HOME + link for link in links], at=at)._replace(title=title, extracted=extracted)


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """A crawl that was killed and resumed, then recrawled, and then killed in the middle of a merge."""
    out = tmp_path_factory.mktemp("views") / "out"
    folder, home = begin(out, [HOME], **JOB).folder, page("", "Home", "edited", "gone", "same", "private", "later")
    first = [home, page("edited", "Before", "dropped"), page("gone", "Gone", "same"), page("same", "Same")]
    write(folder, first, [Skipped(HOME + "private", Skip.ROBOTS, None, 1, HOME)])
    write(folder, [home], run=2)
    write(folder, [page("edited", "After", "same", at=5.0), answer(HOME + "gone", 404, at=5.0)], run=3, round=1)
    unchanged = answer(HOME + "same", at=5.0)._replace(result=Result(Outcome.UNCHANGED, 304))
    write(folder, [unchanged], run=3, round=1, final=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folder, "delete", lambda name: None)
        merge_small_files(folder, lambda: False)
    (out / pending_merges(folder)[0].sources[0]).unlink()
    (out / "fetches/.00003-000001-1.parquet.partial").write_bytes(b"PAR1")
    return out


def opened(folder, database=":memory:"):
    connection = duckdb.connect(database)
    connection.execute("set variable crawl = ?", [str(folder)])
    return connection.execute((folder / "views.sql").read_text())


def table(connection, view):
    relation = connection.execute("set TimeZone = 'UTC'").sql(f"from {view}")
    return relation.columns, relation.types, sorted(map(repr, relation.fetchall()))


@pytest.mark.cluster
def test_every_view_that_needs_no_python_is_the_same_in_a_moved_folder(crawled, tmp_path):
    moved = shutil.copytree(crawled, tmp_path / "it's [moved]*" / "fetches=1")
    plain, own = opened(moved), raycrawl.open(crawled)
    views, all_views = ({name for (name,) in each.sql(PUBLIC_VIEWS).fetchall()} for each in (plain, own))
    assert all_views - views == {f'main."{name}"' for name in NEED_PYTHON.split()}
    for view in [*views, "pages_as_of(now())"]:
        assert table(plain, view) == table(own, view), view
    assert plain.sql("select distinct price, markdown from pages").fetchall() == [(4.5, "mine")]
    assert str(crawled.parent) not in (crawled / "views.sql").read_text()


def test_the_manuals_snippet(crawled, capsys):
    manual = (ROOT / "docs/output.md").read_text().partition("## Reading without raycrawl")[2]
    with chdir(crawled.parent):
        exec(re.search(r"```python\n(.+?)```", manual, re.S)[1], {})
    assert capsys.readouterr().out == f"{CURRENT}\n"


@pytest.mark.cluster
def test_a_database_keeps_the_views_and_refuses_another_folder(crawled, tmp_path):
    other = begin(tmp_path / "other").folder.name
    script, database = (crawled / "views.sql").read_text(), tmp_path / "my.duckdb"
    with chdir(crawled):
        duckdb.connect(database).execute(script).execute(script).close()
        connection = duckdb.connect(database, read_only=True)
        assert connection.cursor().sql("select url, title from pages order by url").fetchall() == CURRENT
    shutil.copytree(crawled / "fetches", f"{other}/fetches", dirs_exist_ok=True)
    shutil.copytree(crawled / "decisions", f"{other}/decisions", dirs_exist_ok=True)
    with chdir(other), pytest.raises(duckdb.Error, match="from inside its folder"):
        connection.sql("from pages").fetchall()
    for place in (tmp_path, other):
        with chdir(place), pytest.raises(duckdb.Error, match="from inside its folder"):
            duckdb.connect().execute(script)


def test_a_new_crawl_has_no_pages_and_then_a_field_that_a_plugin_found(out):
    folder = begin(out, [HOME]).folder
    views_file = ViewsFile(folder)
    views_file.update()
    connection = opened(out)
    assert connection.sql("from pages").fetchall() == []
    assert connection.sql("select url, state from urls").fetchall() == [(HOME, "waiting")]
    ColumnRegistry(folder).announce(columns_in((home := page("", "Home")).extracted.fields, None))
    write(folder, [home])
    views_file.update()
    assert connection.execute((out / "views.sql").read_text()).sql("select price from pages").fetchall() == [(4.5,)]
    begin(out, [HOME])
    with pytest.raises(duckdb.Error, match="has been run again"):
        connection.sql("from urls").fetchall()


@pytest.mark.cluster
@pytest.mark.parametrize("name", ["format-1", "format-3-recrawled", "format-8"])
def test_an_older_folder_gets_the_file_with_its_next_run(name, out):
    shutil.copytree(ROOT / "tests/data" / name, out)
    write(begin(out, [HOME]).folder, [page("new", "New", "")], run=9)
    plain, own = opened(out), raycrawl.open(out)
    for view in ("pages", "links", "urls"):
        assert table(plain, view) == table(own, view)
