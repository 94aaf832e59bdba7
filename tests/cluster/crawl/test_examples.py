"""Each job in jobs/, run by the commands in its own comments, with its hosts moved to a server on loopback."""

import csv
import gzip
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, ROOT, column, run
from tests.support.server import in_turn, page, redirect, response

pytestmark = pytest.mark.cluster

PROSE = "A telescope gathers light, and a larger mirror shows fainter stars to the patient observer. " * 8
FLAGS = [f"--set={key}={json.dumps(value)}" for key, value in (ON_LOOPBACK | NO_DELAYS).items()]


@pytest.fixture
def example(shared_ray, server, tmp_path, monkeypatch):
    """Run the commands in a job's comments, and return what the last one printed."""
    monkeypatch.chdir(tmp_path)
    for path in shutil.copytree(ROOT / "jobs", tmp_path / "jobs").glob("*.[yc]*"):
        path.write_text(re.sub(r"(?:https?://|(?<=\d,))([\w.]+\.test)", rf"http://\1:{server.port}", path.read_text()))

    def run_commands(name):
        for line in re.findall(r"^#   raycrawl (.*)", (ROOT / "jobs" / name).read_text(), re.MULTILINE):
            done = run(*shlex.split(line), *FLAGS * line.startswith("crawl"))
            assert done.returncode == 0, done.stderr
        return done.stdout

    return run_commands


def paths(out):
    return column(out, "select regexp_replace(url, '^http://[^/]+', '') from pages")


def test_every_example_has_a_test():
    names = [f"test_{path.stem}" for path in (ROOT / "jobs").glob("*.yaml")]
    assert [name for name in names if name not in globals() and not Path(__file__).with_stem(name).exists()] == []


def test_site(example, server):
    server.add("www.example.test", {"/": page("/a", "/a?print=1"), "/a": page(), "/a?print=1": page()})
    example("site.yaml")
    assert paths("out/site") == ["/", "/a"]


def test_section(example, server):
    server.add("www.example.test", {"/docs/": page("a", "/blog"), "/docs/a": page(), "/blog": page()})
    example("section.yaml")
    assert paths("out/section") == ["/docs/", "/docs/a"]
    assert column("out/section", "select count(body) from pages") == [0]


def test_corpus(example, server, tmp_path):
    html = f'<title>Tea</title><nav><a href="/copy">Menu</a></nav><h1>Tea</h1><p>{PROSE}<footer>Imprint</footer>'
    server.add("www.example.test", dict.fromkeys(["/", "/copy"], response(200, html)))
    example("corpus.yaml")
    lines = gzip.decompress((tmp_path / "corpus.jsonl.gz").read_bytes()).splitlines()
    home, markdown = server.url("www.example.test"), f"# Tea\n\n{PROSE.strip()}"
    assert list(map(json.loads, lines)) == [{"url": home, "detected_language": "en", "markdown": markdown}]
    files = [path.read_text() for path in (tmp_path / "corpus").rglob("*.md")]
    assert files and all(text.endswith(f"{markdown}\n") for text in files)


def test_catalogue(example, server, tmp_path):
    offer = json.dumps({"offers": {"availability": "https://schema.org/InStock"}})
    pot = f"""<script type="application/ld+json">{offer}</script><div class="product"><h1>Tea pot</h1>
        <b class="price">$1,250.50</b><ul class="tags"><li>clay<li>red</ul><img src="pot.png"></div>"""
    server.add("shop.example.test", {"/": page("/pot", "/basket?add=1"), "/pot": response(200, pot)})
    example("catalogue.yaml")
    [row] = csv.DictReader((tmp_path / "products.csv").read_text().splitlines())
    assert (row["name"], row["price"], row["in_stock"].lower()) == ("Tea pot", "1250.5", "true")
    assert (json.loads(row["tags"]), row["image"]) == (["clay", "red"], server.url("shop.example.test", "/pot.png"))
    assert "/basket?add=1" not in server.paths("shop.example.test")


def test_broad(example, server):
    server.fallback = lambda hit, connection: page(server.url("linked.test")) if hit.path == "/" else response(404)
    example("broad.yaml")
    hosts = ["another.test", "example.test", "linked.test", "news.example.test"]
    assert column("out/broad", "select host from pages") == hosts


def test_list(example, server, tmp_path):
    sencha, assam = server.url("www.example.test", "/teas/sencha"), server.url("shop.test", "/assam")
    picture = server.url("www.example.test", path := "/teas/l%C3%BCch%C3%A1.jpg")
    routes = {"/teas/sencha": page("/link"), "/old/assam": redirect(assam), path: response(200, "x", (), "image/jpeg")}
    server.add("www.example.test", routes)
    server.add("shop.test", {"/assam": page()})
    listed = tmp_path / "jobs/list.csv"
    listed.write_text(listed.read_text().replace(f"closed.example.test:{server.port}", "closed.example.test:9"))
    example("list.yaml")
    given, results = (
        list(csv.DictReader(each.read_text().splitlines())) for each in (listed, tmp_path / "results.csv")
    )
    assert [{"id": row["id"], "url": row["input"], "label": row["label"]} for row in results] == given
    assert [(row["line"], row["final_url"], row["state"], row["reason"], row["title"]) for row in results] == [
        ("2", sencha, "fetched", "ok", "T"),
        ("3", sencha, "fetched", "ok", "T"),
        ("4", assam, "fetched", "ok", "T"),
        ("5", picture, "fetched", "ok", ""),
        ("6", server.url("www.example.test", "/teas/gone"), "failed", "http_error", ""),
        ("7", "http://closed.example.test:9/", "failed", "connect_error", ""),
        ("8", "", "skipped", "invalid_url", ""),
        ("9", sencha, "fetched", "ok", "T"),
    ]
    assert sorted(server.paths("www.example.test")) == sorted([*routes, "/robots.txt", "/teas/gone"])


def test_focused(example, server):
    links = [f'<a href="/{name}">{name}</a>' for name in ("cooking", "telescope", "football")]
    server.add("www.example.test", {"/astronomy/": page(*links), "/telescope": response(200, PROSE)})
    example("focused.yaml")
    assert server.paths("www.example.test")[:3] == ["/robots.txt", "/astronomy/", "/telescope"]


def test_fresh(example, server):
    server.add("news.example.test", {"/": page("/story"), "/story": in_turn(page("<p>early"), page("<p>late"))})
    assert re.search(r"/story\W+updated", example("fresh.yaml"))
