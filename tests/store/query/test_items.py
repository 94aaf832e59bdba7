"""The views of items and the typed fields, with their counts and exports. The rows are written with no crawl."""

import csv
import json
import shutil
from datetime import date

import pyarrow.parquet as pq
import pytest

import raycrawl
from raycrawl.cli.output.progress import extraction_lines
from raycrawl.records.decisions import WallVerdict
from raycrawl.records.fetches import Extracted, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.store.query.extraction_counts import extraction_counts
from raycrawl.store.query.reader import Reader
from raycrawl.store.tables.columns import ColumnRegistry, columns_in, withdraw_all_but
from raycrawl.summaries import ExtractSummary
from tests.support.jobs import ROOT, begin, column, rows, run
from tests.support.stored_rows import answer, write

HOME = "http://a.test/"


def typed(type_, **more):
    return {"selector": "p", "type": type_} | more


def products(**fields):
    return {"products": {"selector": "li", "fields": fields or {"name": "h2"}}}


def page(path, items=None, fields=None, unconverted=(), at=1.0):
    texts = (None if each is None else json.dumps(each, separators=(",", ":")) for each in (fields, items))
    extracted = Extracted(fields=next(texts), items=next(texts), unconverted=unconverted)
    return answer(HOME + path, at=at)._replace(
        extracted=extracted, body=b"<p>Tea", text=b"Tea", content_type="text/html"
    )


def named(path, *names, at=1.0):
    return page(path, {"products": [{"name": name} for name in names]}, at=at)


def store(folder, pages, **options):
    for each in pages:
        ColumnRegistry(folder).announce(columns_in(each.extracted.fields, each.extracted.items))
    write(folder, pages, **options)


def types(out, query):
    return [(name, type_) for name, type_, *_ in rows(out, f"describe {query}")]


def test_columns_have_their_types_with_and_without_rows(out):
    fields = {
        "name": "h2",
        "stock": typed("integer"),
        "price": typed("number"),
        "sold": typed("boolean"),
        "since": typed("date"),
        "tags": {"selector": "b", "many": True},
        "days": typed("date", many=True),
        "sizes": typed("integer", many=True),
    }
    folder = begin(out, items=products(**fields), extract=fields).folder
    expected = list(zip(fields, "VARCHAR BIGINT DOUBLE BOOLEAN DATE VARCHAR[] DATE[] BIGINT[]".split(), strict=True))
    assert types(out, "items.products") == [("url", "VARCHAR"), ("position", "BIGINT"), *expected]
    assert types(out, "pages")[-8:] == expected
    assert rows(out, "from items.products") == []
    assert "products" in column(out, "select name from (show all tables) where schema = 'items'")

    values = ["007", 2**53 + 1, 1299.0, False, "2026-03-01", ["a", "null"], ["2026-03-02", None], [1, -2]]
    item = dict(zip(fields, values, strict=True))
    store(folder, [page("", {"products": [item, dict.fromkeys(fields)]}, item)])
    read = ("007", 2**53 + 1, 1299.0, False, date(2026, 3, 1), ["a", "null"], [date(2026, 3, 2), None], [1, -2])
    assert rows(out, "from items.products order by position") == [(HOME, 1, *read), (HOME, 2, *[None] * 8)]
    assert rows(out, f"select {', '.join(fields)} from pages") == [read]


def test_fields_from_json_have_the_types_of_their_values(out):
    first = {"id": 1, "price": 2, "tags": [], "any": "a", "none": None, "extra": {"a": 1}}
    offers = {"json": "results", "fields": {name: name for name in first}}
    folder = begin(out, items={"offers": offers}, extract={"total": {"selector": "script", "json": "n"}}).folder
    second = first | {"price": 2.5, "tags": ["x"], "any": 1}
    store(folder, [page("", {"offers": [first, second]}, {"total": 2})])
    withdraw_all_but(folder, columns_in('{"total": 2}', json.dumps({"offers": [first, second]})))
    assert [
        each for _, each in types(out, "items.offers")[2:]
    ] == "BIGINT DOUBLE VARCHAR[] VARCHAR VARCHAR JSON".split()
    assert rows(out, "select price, tags from items.offers order by position") == [(2.0, []), (2.5, ["x"])]
    assert types(out, "pages")[-2:] == [("checked_at", "TIMESTAMP WITH TIME ZONE"), ("total", "BIGINT")]


