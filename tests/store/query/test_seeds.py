"""The view `seeds`, over folders that are written with no crawl."""

import shutil
from concurrent.futures import CancelledError
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raycrawl.config.commands import Overrides
from raycrawl.errors import BadInput
from raycrawl.inputs.lists import row_batches, seed_lists
from raycrawl.records.decisions import SeedAdded, SetAside, Skipped
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.summary import SummaryReader
from raycrawl.store.runs import setup
from raycrawl.store.runs.input_checks import check_input
from raycrawl.store.runs.long_list import LongList
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.web.urls import host_of
from tests.support.jobs import ROOT, begin, column, job, rows, run
from tests.support.stored_rows import answer, write

A = "https://a.test/"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="list.csv"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return save


def test_each_seed_is_followed_to_where_it_ended(out):
    moves = {
        "1": "2",
        "2": "ok",
        "ping": "pong",
        "pong": "ping",
        "hidden": "private",
        "later": "unfetched",
        "x": "gone",
    }
    moves |= {f"far{n}": f"far{n + 1}" for n in range(60)}
    seeds = [A + name for name in ("ok", "1", "ping", "pong", "hidden", "later", "x", "far0")] + ["b.test", "dead.test"]
    folder = begin(out, seeds).folder
    fetches = [answer(A + name, 301, links=[A + target], depth=0) for name, target in moves.items()]
    fetches += [answer(A + "ok"), answer(A + "gone", 404), answer("http://www.b.test/")]
    decisions = [
        Skipped(A + "private", "robots"),
        Skipped("https://b.test/", "www_only"),
        SeedAdded("https://www.b.test/", "bare", via="https://b.test/"),
        Skipped("https://www.b.test/", "no_https"),
        SeedAdded("http://www.b.test/", via="https://www.b.test/"),
        SetAside("https://dead.test/", "dns_not_found", None),
    ]
    write(folder, fetches, decisions)
    write(folder, [answer(A + "ok", at=2.0)], run=2, round=1)
    query = """
        select line, final_url, state, seeds.status, reason, run
        from seeds left join pages using (fetch_id) order by line"""
    assert rows(out, query) == [
        (1, A + "ok", "fetched", 200, "ok", 2),
        (2, A + "ok", "fetched", 200, "ok", 2),
        (3, A + "ping", "failed", 301, "redirect_loop", None),
        (4, A + "pong", "failed", 301, "redirect_loop", None),
        (5, A + "private", "skipped", None, "robots", None),
        (6, A + "unfetched", "waiting", None, None, None),
        (7, A + "gone", "failed", 404, "http_error", None),
        (8, A + "far50", "skipped", 301, "too_many_redirects", None),
        (9, "http://www.b.test/", "fetched", 200, "ok", 1),
        (10, "https://dead.test/", "waiting", None, "dns_not_found", None),
    ]


def test_later_lists_add_rows_and_a_new_version_replaces_them(anywhere, saved):
    def after(*seeds, **settings):
        begin(anywhere, seeds, **settings)
        return rows(anywhere, "select line, input, id from seeds")

    text = "id,url\n1,a.test\n2,a.test\n3,b test\n4,c.test\n"
    first = [(2, "a.test", "1"), (3, "a.test", "2"), (4, "b test", "3"), (5, "c.test", "4")]
    assert after(seeds_file=saved(text)) == after() == after(seeds_file=saved(text, "renamed.csv")) == first
    edited = [(5, "c.test", "4"), (2, "b.test", "3"), (3, "a.test", "one")]
    assert after(seeds_file=saved("id,url\n3,b.test\none,a.test\n")) == edited
    run("control", anywhere, "add", "d.test", "--seeds", saved("url,size\na.test,XL\n", "more.csv"))
    assert after("d.test") == [*edited, (None, "d.test", None), (2, "a.test", None)]
    assert column(anywhere, "select size from seeds where size is not null") == ["XL"]
    assert column(anywhere, "select count(*) from decisions where kind = 'seed' and host = 'b.test'") == [1]


