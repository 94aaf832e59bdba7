import pytest

from raycrawl.analysis.status import status_of
from raycrawl.cli.commands.control import control
from raycrawl.errors import BadInput
from raycrawl.store.files.folder import Folder
from tests.support.jobs import begin, column, run


def order(out, verb, *values, seeds_file=None, domain=None):
    control(str(out), verb, list(values), seeds_file, domain)


def test_orders_to_a_crawl_that_is_not_running_are_kept(anywhere, tmp_path):
    begin(anywhere)
    (tmp_path / "more.csv").write_text("rank,domain\r\n1,c.test\r\n")
    order(anywhere, "add", "http://b.test/x", seeds_file=str(tmp_path / "more.csv"))
    order(anywhere, "block", "*.Bad.test", "https://bücher.test/page", "ok.test.")
    order(anywhere, "unblock", "ok.test")
    order(anywhere, "set", "politeness.delay=2m", "address_delay=1")
    order(anywhere, "set", "address_delay=default")
    order(anywhere, "set", "delay=5", domain="b.test")
    order(anywhere, "pause")
    status = status_of(Folder(anywhere))
    assert (status.paused, status.blocked) == (True, ["bad.test", "xn--bcher-kva.test"])
    assert (status.settings, status.delays) == ({"politeness.delay": 120}, {"b.test": 5})
    assert column(anywhere, "select url from frontier") == ["http://b.test/x", "https://a.test/", "https://c.test/"]
    assert [host.host for host in status.busiest] == ["a.test", "b.test", "c.test"]
    assert "bad.test, xn--bcher-kva.test" in run("status", anywhere).stdout


def test_a_set_order_stands_until_the_job_changes_that_key(out):
    begin(out, politeness__delay=3)
    order(out, "set", "delay=9", "address_delay=1")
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
def test_a_bad_order_is_refused_whole(out, words, cause):
    begin(out)
    with pytest.raises(BadInput, match=cause):
        order(out, *words)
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
    assert run("control", out, "add", "b.test").returncode == 0
