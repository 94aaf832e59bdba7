"""The views give the verdicts that Python made, whichever format wrote a row."""

import json

import pyarrow.parquet as pq
import pytest

from raycrawl.records.decisions import ParameterRule, RequestRefused, SitemapNamed, Skipped
from raycrawl.records.kinds import Kind
from raycrawl.records.links import SitemapEntry
from raycrawl.store.files.folder import FORMAT, TABLES
from raycrawl.store.formats.columns import COLUMNS
from raycrawl.store.query.summary import SummaryReader
from raycrawl.store.resume.journal import Journal
from raycrawl.store.tables.merge import merge_small_files
from raycrawl.web.urls import host_of, origin_of, site_of
from tests.support.jobs import ROOT, begin, job, rows
from tests.support.stored_rows import answer, resume_reader, write

HOME = "http://a.test/"
LEFT_OUT = {"failed": 2, "sitemap": 2, "nofollow": 1}


def sitemap(path, status=200):
    return answer(HOME + path, status, kind=Kind.SITEMAP, via=origin_of(HOME))


def small_crawl(out):
    folder = begin(out, [HOME]).folder
    pages = [answer(HOME, depth=0, links=[HOME + "x", HOME + "y"]), answer(HOME + "kept"), answer(HOME + "dropped")]
    failures = [answer(f"{HOME}{status}", status) for status in (403, 404, 500)]
    sitemaps = [sitemap("map")._replace(entries=[SitemapEntry(HOME + "z")]), sitemap("a", 403), sitemap("b", 503)]
    skips = [Skipped(HOME + reason, reason) for reason in ("robots", "nofollow", "out_of_scope")]
    trapped = [SitemapNamed(HOME + "c", origin_of(HOME)), RequestRefused(Kind.SITEMAP, HOME + "c", "trap", "", 1, HOME)]
    write(folder, pages + failures + sitemaps, skips + trapped)
    write(folder, [answer(HOME + "kept", 404, at=2.0)])
    write(folder, [answer(HOME + "dropped", 404, at=2.0)], round=1)
    return folder


def make_old(folder, format):
    """Take out of every file the columns that came after that format."""
    for table in TABLES:
        for name in folder.files(table):
            with folder.storage.open(name) as file:
                old = pq.ParquetFile(file).read([column.name for column in COLUMNS[table] if column.since <= format])
            new = folder.storage.new_file(name)
            pq.write_table(old, new.stream)
            new.commit()
    folder.write_json("crawl.json", folder.manifest() | {"format": format, "first_format": format})


def verdicts(folder):
    journal = Journal(folder)
    cash = {request.url: request.cash for batch, _ in resume_reader(folder).backlog(job()) for request in batch}
    return (
        SummaryReader(folder).totals(),
        cash,
        journal.value("select errors from hosts"),
        journal.records("from urls order by url"),
    )


def test_what_is_left_out_and_which_row_wins(out):
    folder = small_crawl(out)
    assert SummaryReader(folder).totals().left_out == LEFT_OUT
    assert rows(out, "select url from pages order by url") == [(HOME,), (HOME + "kept",)]
    assert rows(out, "select errors from hosts") == [(6,)]


def test_old_rows_get_the_same_verdicts_also_when_they_are_merged_with_new_ones(anywhere, monkeypatch):
    monkeypatch.setattr("raycrawl.store.tables.merge._FEWEST_SOURCES", 2)
    folder = small_crawl(anywhere)
    expected = verdicts(folder)
    make_old(folder, 2)
    assert verdicts(folder) == expected
    # The defaults for older rows would count this skip as left out, and must not be applied to a new row.
    write(folder, [answer(HOME + "new")], [Skipped(HOME + "?sid=1", "ignored_parameter", "a checked copy")])
    mixed = verdicts(folder)
    merge_small_files(folder, lambda: False)
    assert [len(folder.files(table)) for table in TABLES] == [2, 2]
    assert verdicts(folder) == mixed
    assert SummaryReader(folder).totals().left_out == LEFT_OUT


