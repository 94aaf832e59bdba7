"""`export`, whose WARC files are read back by two independent libraries."""

import csv
import gzip
import json
import shutil
from pathlib import Path

import fastwarc
import pyarrow.parquet as pq
import pytest
from warcio.archiveiterator import ArchiveIterator

import raycrawl
from tests.support.jobs import MANUALS, NO_DELAYS, ON_LOOPBACK, ROOT, run
from tests.support.nginx import nginx
from tests.support.server import Server, in_turn, page, redirect, response

pytestmark = pytest.mark.cluster

FORMULA = b"<title>=cmd|'/c calc'!A1</title><h1>\xc3\xa9</h1>"


@pytest.fixture(scope="module")
def crawled(shared_ray, tmp_path_factory):
    """A crawl and a recrawl of a small site."""
    out, packed = tmp_path_factory.mktemp("export") / "out", gzip.compress(FORMULA)
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
    routes = {
        "/packed": head + b"%x\r\n%b\r\n0\r\n\r\n" % (len(packed), packed),
        "/tagged": in_turn(response(200, "<p>tagged", {"ETag": '"1"'}), response(304)),
        "/edited": in_turn(response(200, "<p>before"), response(200, "<p>after")),
        "/moved": redirect("/packed"),
        "/noindex": page("/packed", head='<meta name="robots" content="noindex">'),
        "/noindex-later": in_turn(
            response(200, "<p>", {"ETag": '"1"'}), response(304, "", {"X-Robots-Tag": "noindex"})
        ),
        "/noarchive": page(headers={"X-Robots-Tag": "noarchive"}),
    }
    with Server() as server:
        server.add("a.test", routes | {"/": page(*routes)})
        raycrawl.crawl(ON_LOOPBACK | NO_DELAYS | {"seeds": server.url("a.test"), "out": out, "extract.heading": "h1"})
        raycrawl.recrawl(out)
    return out


def by_warcio(folder):
    records = []
    for path in sorted(folder.glob("*.warc.gz")):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                record.body = record.content_stream().read()
                assert record.rec_headers.protocol == "WARC/1.1"
                assert record.digest_checker.passed or record.rec_type == "revisit"
                record.url = record.rec_headers["WARC-Target-URI"]
                records.append(record)
    return records


def by_fastwarc(folder):
    bodies = []
    for path in sorted(folder.glob("*.warc.gz")):
        with path.open("rb") as file:
            for record in fastwarc.ArchiveIterator(file, parse_http=False):
                assert record.verify_block_digest()
                if record.record_type == fastwarc.WarcRecordType.response:
                    record.parse_http()
                    assert record.verify_payload_digest()
                    bodies.append((record.headers["WARC-Target-URI"], record.reader.read()))
    return bodies


def name(url):
    return url.split("/", 3)[3]


def test_warc_has_every_version_and_headers_that_agree_with_the_body(crawled, tmp_path):
    counts = json.loads(run("export", crawled, "--warc", tmp_path / "w", "--format", "json").stdout)
    records = by_warcio(tmp_path / "w")
    responses = {r.rec_headers["WARC-Record-ID"]: r for r in records if r.rec_type == "response"}
    revisits = [r for r in records if r.rec_type == "revisit"]
    assert (counts["responses"], counts["revisits"], counts["withheld"]) == (len(responses), len(revisits), 3)
    assert [(r.url, r.body) for r in responses.values()] == by_fastwarc(tmp_path / "w")
    assert {name(r.url) for r in responses.values()} == {"", "packed", "tagged", "edited", "moved"}
    assert {FORMULA, b"<p>before", b"<p>after"} <= {r.body for r in responses.values()}
    for record in responses.values():
        assert record.http_headers["Content-Length"] == str(len(record.body))
        assert record.http_headers["Content-Encoding"] is record.http_headers["Transfer-Encoding"] is None
    profiles = {name(r.url): r.rec_headers["WARC-Profile"].rpartition("/")[2] for r in revisits}
    assert profiles == {"tagged": "server-not-modified"} | dict.fromkeys(["", "packed"], "identical-payload-digest")
    # pywb sends a revisit's own status if it has one, and otherwise that of the original.
    statuses = {name(r.url): r.http_headers and r.http_headers.get_statuscode() for r in revisits}
    assert statuses == {"tagged": None, "": "200", "packed": "200"}
    for record in revisits:
        original = responses[record.rec_headers["WARC-Refers-To"]].rec_headers
        assert original["WARC-Payload-Digest"] == record.rec_headers["WARC-Payload-Digest"]
        assert original["WARC-Date"] == record.rec_headers["WARC-Refers-To-Date"]
    assert "already holds WARC" in run("export", crawled, "--warc", tmp_path / "w").stderr


