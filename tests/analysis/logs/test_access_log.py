"""The forms of log that `logs` reads, and its messages for the files and flags that it refuses."""

import bz2
import gzip
import json
import re
from collections import Counter

import duckdb
import pytest

from raycrawl import BadInput
from tests.support.jobs import run, shared_data
from tests.support.logs import BING, GOOGLE, figures, line

LINES = [line(n * 60, f"/p{n % 7}", (GOOGLE, BING)[n % 3 == 0], f"192.0.2.{n % 4}", size=n) for n in range(1, 40)]
CLEAN = "".join(LINES)


def test_a_real_log_agrees_with_a_plain_count():
    path = shared_data("access-log") / "access.log.gz"
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    form = re.compile(r'(\S+) - \S+ \[[^\]]+\] "(\S+) (\S+) \S+" (\d+) (\S+) "[^"]*" "([^"]*)"')
    rows = [match.groups() for match in map(form.fullmatch, lines) if match]
    found = figures(path)
    assert (found["lines"], found["requests"], found["unreadable"]) == (10_000, len(rows), 1)
    assert found["all_clients"]["addresses"] == len({row[0] for row in rows})
    subjects = found["crawlers"] | {"": found["all_clients"]}
    for name in ("", "bingbot", "AhrefsBot", "YandexBot", "Baiduspider", "Googlebot-Image", "archive.org_bot"):
        own, subject = [row for row in rows if name in row[5]], subjects[name]
        urls = Counter(row[2] for row in own)
        assert (subject["requests"], subject["distinct_urls"]) == (len(own), len(urls))
        assert subject["urls_asked_once"] == list(urls.values()).count(1)
        assert subject["bytes"] == sum(int(row[4]) for row in own if row[4] != "-")
        assert subject["methods"] == Counter(row[1] for row in own)
        assert subject["statuses"]["304"] == sum(row[3] == "304" for row in own)
    # Every time in this log has the minute 05, so the log itself has a period of an hour.
    assert found["period_search"]["shared_period"] == pytest.approx(3600, rel=0.01)
    assert not any("periodic" in suspect["evidence"] for suspect in found["suspects"])


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    (path := tmp_path_factory.mktemp("log") / "clean").write_text(CLEAN)
    return figures(path)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(gzip.compress(CLEAN[:999].encode()) + gzip.compress(CLEAN[999:].encode()), id="gzip"),
        pytest.param(bz2.compress(CLEAN.replace("\n", "\r").encode()), id="bzip2, CR"),
        pytest.param(b"\0" * 99 + CLEAN.replace("\n", " \r\n\r\n").strip().encode("utf-8-sig"), id="saved on Windows"),
        pytest.param(CLEAN.encode("utf-16"), id="UTF-16"),
        pytest.param([f"Some.test:{(80, 443)[n % 2]} {each}" for n, each in enumerate(LINES[::-1])], id="virtual host"),
        pytest.param([each[:-1] + ' "10.0.0.1" rt=0.1\n' for each in LINES], id="more fields"),
        pytest.param([each.replace(" - - ", ", 10.0.0.1 - Jo Ann ") for each in LINES], id="forwarded, a user"),
        pytest.param(
            [f"::ffff:{each}".replace("- -", '- ""').replace('"-"', r'"\"\\"') for each in LINES], id="quotes"
        ),
        pytest.param(
            [each.replace("2026:00", "2026:05").replace("+0000", "+0500") for each in LINES[:9]] + LINES[9:], id="zones"
        ),
    ],
)
def test_the_same_log_in_another_form(content, study, clean):
    assert study(content) == clean


def test_many_files_stdin_and_a_file_named_twice(tmp_path, clean):
    (tmp_path / "a").write_text("".join(LINES[:20]))
    (tmp_path / "empty").touch()
    names = [tmp_path / "a", "-", tmp_path / "empty", tmp_path / "." / "a"]
    found = json.loads(run("logs", *names, "--format=json", input="".join(LINES[20:])).stdout)
    assert found["all_clients"] == clean["all_clients"]


def test_odd_lines_are_read_and_bad_ones_counted(study):
    odd = [
        line(address="2001:DB8::1"),
        line(address="2001:db8::1", path="/a b", size="-").partition(' "-"')[0] + "\n",
        line(address="proxy.test").replace("GET / HTTP/1.1", r"\x16\x03 \x01"),
        line(agent=r"a \"quoted\" Odd-bot \xff").replace("GET / HTTP/1.1", "-"),
    ]
    bad = [
        "garbage\n",
        line().replace("Mar", "Mrz"),
        line().replace("2026", "26"),
        line()[:-9] + line(),
        line(path="/" + "x" * 3_000_000),
    ]
    found = study("".join(odd + bad).encode() + line(path="/caf#").encode().replace(b"#", b"\xe9"))
    everyone = found["all_clients"]
    assert (found["lines"], found["requests"], found["unreadable"]) == (10, 5, 5)
    assert [example["line"] for example in found["unreadable_examples"]] == [5, 6, 7, 8, 9]
    assert (everyone["addresses"], everyone["distinct_urls"], everyone["methods"]) == (3, 3, {"GET": 3, "other": 2})
    assert list(found["crawlers"]) == ["Odd-bot"]


def test_a_file_that_is_cut_short_is_read_as_far_as_it_goes(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(CLEAN.encode() * 2000)[:-300])
    result = run("logs", tmp_path / "cut.gz", "--format=json")
    assert "cut short" in result.stderr
    assert 70_000 < json.loads(result.stdout)["requests"] < 78_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"remote_addr": "192.0.2.1", "status": 200}\n', "no known key for the time or the URL; .*--log-format"),
        ('[\n  {\n    "status": 200\n', "one object on each line"),
        ("#Fields: date time c-ip sc-status\n2026-03-01 00:00:00 192.0.2.1 200\n", "#Fields line lacks the URL"),
        ("2026-03-01 00:00:00 192.0.2.1 GET / 200\n", "needs its #Fields line"),
        ("2026/03/01 00:00:00 [error] 1#1: open() failed\n", "error log"),
        ("Mar  1 00:00:00 web cron[1]: started\n", "format string with --log-format. Line 1: Mar"),
        ("ip,time,path,status,bytes\n", "separated values"),
        (f"logs/access.log.1:{line()}", "grep -h"),
        ("PK\x03\x04", "archive"),
        ("", "no request"),
    ],
)
def test_another_format_is_named(content, cause, study):
    with pytest.raises(BadInput, match=cause):
        study([content])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--agent", "Mine"], "NAME=REGEX"),
        (["--agent", "Mine=("], "not a regular expression"),
        (["--range", "Mine=10.0.0.0/33"], "--range"),
        (["--robots", "missing.txt"], "cannot read --robots"),
        (["--site", "other.test"], "no line names the site"),
        (["--nameserver", "127.0.0.1"], "with --verify"),
        (["missing.log"], "cannot read missing.log"),
    ],
)
def test_bad_flags_are_named(flags, cause, study):
    with pytest.raises(BadInput, match=cause):
        study(LINES, *flags)


def test_checking_a_pattern_leaves_the_callers_default_connection_free(study):
    study(LINES, "--agent", "Mine=mine")
    assert duckdb.sql("select 1").fetchall() == [(1,)]
