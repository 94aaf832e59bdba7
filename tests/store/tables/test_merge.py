import errno
import gc
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

import raycrawl
from raycrawl.cli.main import app
from raycrawl.records.decisions import Command, Skipped
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.links import Links
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.store.files.folder import Folder
from raycrawl.store.tables.command_log import CommandLog, give_commands
from raycrawl.store.tables.merge import merge_small_files, plan_merges, settle_merges
from raycrawl.store.tables.merge_intents import current_files
from raycrawl.store.tables.pins import Pins
from raycrawl.store.tables.schema import FETCHES, fetch_row
from raycrawl.store.tables.writer import DecisionWriter, Writer
from tests.support.jobs import ROOT, begin, rows

EVERYTHING = "select f::text from _fetches f union all select d::text from _decisions d order by 1"


class Killed(BaseException):
    pass


class DyingStorage:
    """A storage whose process dies just before its nth change."""

    def __init__(self, storage, changes):
        self._storage, self._changes = storage, changes

    def __getattr__(self, name):
        return getattr(self._storage, name)

    def new_file(self, name):
        file = self._storage.new_file(name)
        return file._replace(commit=lambda: self._change(file.commit))

    def delete(self, name):
        self._change(lambda: self._storage.delete(name))

    def move(self, name, new_name):
        """As on S3, it is a copy and then a deletion."""
        file = self.new_file(new_name)
        file.stream.write(self._storage.read(name))
        file.commit()
        self.delete(name)

    def _change(self, change):
        self._changes -= 1
        if self._changes < 0:
            raise Killed
        change()


def crawl_of_small_files(out):
    add_small_files(folder := begin(out).folder, 1)
    return folder


def add_small_files(folder, task):
    fetches, decisions = Writer(folder, f"fetches/00001/{task}", FETCHES), DecisionWriter(folder, 1, f"test{task}")
    for n in range(4 * task - 4, 4 * task):
        links = Links({"http://b.test/": "b"})
        fetch = Fetch(
            Request(f"http://a.test/{n}"), Result(Outcome.OK, 200), 1.0, headers={"a": "b"}, body=b"x", links=links
        )
        fetches.add(fetch_row(fetch, str(n), 1, final=True, keep_body=True))
        decisions.record([Skipped(f"http://c.test/{n}", "robots")])
        fetches.flush()
        decisions.flush()


@pytest.mark.cluster
def test_a_kill_at_any_step_of_a_merge_loses_and_doubles_nothing(anywhere):
    for changes in count(0, 2 if anywhere.startswith("s3:") else 1):
        out = f"{anywhere}/{changes}"
        folder = crawl_of_small_files(out)
        before, storage = rows(out, EVERYTHING), folder.storage
        folder.storage, survived = DyingStorage(storage, changes), False
        with suppress(Killed):
            merge_small_files(folder, lambda: False)
            survived = True
        assert rows(out, EVERYTHING) == before

        folder = begin(out).folder
        assert (folder.files("merges", ""), rows(out, EVERYTHING)) == ({}, before)
        merge_small_files(folder, lambda: False)
        assert [len(folder.files(table, "")) for table in ("fetches", "decisions")] == [2, 2]
        assert rows(out, EVERYTHING) == before
        if survived:
            break
    assert changes >= 15


@pytest.mark.parametrize(("small_bytes", "should_stop"), [(10, False), (2**22, True)])
def test_large_files_and_a_run_in_a_hurry_are_left_alone(out, monkeypatch, small_bytes, should_stop):
    monkeypatch.setattr("raycrawl.store.tables.merge_intents._SMALL_BYTES", small_bytes)
    folder = crawl_of_small_files(out)
    before = folder.files("fetches")
    merge_small_files(folder, lambda: should_stop)
    assert folder.files("fetches") == before


def command_line(*arguments):
    return lambda out: app([arguments[0], str(out), *arguments[1:]], standalone_mode=False)