def test_names_stay_text(out):
    names = ["select", "a.b c", 'it\'s "x"; --', "~0/1", "*", "$.a", "0", "{0}", "pages", "_current", "_fetches"]
    names += ["item", "stored", "element", "items", "я" * 32]
    fields = {name: typed("text", many=True) for name in names}
    folder = begin(out).folder
    # A job may not give an item some of these names, but the views must not rely on that.
    items = {name: {"selector": "li", "fields": fields} for name in names}
    folder.write_manifest(**folder.require_crawl() | {"job": {"items": items}})
    store(folder, [page("", {name: [{field: [name + field] for field in names}] for name in names})])
    connection = raycrawl.open(out)
    for name in names:
        result = connection.sql('from items."' + name.replace('"', '""') + '"')
        assert result.columns == ["url", "position", *names]
        assert result.fetchall() == [(HOME, 1, *([name + field] for field in names))]


def test_items_follow_the_current_version_of_each_page(out):
    folder = begin(out, items=products()).folder
    first = [named(path, f"old {path}") for path in ("twice", "edited", "same", "gone", "wall", "down", "emptied")]
    write(folder, first, [WallVerdict(HOME + "wall", "confirmed", "a challenge", 1.0)])
    write(folder, [named("twice", "new twice", at=2.0)], run=2)
    same = answer(HOME + "same", at=3.0)._replace(result=Result(Outcome.UNCHANGED, 304))
    write(folder, [same], run=3, round=1, final=False)
    again = [named("edited", "a", "b", at=3.0), answer(HOME + "gone", 404, at=3.0), named("emptied", at=3.0)]
    write(folder, [*again, answer(HOME + "down", 503, at=3.0)], run=3, round=1)
    assert column(out, "select name from items.products order by 1") == ["a", "b", "new twice", "old down", "old same"]


def test_a_query_reads_no_body(out):
    write(begin(out, items=products()).folder, [named("", "a")])
    [(_, plan)] = rows(out, "explain (format json) from items.products")
    assert '"items"' in plan
    assert not any(f'"{name}"' in plan for name in ("body", "dom", "text", "links"))


def test_a_change_in_items_alone_is_a_change(out):
    folder = begin(out, items=products()).folder
    paths = ("renamed", "longer", "emptied", "reordered", "same", "new-field", "new-item")
    write(folder, [named(path, "a", "b") for path in paths])
    again = [
        named("renamed", "a", "c"),
        named("longer", "a", "b", "c"),
        named("emptied"),
        named("reordered", "b", "a"),
        named("same", "a", "b"),
        page("new-field", {"products": [{"name": "a", "price": 1}, {"name": "b", "price": 2}]}),
        page("new-item", {"products": [{"name": "a"}, {"name": "b"}], "offers": [{"id": 1}]}),
    ]
    write(folder, again, run=2, round=1)
    assert set(rows(out, "select url, event from changes")) == {(HOME + path, "updated") for path in paths[:4]}


def test_pages_whose_items_differ_are_no_duplicates(out):
    pages = [named("1", "a"), named("2", "b"), named("3", "a"), named("4"), page("5")]
    write(begin(out, items=products()).folder, pages)
    assert rows(out, "select url[-1], duplicate_of[-1] from pages where duplicate_of <> '' order by 1") == [
        ("3", "1"),
        ("5", "4"),
    ]


def test_values_of_an_earlier_type_are_null_and_counted(out):
    old = {"price": "1.299", "stock": 1.5, "tags": "a", "sold": 1, "since": 5}
    store(begin(out, extract={"price": "p"}).folder, [page("old", {"products": [old], "dropped": [old]}, old)])
    fields = {"price": typed("number"), "stock": typed("integer"), "tags": typed("text", many=True)}
    fields |= {"sold": typed("boolean"), "since": typed("date")}
    folder = begin(out, items=products(**fields), extract=fields).folder
    new = {"price": 2.5, "stock": 3, "tags": ["b"], "sold": True, "since": "2026-03-01"}
    store(folder, [page("new", {"products": [new]}, new)], run=2)
    for view in ("pages", "items.products"):
        found = rows(out, f"select {', '.join(fields)} from {view} order by url")
        assert found == [(2.5, 3, ["b"], True, date(2026, 3, 1)), (None,) * 5]
    counts = extraction_counts(Reader(folder))
    assert counts.items == {"products": 2}
    assert counts.stored_as_other_type == {f"{key}.{name}": 1 for key in ("extract", "items.products") for name in old}