def test_a_rule_of_an_older_format_is_not_restored(out):
    folder = small_crawl(out)
    write(folder, decisions=[ParameterRule(HOME, "old", "/*", None)])
    make_old(folder, 4)
    write(folder, decisions=[ParameterRule(HOME, "new", "/*", "fixed")])
    [[history]] = resume_reader(folder).hosts()
    assert ([rule.name for rule in history.ignored], history.witness.url) == (["new"], HOME)


@pytest.mark.parametrize("path", sorted((ROOT / "tests/data").glob("format-*")), ids=lambda path: path.name)
def test_each_column_is_declared_with_the_format_that_added_it(path):
    format = json.loads((path / "crawl.json").read_text())["format"]
    assert format <= FORMAT
    for table in TABLES:
        declared = [column.name for column in COLUMNS[table] if column.since <= format]
        assert pq.read_schema(path / table / "schema.parquet").names == declared


def test_a_resumed_url_has_the_cash_that_its_sitemap_priority_gave_it(out):
    entries = [SitemapEntry(HOME + "high", priority=0.8), SitemapEntry(HOME + "low", priority=0.0)]
    write(folder := begin(out, [HOME]).folder, [sitemap("map")._replace(entries=entries)])
    cash = {request.url: request.cash for batch, _ in resume_reader(folder).backlog(job()) for request in batch}
    assert cash == pytest.approx({HOME: 1.0, HOME + "high": 0.9, HOME + "low": 0.1})


def test_sql_and_python_take_a_url_apart_alike(out):
    journal = Journal(begin(out).folder)
    for url in (
        "http://a.test/",
        "https://www.a.test.:8443/b//c?d=//e:1",
        "http://[2001:db8::1]:81/x",
        "http://192.0.2.1/",
        "http://www.co.uk/",
    ):
        [parts] = journal.records("select _origin($1) a, _head($1) b, _host($1) c, _site($1) d", url)
        assert list(parts.values()) == [origin_of(url), origin_of(url), host_of(url), site_of(host_of(url))]


@pytest.mark.parametrize(
    ("scope", "hosts"),
    [
        ({"mode": "host"}, ["a.test", "www.a.test"]),
        ({"mode": "domain"}, ["a.test", "sub.a.test", "www.a.test"]),
        ({"mode": "any", "suffixes": ["*.B.test"]}, ["b.test"]),
    ],
)
def test_links_that_no_shard_has_judged_yet_are_judged_by_the_scope(out, scope, hosts):
    links = ["http://www.a.test/", "http://sub.a.test/", "http://b.test/"]
    write(begin(out, [HOME], scope=scope).folder, [answer(HOME, depth=0, links=links)])
    assert rows(out, "select host from _scoped_origins where is_in_scope order by host") == [(host,) for host in hosts]


def test_domain_budgets_follow_from_the_votes(out):
    folder = begin(out, [HOME], scope__mode="any").folder
    assert rows(out, "select domain, budget from domains") == [("a.test", None)]
    write(folder, [answer(f"http://voter{n}.test/", links=["http://liked.test/"]) for n in range(7)])
    query = "select distinct reputation, budget from domains where not named order by reputation"
    assert rows(out, query) == [(0, 10), (7, 14)]


def test_a_missing_sitemap_is_not_a_hosts_problem(out):
    folder = begin(out, [HOME]).folder
    write(folder, [sitemap("a", 503), sitemap("b", 404)._replace(started=9.0)])
    (host,), _ = SummaryReader(folder).notable_hosts()
    assert (host.errors, host.problem) == (1, "HTTP 503")


def test_the_view_of_pages_leaves_the_names_of_internal_columns_to_a_users_fields(out):
    small_crawl(out)
    names = {name for name, *_ in rows(out, "describe pages")}
    assert "title" in names
    assert names.isdisjoint({"forms", "submission", "result_rows", "drawn_from"})