def test_a_query_chooses_the_pages_of_a_warc(crawled, tmp_path):
    run("export", crawled, "--warc", tmp_path, "--include-noindex", "--query", "from pages where noindex or noarchive")
    assert {name(url) for url, _ in by_fastwarc(tmp_path)} == {"noindex", "noarchive", "noindex-later"}


def test_tables(crawled, tmp_path):
    for flag, file in [("--jsonl", "p.jsonl.gz"), ("--csv", "p.csv"), ("--parquet", "p.parquet")]:
        assert run("export", crawled, flag, tmp_path / file).stderr.startswith("Wrote")
    lines = [json.loads(line) for line in gzip.decompress((tmp_path / "p.jsonl.gz").read_bytes()).splitlines()]
    cells = csv.DictReader((tmp_path / "p.csv").read_text(encoding="utf-8-sig").splitlines())
    for table, guard in [(lines, ""), (cells, "'"), (pq.read_table(tmp_path / "p.parquet").to_pylist(), "")]:
        found = {name(row["url"]): (row["title"], row["heading"]) for row in table}
        assert sorted(found) == ["", "edited", "packed", "tagged"]
        assert found["packed"] == (guard + "=cmd|'/c calc'!A1", "é")


@pytest.mark.parametrize("view", ["pages", "versions"])
def test_json_columns_are_exported_as_json(crawled, view):
    query = f"select distinct typeof(json_ld) as a, typeof(fields) as b, typeof(items) as c from {view}"
    assert set(json.loads(run("export", crawled, "--jsonl", "-", "--query", query).stdout).values()) == {"JSON"}


@pytest.mark.parametrize(
    "query", ["url from fetches", "url from versions", "url from pages_as_of(now())", "source from links"]
)
def test_no_view_gives_away_a_page_that_asks_not_to_be_kept(crawled, query):
    listed = run("export", crawled, "--jsonl", "-", "--query", f"select {query}").stdout
    assert ("a.test" in listed, "/noindex" in listed, "/noarchive" in listed) == (True, False, False)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give one of --warc"),
        (["--csv", "kept.csv", "--query", "select nothing from pages"], "nothing"),
        (["--csv", "kept.csv", "--query", "select url::int from pages"], "convert"),
        (["--csv", "kept.csv", "--query", "drop view pages"], "takes one query"),
        (["--parquet", "OUT/fetches/x.parquet"], "the crawl's own files"),
        (["--parquet", "OUT/seeds/x.parquet"], "the crawl's own files"),
        (["--csv", "OUT/checkpoints/x.csv"], "the crawl's own files"),
    ],
    ids=range(7),
)
def test_a_failed_export_leaves_an_earlier_file_alone(crawled, tmp_path, flags, message):
    (tmp_path / "kept.csv").write_text("kept")
    done = run("export", crawled, *(flag.replace("OUT", str(crawled)) for flag in flags), cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_a_carriage_return_stays_within_its_cell(crawled, tmp_path):
    run("export", crawled, "--csv", tmp_path / "c.csv", "--query", "select 'a' || chr(13) || '=1' as cell")
    assert (tmp_path / "c.csv").read_bytes() == b'cell\n"a\r=1"\n'


def test_a_folder_from_before_noarchive_was_recorded(tmp_path):
    out = shutil.copytree(ROOT / "tests/data/format-3-recrawled", tmp_path / "out")
    run("export", out, "--warc", tmp_path / "w")
    assert sorted(name(url) for url, _ in by_fastwarc(tmp_path / "w")) == ["", "edited", "edited", "gone"]


def test_both_readers_return_the_bodies_of_a_real_manual(crawl, out, tmp_path):
    if not (site := Path(MANUALS[0])).exists():
        pytest.skip("the PostgreSQL manual is not installed")
    with nginx(site, tmp_path) as port:
        crawl(f"http://manual.test:{port}/index.html")
    run("export", out, "--warc", tmp_path / "w")
    bodies = by_fastwarc(tmp_path / "w")
    assert bodies == [(r.url, r.body) for r in by_warcio(tmp_path / "w") if r.rec_type == "response"]
    assert {name(url): body for url, body in bodies} == {path.name: path.read_bytes() for path in site.glob("*.html")}