@pytest.mark.parametrize("format_", [1, 4, 7])
def test_a_folder_of_an_earlier_format_gets_items(out, format_):
    shutil.copytree(ROOT / f"tests/data/format-{format_}", out)
    folder = begin(out, [], items=products()).folder
    assert extraction_counts(Reader(folder)).never_matched == ["items.products"]
    write(folder, [named("new", "a")], run=9)
    assert rows(out, "from items.products") == [(HOME + "new", 1, "a")]


def test_the_counts_of_a_summary(out):
    items = products(name="h2", price=typed("number"), badge="b", free=typed("boolean"), day=typed("date"))
    items["offers"] = {"json": "results", "fields": {"id": "id"}}
    folder = begin(out, items=items, extract={"heading": "h1", "tags": typed("text", many=True), "note": "i"}).folder
    assert extraction_counts(Reader(folder)) == ({"products": 0, "offers": 0}, {}, [], {}, 0, {})
    item = {"name": "null", "price": None, "badge": "", "free": False, "day": None}
    found = page("", {"products": [item, item]}, {"heading": "a", "tags": []}, (("items.products.price", 2),))
    api = answer(HOME + "api")._replace(content_type="application/vnd.api+json")
    write(folder, [found, found, api, api._replace(request=answer(HOME + "kept").request, body=b"{}")])
    counts = extraction_counts(Reader(folder))
    assert extraction_lines(ExtractSummary("", 0, 0, 0, 0, [], **counts._asdict())) == [
        "  items    products 2, offers 0",
        "  values that did not convert, and are null: items.products.price 2",
        "  never matched: extract.tags, extract.note, items.products.badge, items.products.day, items.offers",
        "  bodies not kept 1: application/vnd.api+json 1; "
        "to keep them, add their types to fetch.content_types, or read JSON with `json` in the job, and recrawl",
    ]


def test_the_types_of_the_bodies_that_were_not_kept_are_few_short_and_printable(out):
    types = ["image/png"] * 3 + ["text/html"] * 2 + ["a/\x1b" + "x" * 500] + [f"z/{n}" for n in range(100)]
    files = [answer(f"{HOME}{n}")._replace(content_type=name) for n, name in enumerate(types)]
    folder = begin(out).folder
    write(folder, [*files, answer(HOME + "empty", 204), answer(HOME + "gone", 404)])
    write(folder, [answer(HOME + "read")._replace(body=b"a")], keep_body=False)
    counts = extraction_counts(Reader(folder))
    assert (len(counts.bodies_not_kept), counts.bodies_not_kept["other types"]) == (9, 95)
    (line,) = extraction_lines(ExtractSummary("", 0, 0, 0, 0, [], **counts._asdict()))
    assert line.startswith("  bodies not kept 106: image/png 3, files mislabelled as text/html 2, a/\\x1bx")
    assert len(line) < 300


def test_export(out, tmp_path):
    folder = begin(out, items=products(name="h2", price=typed("number"), since=typed("date"))).folder
    item = {"name": "=1+1", "price": -2.5, "since": "2026-03-01"}
    write(folder, [page("", {"products": [item]}), page("hidden", {"products": [item]})._replace(noindex=True)])
    expected = {"url": HOME, "position": 1} | item
    for arguments in (("--items", "products"), ("--items", "items.Products"), ("--query", "items.products")):
        assert json.loads(run("export", out, *arguments, "--jsonl", "-").stdout) == expected
    table = list(csv.reader(run("export", out, "--items", "products", "--csv", "-").stdout.splitlines()))
    assert table == [list(expected), [HOME, "1", "'=1+1", "-2.5", "2026-03-01"]]
    run("export", out, "--items", "products", "--include-noindex", "--parquet", tmp_path / "all.parquet")
    assert pq.read_table(tmp_path / "all.parquet")["since"].to_pylist() == [date(2026, 3, 1)] * 2
    assert "add --items with one of: products" in run("export", out, "--csv", "-").stderr
    assert "no items called offers; it has products" in run("export", out, "--items", "offers", "--csv", "-").stderr
    assert run("sql", out, "select count(*) as n from items.products", "--format", "csv").stdout == "n\n2\n"
