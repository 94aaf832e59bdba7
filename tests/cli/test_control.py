"""`control` and `status` on a crawl that is not running."""

from typing import get_args

import pytest

from raycrawl.analysis.status import status_of
from raycrawl.cli.commands.control import control
from raycrawl.cli.commands.status import BOTTLENECKS, state_in_words
from raycrawl.errors import BadInput
from raycrawl.records.decisions import RoundBegan, RunEnded
from raycrawl.store.files.folder import Folder
from raycrawl.summaries import Bottleneck
from tests.support.jobs import begin, column, run
from tests.support.stored_rows import answer, write


def give(out, verb, *values, seeds_file=None, domain=None):
    control(str(out), verb, list(values), seeds_file, domain)


def test_commands_to_a_crawl_that_is_not_running_are_kept(anywhere, tmp_path):
    begin(anywhere)
    (tmp_path / "more.csv").write_text("rank,domain\r\n1,c.test\r\n")
    give(anywhere, "add", "http://b.test/x", seeds_file=str(tmp_path / "more.csv"))
    give(anywhere, "block", "*.Bad.test", "https://bücher.test/page", "ok.test.")
    give(anywhere, "unblock", "ok.test")
    give(anywhere, "set", "politeness.delay=2m", "address_delay=1")
    give(anywhere, "set", "address_delay=default")
    give(anywhere, "set", "delay=5", domain="b.test")
    give(anywhere, "pause")
    status = status_of(Folder(anywhere))
    assert (status.paused, status.blocked) == (True, ["bad.test", "xn--bcher-kva.test"])
    assert (status.settings, status.delays) == ({"politeness.delay": 120}, {"b.test": 5})
    assert column(anywhere, "select url from frontier") == ["http://b.test/x", "https://a.test/", "https://c.test/"]
    assert [host.host for host in status.busiest] == ["a.test", "b.test", "c.test"]
    assert "bad.test, xn--bcher-kva.test" in run("status", anywhere).stdout


def test_a_set_command_holds_until_the_job_changes_that_key(out):
    begin(out, politeness__delay=3)
    give(out, "set", "delay=9", "address_delay=1")
    begin(out, politeness__delay=3)
    assert status_of(Folder(out)).settings == {"politeness.delay": 9, "politeness.address_delay": 1}
    begin(out, politeness__delay=4)
    assert status_of(Folder(out)).settings == {"politeness.address_delay": 1}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["pause", "a.test"], "takes no arguments"),
        (["add"], "takes URLs"),
        (["add", "a.test", "ftp://a.test/"], "not an HTTP"),
        (["block", "two words"], "not a domain"),
        (["unblock", "a.test"], "a.test is not blocked"),
        (["set", "politeness.delay=-1"], "politeness.delay"),
        (["set", "politeness.delay"], "KEY=VALUE"),
        (["set", "politeness.delay="], "politeness.delay"),
        (["set", "fetch.timeout=1"], "fetch.timeout cannot be set here"),
    ],
)
def test_a_bad_command_is_refused_whole(out, words, cause):
    begin(out)
    with pytest.raises(BadInput, match=cause):
        give(out, *words)
    assert not (out / "orders").exists()


@pytest.mark.parametrize("arguments", [["status"], ["control", "pause"]])
def test_a_folder_with_no_crawl_is_left_untouched(tmp_path, arguments):
    done = run(arguments[0], tmp_path, *arguments[1:])
    assert (done.returncode, "there is no crawl" in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_a_secret_in_an_added_seed_is_not_stored(out, monkeypatch):
    monkeypatch.setenv("KEY", "4f9a1c77d2e0")
    begin(out, fetch__hosts={"a.test": {"headers": {"X-Key": "${KEY}"}}})
    assert run("control", out, "add", "http://a.test/?k=4f9a1c77d2e0").returncode == 0
    assert "http://a.test/?k=<KEY>" in column(out, "select url from urls")
    monkeypatch.delenv("KEY")
    refused = run("control", out, "add", "http://b.test/", "http://a.test/2?k=4f9a1c77d2e0")
    assert (refused.returncode, "set KEY in the environment" in refused.stderr) == (2, True)
    assert column(out, "select url from urls") == ["http://a.test/?k=<KEY>", "https://a.test/"]


@pytest.mark.parametrize(
    ("header", "seed", "is_warned"),
    [
        ("${KEY}", "http://a.test/", False),
        ("${KEY}", "http://b.test/page", True),
        ("4f9a1c77d2e0", "b.test", False),
        ("4f9a1c77d2e0", "http://a.test/page", True),
    ],
)
def test_a_seed_that_could_hold_an_unknown_secret_is_added_with_a_warning(out, monkeypatch, header, seed, is_warned):
    monkeypatch.setenv("KEY", "4f9a1c77d2e0")
    begin(out, fetch__hosts={"https://a.test:8443": {"headers": {"X-Key": header}}})
    monkeypatch.delenv("KEY")
    done = run("control", out, "add", seed)
    assert (done.returncode, "stored as you typed it" in done.stderr) == (0, is_warned)
    assert len(column(out, "select url from urls")) == 2


def test_status_has_words_for_every_bottleneck():
    assert set(BOTTLENECKS) == set(get_args(Bottleneck))


def test_status_tells_the_end_in_the_words_of_the_latest_command(out):
    home = "http://a.test/"
    folder = begin(out, [home]).folder
    write(folder, [answer(home, links=[home + "waiting"], depth=0)], [RunEnded("max_pages", 1, 1.0)])
    decisions = [RoundBegan("once", 1, None), RunEnded("max_time", 1, 1.0)]
    write(folder, decisions=decisions, run=begin(out, [home]).number)
    status = status_of(folder)
    assert state_in_words(status, folder) == "ended. Stopped at limits.max_time. The same command goes on."
    assert state_in_words(status._replace(ended="finished"), folder) == "ended. The round is finished."
    write(folder, decisions=[RunEnded("max_time", 1, 1.0)], run=begin(out, [home]).number)
    assert state_in_words(status, folder) == "ended. Stopped at limits.max_time. Raise it to go on."
