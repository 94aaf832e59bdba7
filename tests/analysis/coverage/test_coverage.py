"""Forecasts on simulated crawls, judged by what the crawl went on to see."""

import json

import numpy as np
import pytest

from raycrawl.analysis.coverage import text as coverage_text
from raycrawl.analysis.coverage.coverage import Coverage
from raycrawl.analysis.coverage.horizon import Goal
from raycrawl.errors import CrawlError
from raycrawl.records.decisions import Command, Skipped
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.links import Links
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.store.files.folder import Folder
from raycrawl.store.query import snapshot
from raycrawl.store.query.snapshot import MEMORY, Snapshot
from raycrawl.store.tables.merge import merge_small_files
from raycrawl.store.tables.schema import FETCHES, decision_row, fetch_row
from raycrawl.store.tables.writer import DecisionWriter, Writer
from tests.support import webs
from tests.support.jobs import begin, rows, run
from tests.support.replay import Replay
from tests.support.simulated import Sites
from tests.support.virtual import OK


def coverage(folder, *goals, at=(2.0,)):
    return Coverage(Snapshot(Folder(folder), MEMORY)).describe(at, list(map(Goal.parse, goals)))


def write_pages(run, pages, name="test"):
    writer = Writer(run.folder, f"fetches/{name}", FETCHES)
    for number, (url, links) in enumerate(pages.items()):
        fetch = Fetch(Request(url, depth=min(number, 1)), OK, number, links=Links(dict.fromkeys(links, "")))
        writer.add(fetch_row(fetch, f"{name}{number}", 1, final=True, keep_body=False))
    writer.flush()


@pytest.fixture(scope="module")
def uniform():
    return Replay(*webs.uniform(7, size=4000), politeness__delay=1)


def test_a_random_graph_follows_its_known_law(uniform, tmp_path):
    """The law is that n pages with 5 random links each reach 4000 * (1 - exp(-5n / 4000)) nodes."""
    out = uniform.write(tmp_path / "out", 600)
    said = json.loads(run("coverage", out, "--at", 2, "--at", 3.5, "--target", "3,000", "--format", "json").stdout)
    urls, (target,) = said["urls"], said["targets"]
    assert [(urls["seen"],)] == rows(out, "select count(*) from urls")
    assert [guess["at"] for guess in urls["forecasts"]] == [2, 3.5]
    for guess in urls["forecasts"]:
        law = 4000 * (1 - np.exp(-5 * 600 * guess["at"] / 4000))
        assert guess["estimate"] == pytest.approx(law, rel=0.06)
        assert urls["seen"] < guess["low"] < law < guess["high"] < 1.3 * law
    assert said["hosts"]["forecasts"][0] == {"at": 2, "estimate": 1, "low": 1, "high": 1}
    assert target["low"] < -4000 / 5 * np.log(1 - 3000 / 4000) < target["high"]
    assert target["seconds"] == pytest.approx(1.1 * (target["pages"] - 600), rel=0.05)  # Each page takes 1.1 s.
    last = urls["curve"][-20:]
    assert np.mean([row["p"] for row in last]) == pytest.approx(np.exp(-5 * 540 / 4000), abs=0.06)


def test_the_back_test_knows_nothing_of_what_came_later(uniform, tmp_path):
    earlier, later = (coverage(uniform.write(tmp_path / str(n), n))["urls"] for n in (256, 512))
    (test,) = (test for test in later["backtest"] if test["pages"] == 256)
    assert (test["estimate"], test["actual"]) == (earlier["forecasts"][0]["estimate"], later["seen"])


def test_a_total_is_named_only_near_the_end(uniform, tmp_path):
    early, late, whole = (coverage(uniform.write(tmp_path / str(n), n), "90%") for n in (49, 2500, None))
    assert (early["outlook"], early["urls"]["forecasts"], early["end"]) == ("too_little_data", [], None)
    assert "too little data" in coverage_text.outlook(early)
    assert late["outlook"] == "end_in_sight"
    assert late["end"]["low"] <= uniform.pages <= late["end"]["high"]
    assert late["targets"][0]["pages"] == pytest.approx(0.9 * uniform.pages, rel=0.03)
    assert late["by_host"][0]["completeness"] == pytest.approx(2500 / uniform.pages, abs=0.02)
    assert (whole["outlook"], whole["by_host"][0]["completeness"]) == ("nothing_left", 1)
    assert whole["urls"]["forecasts"] == [{"at": 2} | dict.fromkeys(("estimate", "low", "high"), uniform.pages)]


