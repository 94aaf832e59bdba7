"""`sql`, `why` and the mistakes of `crawl`, as a user runs them. None of these starts Ray."""

import csv
import io
import json
import pkgutil
import subprocess
import sys

import pytest

from raycrawl.cli import commands
from raycrawl.cli.commands.crawl import JobArguments
from raycrawl.cli.main import COMMANDS
from raycrawl.records.fetches import Fetch
from raycrawl.records.links import Links
from raycrawl.records.requests import Request
from raycrawl.store.tables.schema import FETCHES, fetch_row
from raycrawl.store.tables.writer import Writer
from tests.support.jobs import begin, run
from tests.support.virtual import OK

TITLE = "=cmd()\x1b]0;x\x07\x9b [bold]é"
URL = "http://a.test/it's"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("crawl")
    started = begin(out, seeds=[URL], limits__max_pages=1, order="bfs")
    writer = Writer(started.folder, "fetches/test", FETCHES)
    fetch = Fetch(Request(URL), OK, 0, headers={"a": "b"}, title=TITLE, body=b"\xff", links=Links({URL + "/2": ""}))
    writer.add(fetch_row(fetch, "1", 1, final=True, keep_body=True))
    writer.flush()
    return out


def test_text_from_the_web_stays_text_in_each_format(folder):
    query = "select title, body, headers, fetched_at, -1 as n from pages"
    table, as_json, as_csv = (run("sql", folder, query, "--format", form).stdout for form in ("table", "json", "csv"))
    assert r"=cmd()\x1b]0;x\x07\x9b [bold]é" in table
    assert json.loads(as_json) == [
        {"title": TITLE, "body": "/w==", "headers": {"a": "b"}, "fetched_at": "1970-01-01T00:00:00+00:00", "n": -1}
    ]
    assert as_json.strip().isprintable()
    (row,) = csv.DictReader(io.StringIO(as_csv))
    assert (row["title"], row["n"]) == ("'" + TITLE, "-1")
    assert run("sql", folder, "from skipped", "--format", "json").stdout == "[]\n"


def test_why(folder):
    answer = json.loads(run("why", folder, URL + "/2#part", "--format", "json").stdout)
    assert (answer["state"], answer["depth"], answer["chain"]) == ("waiting", 1, [URL, URL + "/2"])
    assert "fetched (ok)" in run("why", folder, URL).stdout
    assert "unseen" in run("why", folder, "b.test").stdout


def imported_by(*arguments):
    """The modules that Python imports when it is run with these arguments."""
    command = [sys.executable, "-X", "importtime", *map(str, arguments)]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in imported
    return imported


def test_help_imports_no_command_and_sql_imports_only_what_it_needs(folder):
    assert not imported_by("-m", "raycrawl", "--help") & {"ray", "duckdb", "pyarrow", "pydantic"}
    assert not imported_by("-m", "raycrawl", "sql", folder, "select count(*) from urls") & {"ray", "pycurl"}


def test_no_command_imports_ray_before_it_starts_a_run():
    assert "ray" not in imported_by("-c", "; ".join(f"__import__('raycrawl.cli.commands.{name}')" for name in COMMANDS))


def test_every_module_of_commands_is_a_command_with_help():
    assert {module.name for module in pkgutil.iter_modules(commands.__path__)} == set(COMMANDS)
    for name in COMMANDS:
        assert f"Usage: raycrawl {name} [OPTIONS]" in run(name, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sql", "{folder}", "select titel from pages"], "titel"),
        (["sql", "{folder}", " "], "query is empty"),
        (["sql", "new", "select 1"], "no crawl in new"),
        (["why", "{folder}", "not a url"], "not an HTTP(S) URL"),
        (["crawl", "a.test"], "--out"),
        (["crawl", "--out", "new"], "no seeds"),
        (["crawl", "ftp://a.test", "--out", "new"], "ftp://a.test"),
        (["crawl", "job.yaml"], "cannot read the job file job.yaml"),
        (["crawl", "seeds.txt", "--out", "new"], "--seeds seeds.txt"),
        (["crawl", "--seeds", "seeds.txt", "--out", "new"], "cannot read the seed file seeds.txt"),
        (["crawl", "a.test", "--out", "new", "--set", "delay=2"], "did you mean politeness.delay?"),
        (["crawl", "a.test", "--out", "new", "--set", "delay"], "KEY=VALUE"),
        (["crawl", "a.test", "--out", "new", "--set", "fetch.ca_file=ca.pem"], "fetch.ca_file"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_nothing_behind(folder, tmp_path, arguments, cause):
    done = run(*(argument.format(folder=folder) for argument in arguments), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_resume_keeps_its_settings_unless_a_job_file_replaces_them(folder, tmp_path):
    resumed = JobArguments([], None, str(folder), ["limits.max_pages=9"]).job()
    assert (resumed.order, resumed.limits.max_pages) == ("bfs", 9)
    (tmp_path / "job.yaml").write_text("contact: me")
    assert JobArguments([str(tmp_path / "job.yaml")], None, str(folder), []).job().limits.max_pages is None