READERS = {
    "open": lambda out: print(raycrawl.open(out).sql("select count(url) from pages").fetchall()),
    "sql": command_line("sql", "select count(*) from _fetches"),
    "why": command_line("why", "http://a.test/1"),
    "status": command_line("status"),
    "export": command_line("export", "--csv", "pages.csv"),
    "logs": command_line("logs"),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_a_merge_just_after_a_reader_has_chosen_its_files_changes_nothing(read, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    folder = crawl_of_small_files(out := tmp_path / "out")
    read(out)
    expected, choose, choices = capsys.readouterr(), Pins.files, []

    def choose_then_merge(pins, table):
        choices.append(choose(pins, table))
        merge_small_files(folder, lambda: False)
        return choices[-1]

    monkeypatch.setattr(Pins, "files", choose_then_merge)
    read(out)
    assert (len(choices[0]), len(folder.files("fetches")), capsys.readouterr()) == (5, 2, expected)


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (path := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(path))
    return path


@pytest.mark.parametrize("links_within", ["", "out", "nowhere"])
def test_a_query_outlasts_a_merge_that_is_made_after_it_is_bound(tmp_path, temporary, monkeypatch, links_within):
    def link(source, target, link=os.link):
        if not Path(target).is_relative_to(tmp_path / links_within):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        link(source, target)

    def merge():
        merge_small_files(folder, lambda: False)
        return 0

    monkeypatch.setattr(os, "link", link)
    folder = crawl_of_small_files(out := tmp_path / "out")
    with raycrawl.open(out) as connection:
        connection.create_function("merge", merge, [], "bigint", side_effects=True)
        both = "select count(a.url), count(b.url) from fetches a left join range(merge()) on true, fetches b"
        assert connection.execute(both).fetchall() == [(16, 16)]
        assert len(folder.files("fetches")) == 2
        assert connection.execute(both).fetchall() == [(16, 16)]
        pins = list((out if links_within == "out" else temporary).rglob("*.pin"))
        assert ["merged" in pin.name for pin in pins] == [True, True]
    assert [*temporary.iterdir(), *out.glob(".raycrawl*")] == []


def test_all_the_scans_of_a_query_see_the_same_files(out):
    folder = crawl_of_small_files(out)
    connection = raycrawl.open(out)
    connection.create_function("grow", lambda: add_small_files(folder, 2) or 0, [], "bigint", side_effects=True)
    query = "select count(*) from _fetches union all from range(grow()) union all select count(*) from _fetches"
    assert connection.execute(query).fetchall() == [(4,), (4,)]
    assert connection.execute("select count(*) from pages").fetchall() == [(8,)]


def test_cursors_and_relations_outlast_merges_and_their_connection(anywhere, temporary):
    folder = crawl_of_small_files(anywhere)
    cursor = raycrawl.open(anywhere).cursor()
    relation = cursor.sql("select count(url) from pages")
    gc.collect()
    add_small_files(folder, 2)
    merge_small_files(folder, lambda: False)
    assert relation.fetchall() == [(4 if anywhere.startswith("s3:") else 8,)]
    del cursor, relation
    assert list(temporary.iterdir()) == []


@pytest.mark.cluster
def test_every_answer_is_right_while_merges_go_on(anywhere):
    folder, answers = crawl_of_small_files(anywhere), []
    add_small_files(folder, 2)
    connection = raycrawl.open(anywhere)

    def merge_again_and_again():
        for _ in range(3):
            merge_small_files(folder, lambda: False)

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as thread:
        patch.setattr("raycrawl.store.tables.merge._MOST_SOURCES", 2)
        merging = thread.submit(merge_again_and_again)
        while not merging.done():
            answers += connection.sql("select count(url) from pages").fetchall()
            answers += [(sum(pq.read_metadata(file.pin.path).num_rows for file in pinned(folder)),)]
    assert (merging.result(), set(answers), len(folder.files("fetches"))) == (None, {(8,)}, 2)


@pytest.mark.cluster
def test_an_intent_that_is_deleted_while_it_is_read_is_simply_gone(s3_proxy, s3_out):
    (folder := Folder(s3_out)).write_json("merges/1.json", {})
    steps = iter([lambda: "cut_body", lambda: Folder(s3_out).delete("merges/1.json")])
    s3_proxy.fault = lambda request: next(steps)() if request.method == "GET" else None
    assert folder.read_json("merges/1.json") is None


def test_a_cursor_knows_the_scope(out):
    add_small_files(begin(out, scope__mode="any").folder, 1)
    cursor = raycrawl.open(out).cursor()
    assert ("b.test",) in cursor.sql("select host from host_coverage").fetchall()


def pinned(folder):
    return [file for file in Pins(folder).files("fetches") if file.pin]


def test_a_file_that_is_merged_before_it_is_pinned_is_replaced_by_its_target(out, monkeypatch):
    def list_then_merge(folder, table):
        files = current_files(folder, table)
        merge_small_files(folder, lambda: False)
        return files

    monkeypatch.setattr("raycrawl.store.tables.pins.current_files", list_then_merge)
    assert [pq.read_metadata(file.pin.path).num_rows for file in pinned(crawl_of_small_files(out))] == [4]


@pytest.mark.parametrize("shows_both", [False, True])
def test_a_listing_that_a_merge_cut_through_is_made_again(out, monkeypatch, shows_both):
    folder = crawl_of_small_files(out)
    before = folder.files("fetches")
    merge_small_files(folder, lambda: False)
    whole, sizes = folder.files("fetches"), folder.storage.sizes
    torn = [before | whole if shows_both else {"fetches/schema.parquet": 1}]
    monkeypatch.setattr(folder.storage, "sizes", lambda directory: torn.pop() if torn else sizes(directory))
    assert current_files(folder, "fetches") == whole


def assert_other_tools_see_every_row_once(out):
    """Spark reads only the files at the top of a folder, and the others read its subfolders too."""
    for table in ("fetches", "decisions"):
        [(expected,)] = rows(out, f"select count(*) from _{table}")
        assert sum(pq.read_metadata(path).num_rows for path in (out / table).glob("*.parquet")) == expected > 0
        assert pq.read_table(out / table).num_rows == expected
        assert duckdb.sql(f"select count(*) from '{out}/{table}/**/*.parquet'").fetchall() == [(expected,)]


def test_other_tools_see_every_row_once(out):
    give_commands(folder := crawl_of_small_files(out), 1, [Command("pause")])
    assert_other_tools_see_every_row_once(out)
    with raycrawl.open(out):
        merge_small_files(folder, lambda: False)
        assert_other_tools_see_every_row_once(out)
    assert CommandLog(folder).overrides.paused


@pytest.mark.parametrize("name", ["format-1", "format-4-cut"])
def test_other_tools_see_every_row_of_an_old_folder_once_it_is_resumed(name, out):
    shutil.copytree(ROOT / "tests/data" / name, out)
    begin(out)
    assert_other_tools_see_every_row_once(out)


def test_a_kill_while_an_old_folder_is_moved_loses_and_doubles_no_row_and_no_command(anywhere):
    old, folder = Folder(ROOT / "tests/data/format-1"), Folder(anywhere)
    for name in old.files(".", ""):
        file = folder.storage.new_file(name)
        file.stream.write(old.storage.read(name))
        file.commit()
    log, storage, expected = CommandLog(folder), folder.storage, rows(old.name, EVERYTHING)
    for changes in (1, 3):
        folder.storage = DyingStorage(storage, changes)
        with pytest.raises(Killed):
            settle_merges(folder)
        assert (rows(anywhere, EVERYTHING), len(CommandLog(folder))) == (expected, 2)
    folder.storage = storage
    settle_merges(folder)
    assert (rows(anywhere, EVERYTHING), CommandLog(folder).overrides) == (expected, log.overrides)
    assert (log.overrides.blocked, log.catch_up(), len(log)) == ({"blocked.test"}, ([], False, False), 2)
    assert [name for name in folder.files("fetches") | folder.files("decisions") if name.count("/") > 1] == []


def test_a_running_crawl_merges_only_full_batches_and_never_a_writers_latest_file():
    files = {f"fetches/00001-00000{task}-{number}.parquet": 2**21 for task in (1, 2) for number in range(1, 21)}
    (merge,) = plan_merges(files, is_running=True)
    assert (len(merge.sources), [name for name in merge.sources if name.endswith("-20.parquet")]) == (32, [])
    assert [len(each.sources) for each in plan_merges(files)] == [32, 8]