@pytest.mark.cluster
def test_an_endless_web_has_no_total(tmp_path):
    replay = Replay(*webs.endless(3), scope__mode="any", limits__max_pages=800)
    out = replay.write(tmp_path / "half", 400)
    said, truth = coverage(out, "90%", at=(2.0, 10.0, 1000.0)), coverage(replay.write(tmp_path / "whole"))
    assert (said["outlook"], said["urls"]["total"], said["targets"][0]["pages"]) == ("no_end_in_sight", None, None)
    assert "no end in sight" in run("coverage", out).stdout
    for level, tolerance in (("urls", 0.1), ("hosts", 0.2), ("domains", 0.2)):
        assert said[level]["forecasts"][0]["estimate"] == pytest.approx(truth[level]["seen"], rel=tolerance)
        for key in ("estimate", "low", "high"):
            path = [guess[key] for guess in said[level]["forecasts"]]
            assert path == sorted(path)


def test_a_site_that_lists_its_pages_at_once_and_a_slow_host(tmp_path):
    sites = Sites({"slow.test": 100} | {f"h{n}.test": 31 for n in range(20)}, crawl_delays={"slow.test": 10})
    replay = Replay(sites, sites.seeds)
    said = coverage(replay.write(tmp_path / "out", 500))
    assert said["end"]["pages"] == pytest.approx(720, rel=0.02)
    slow = said["by_host"][0]
    assert (slow["host"], slow["unseen"], slow["completeness"]) == ("slow.test", 0, slow["finished"] / 100)
    assert said["end"]["seconds"] == 10 * slow["waiting"]


def test_a_crawl_cut_by_a_limit_is_not_called_complete(tmp_path):
    sites = Sites({"a.test": 100})
    said = coverage(Replay(sites, sites.seeds, limits__max_pages_per_host=60).write(tmp_path / "out"))
    assert (said["limited"], said["urls"]["seen"]) == (40, 100)
    assert said["by_host"][0]["completeness"] <= 0.6
    assert "is not complete" in run("coverage", tmp_path / "out").stdout


def test_the_end_keeps_to_the_limit_for_each_host(tmp_path):
    sites = Sites({f"h{n}.test": 300 for n in range(5)})
    said = coverage(Replay(sites, sites.seeds, limits__max_pages_per_host=50).write(tmp_path / "out", 200))
    assert (said["end"]["pages"], said["end"]["high"]) == (250, 250)
    assert said["end"]["seconds"] == pytest.approx(11, abs=1)


def test_a_steady_chain_of_pages_is_expected_to_go_on(out):
    write_pages(begin(out, ["http://a.test/0"]), {f"http://a.test/{n}": [f"http://a.test/{n + 1}"] for n in range(400)})
    said = coverage(out)
    assert (said["outlook"], said["urls"]["forecasts"][0]["estimate"]) == ("no_end_in_sight", pytest.approx(801, abs=8))


def test_failures_are_missing_pages_and_break_the_links_that_redirect_to_them(out):
    started, home = begin(out, ["http://a.test/"]), "http://a.test/"
    write_pages(started, {home: [home + "2", home + "old", home + "shut"], home + "2": [home + "old", home + "gone"]})
    writer = Writer(started.folder, "fetches/failures", FETCHES)
    for path, status in (("old", 301), ("gone", 404), ("shut", 403)):
        result = Result(Outcome.REDIRECT if status == 301 else Outcome.HTTP_ERROR, status, error=f"HTTP {status}")
        fetch = Fetch(Request(home + path, 1), result, 5, links=Links({home + "gone": ""} if status == 301 else {}))
        writer.add(fetch_row(fetch, path, 1, final=True, keep_body=False))
    writer.flush()
    decisions = DecisionWriter(started.folder, 1, "test")
    for second, verb in ((2, "pause"), (4, "resume")):
        decisions.add(decision_row(Command(verb), 1, second * 10**6))
    decisions.flush()
    figures = json.loads(run("report", out, "--format=json").stdout)
    assert (figures["coverage"]["failed"], figures["coverage"]["by_host"][0]["completeness"]) == (2, 0.8)
    assert "is not complete" in (out / "report.html").read_text()
    broken = [(row["url"], row["links"], row["source"]) for row in figures["broken_links"]["most_linked"]]
    assert broken == [(home + "old", 2, home), (home + "gone", 1, home + "2"), (home + "shut", 1, home)]
    assert figures["headline"]["seconds"] == 3  # The crawl was paused for two of its five seconds.