def test_columns_of_one_name_and_unlike_types_are_both_kept(out, tmp_path):
    for name, value in {"a": [1.5], "b": {"x": 1}}.items():
        pq.write_table(pa.table({"url": [f"{name}.test"], "data": [value]}), tmp_path / name)
        begin(out, [], seeds_file=str(tmp_path / name))
    assert rows(out, "select data, data_2 from seeds") == [([1.5], None), (None, {"x": 1})]


def test_a_seeds_decision_names_its_host(out):
    begin(out, seeds := ["http://[::1]:81/", "http://[::2]/", "http://a.test.:81/x:y", "http://1.2.3.4/"])
    assert rows(out, "select url, host from decisions order by decided_at") == [(url, host_of(url)) for url in seeds]


@pytest.mark.parametrize("name", ["format-1", "format-3-recrawled", "format-8"])
def test_an_older_folder_has_a_row_for_each_seed_before_and_after_a_resume(name, out):
    shutil.copytree(ROOT / "tests/data" / name, out)
    seeds = column(out, "select distinct url from decisions where kind = 'seed' and depth = 0 and via is null")
    assert column(out, "select url from seeds where line is null") == seeds != []
    begin(out, seeds[:1])
    assert column(out, "select url from seeds") == seeds


def test_a_run_that_is_killed_before_it_has_stored_its_seeds_leaves_the_crawl_unfinished(out, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(setup, "store_lists", None)
        begin(out, ["a.test"])
    assert not SummaryReader(Folder(out)).totals().is_all_done
    with pytest.raises(BadInput, match="ended before it had stored its seeds"):
        begin(out, [])
    begin(out, ["a.test"])
    begin(out, [])
    assert column(out, "select input from seeds") == ["a.test"]


@pytest.fixture
def long_list(saved, monkeypatch):
    monkeypatch.setattr(seed_lists, "LONG_LIST", 2)
    monkeypatch.setattr(row_batches, "_BATCH_LINES", 4)
    monkeypatch.setattr(row_batches, "_LINES_AT_ONCE", 4)
    return saved("".join(f"{A}{n % 9}\n" for n in range(12)))


def test_a_long_list_that_was_cut_short_is_read_again_by_the_next_run(out, long_list):
    plan = check_input(job(seeds_file=long_list, out=out), print, may_defer=True)
    first_run = setup.begin_run(plan, Overrides())
    plan.long_list.cancel()
    with closing(LongList(first_run, plan.long_list)) as rest, pytest.raises(CancelledError):
        rest.stored.result()
    assert (len(rest.first_seeds), SummaryReader(Folder(out)).totals().is_all_done) == (4, False)
    shutil.move(long_list, f"{long_list}.away")
    with pytest.raises(BadInput, match=r"list\.csv: give that list again"):
        begin(out, [])
    shutil.move(f"{long_list}.away", long_list)
    begin(out, [])
    assert rows(out, "select count(*), (select count(*) from decisions) from seeds") == [(12, 9)]


def test_a_piped_list_is_read_whole_and_not_forgotten_after_a_kill(out, long_list, monkeypatch):
    with Path(long_list).open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        plan = check_input(job(seeds=[A], seeds_file="-", out=out), print, may_defer=True)
    assert plan.long_list.rows == 12
    setup.begin_run(plan, Overrides())
    with pytest.raises(BadInput, match="piped to it: give that list again"):
        begin(out, [A])


def test_a_long_list_that_an_operator_adds_goes_to_the_journal(out, long_list, monkeypatch):
    monkeypatch.setattr("raycrawl.cli.commands.control.LONG_LIST", 2)
    commands = CommandLog(begin(out, [A + "0"]).folder)
    run("control", out, "add", "--seeds", long_list)
    assert commands.catch_up() == ([], False, True)
    assert rows(out, "select count(*), (select count(*) from frontier) from seeds") == [(13, 9)]