@pytest.mark.cluster
def test_the_discovery_view_matches_a_count_in_python(tmp_path):
    replay = Replay(*webs.copying(1, size=3000), scope__mode="any", limits__max_pages=700)
    out, pages = replay.write(tmp_path / "out"), [row for row in replay.fetches.to_pylist() if row["kind"] == "page"]
    nodes = {"urls": lambda url: url, "hosts": lambda url: url.split("/")[2], "domains": lambda url: url.split(".")[1]}
    curves = rows(out, "select level, pages, links, new, seen from discovery order by bin")
    for level, node in nodes.items():
        seen, done = {node(pages[0]["url"])}, 0
        for _, until, *figures in [row for row in curves if row[0] == level][1:]:
            links = [node(link["target"]) for row in pages[done:until] for link in row["links"]]
            assert figures == [len(links), len(set(links) - seen), len(seen := seen | set(links))]
            done = until
        assert done == 700


@pytest.mark.cluster
def test_taking_the_links_in_parts_changes_nothing(uniform, tmp_path, monkeypatch):
    out = uniform.write(tmp_path / "out", 300)
    at_once = coverage(out)
    monkeypatch.setattr(snapshot, "_MEMORY_PER_LINK", MEMORY // 500)
    assert coverage(out) == at_once


def test_urls_that_differ_only_in_every_eighth_byte_are_told_apart(out):
    links = [f"http://a.test/p{a}/abcdef{b}/abcdef{c}/index.html" for a, b, c in np.ndindex(10, 10, 10)]
    write_pages(begin(out, ["http://a.test/"]), {"http://a.test/": links})
    assert coverage(out)["urls"]["seen"] == 1001


@pytest.mark.cluster
def test_a_running_crawl_whose_files_lag_behind_each_other(out):
    """One link's refusal is not written yet, and nor are the pages that led to /orphan and /private."""
    started = begin(out, ["http://a.test/"])
    write_pages(started, {"http://a.test/": ["http://b.test/", "https://www.a.test/"], "http://a.test/orphan": []})
    decisions = DecisionWriter(started.folder, 1, "test")
    decisions.record([Skipped("http://a.test/private", "robots")])
    decisions.flush()
    said = coverage(out)
    assert {host["host"]: host["seen"] for host in said["by_host"]} == {"a.test": 3, "www.a.test": 1}
    funnel = json.loads(run("report", out, "--format=json").stdout)
    assert funnel["link_sources"] == {"pages": 2, "unwritten": 2, "seeds": 1}


def test_both_commands_work_in_each_kind_of_storage(anywhere):
    write_pages(begin(anywhere, ["http://a.test/"]), {"http://a.test/": ["http://a.test/2"]})
    assert json.loads(run("coverage", anywhere, "--format=json").stdout)["urls"]["seen"] == 2
    assert run("report", anywhere, "--base", anywhere).returncode == 0
    assert b"<h2>Is the crawl complete?</h2>" in Folder(anywhere).storage.read("report.html")


def test_a_snapshot_ignores_later_files_and_outlasts_a_merge(out, monkeypatch):
    monkeypatch.setattr("raycrawl.store.tables.merge._FEWEST_SOURCES", 2)
    started = begin(out)
    write_pages(started, {"http://a.test/1": []}, "first")
    snapshot = Snapshot(started.folder, MEMORY)
    write_pages(started, {"http://a.test/2": [], "http://a.test/3": []}, "second")
    assert snapshot.value("select count(*) from pages") == 1
    merge_small_files(started.folder, lambda: False)
    assert snapshot.value("select count(url) from pages") == 1
    with pytest.raises(CrawlError, match="nonsense"):
        snapshot.value("from nonsense")
