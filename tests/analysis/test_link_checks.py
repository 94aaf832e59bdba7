"""What `report`, `why`, `status` and the closing summary say about link checks."""

import json
import shlex

import pytest

from raycrawl.cli.output.progress import closing_words
from raycrawl.records.decisions import RequestFailed, RequestQueued, RequestRefused, RobotsRead, Skipped
from raycrawl.records.kinds import Kind
from raycrawl.summaries import Summary
from tests.support.dns_server import DnsServer
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, begin, run
from tests.support.server import page, redirect, response, robots
from tests.support.stored_rows import answer, write

HOME, AWAY, DEAD = "http://a.test/", "http://b.test/", "http://dead.test/"
OUTSIDE = [*(AWAY + path for path in ("fine", "gone", "moved", "private", "waiting")), DEAD]
CHECK = Kind.LINK_CHECK


def write_pages(out, *, with_assets):
    assets = {HOME + "a.png": "image", HOME + "a.js": "script", HOME + "2": "image"} if with_assets else {}
    pages = [
        answer(HOME, depth=0, links=[*OUTSIDE, HOME + "2", HOME + "lost"], assets=assets, at=1),
        answer(HOME + "2", links=[DEAD], via=HOME, at=2),
        answer(HOME + "lost", 404, via=HOME, at=3),
    ]
    folder = begin(out, [HOME]).folder
    skips = [Skipped(url, "out_of_scope", None, 1, HOME) for url in OUTSIDE]
    write(folder, pages, [RobotsRead(HOME, "absent", None, 1.0), *skips])
    return folder


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    out = tmp_path_factory.mktemp("checked")
    requests = [
        answer(AWAY + "robots.txt", 404, kind=Kind.ROBOTS, via=AWAY.rstrip("/"), at=4),
        answer(AWAY + "fine", kind=CHECK, via=HOME, at=5),
        answer(AWAY + "gone", 410, kind=CHECK, via=HOME, at=6),
        answer(AWAY + "moved", 301, links=[AWAY + "end"], kind=CHECK, via=HOME, at=7),
        answer(AWAY + "end", 404, kind=CHECK, via=AWAY + "moved", hops=1, at=8),
        answer(HOME + "a.png", 500, kind=CHECK, via=HOME, at=9),
        answer(HOME + "a.js", kind=CHECK, via=HOME, at=10),
    ]
    folder = write_pages(out, with_assets=True)
    write(folder, requests[:1], final=False)
    write(folder, requests[1:], [RequestQueued(CHECK, url, 1, HOME) for url in OUTSIDE])
    decisions = [
        RobotsRead(AWAY, "present", None, 1.0),
        RequestRefused(CHECK, AWAY + "private", "robots", AWAY + "robots.txt", 1, HOME),
        RequestRefused(CHECK, HOME + "2", "is_page", None, 1, HOME),
        RequestFailed(CHECK, DEAD, "dns_not_found", "no such host", HOME),
    ]
    write(folder, decisions=decisions)
    return out


def as_json(*arguments):
    done = run(*arguments, "--format=json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def report(checked):
    return as_json("report", checked)


def test_checks_change_no_figure_about_the_crawl(report, out):
    write_pages(out, with_assets=False)
    unchecked = as_json("report", out)
    differing = {key for key in report if report[key] != unchecked[key]}
    assert differing - {"freshness"} == {"crawl", "html", "broken_links", "gaps"}  # Freshness depends on the time.
    assert (report["gaps"]["host"]["gaps"], unchecked["gaps"]["host"]["gaps"]) == (8, 2)


def test_the_report_lists_pages_checked_links_assets_and_dead_domains(report):
    broken = report["broken_links"]
    keys = ("url", "kind", "final_url", "status", "reason", "links", "source")
    assert [tuple(row[key] for key in keys) for row in broken["most_linked"]] == [
        (DEAD, "link", DEAD, None, "dns_not_found", 2, HOME),
        (HOME + "a.png", "image", HOME + "a.png", 500, "http_error", 1, HOME),
        (HOME + "lost", "link", HOME + "lost", 404, "http_error", 1, HOME),
        (AWAY + "gone", "link", AWAY + "gone", 410, "http_error", 1, HOME),
        (AWAY + "moved", "link", AWAY + "end", 404, "http_error", 1, HOME),
    ]
    assert (broken["urls"], broken["links"]) == (5, 6)
    assert broken["dead_domains"] == [
        {"host": "dead.test", "reason": "dns_not_found", "error": "no such host", "urls": 1, "links": 2, "source": HOME}
    ]
    assert broken["checks"] == {"ok": 3, "failed": 4, "skipped": 1, "waiting": 1, "requests": 7}


def test_the_terminal_and_the_file_show_them(checked, tmp_path):
    terminal = run("report", checked, "--html", tmp_path / "r.html").stdout
    for shown in (terminal, (tmp_path / "r.html").read_text()):
        assert "Link checks, in 7 requests: ok 3, failed 4, skipped 1, waiting 1." in shown
        assert f"HTTP 404, after a redirect to {AWAY}end" in shown
        assert shown.count("dns_not_found: no such host") == 2


@pytest.mark.parametrize(
    ("url", "state", "words", "chain"),
    [
        (AWAY + "fine", "skipped", "out_of_scope; its link check got HTTP 200", [HOME]),
        (AWAY + "moved", "skipped", f"301 to {AWAY}end, and the redirects end in a failure: HTTP 404", [HOME]),
        (AWAY + "private", "skipped", f"refused (robots): a rule in {AWAY}robots.txt", [HOME]),
        (AWAY + "waiting", "skipped", "its link check is waiting", [HOME]),
        (DEAD, "skipped", "its link check failed (dns_not_found): no such host", [HOME]),
        (HOME + "a.js", "fetched", "not one of the crawl's pages; its link check got HTTP 200", [HOME]),
        (AWAY + "end", "failed", "its link check failed (http_error): HTTP 404", [HOME, AWAY + "moved"]),
    ],
)
def test_why_explains_a_checked_url(checked, url, state, words, chain):
    explanation = as_json("why", checked, url)
    assert (explanation["state"], explanation["chain"]) == (state, [*chain, url])
    assert explanation["check"]["via"] == chain[-1]
    assert explanation["rule"].endswith(words)


def test_why_leaves_out_the_check_of_a_page(checked):
    explanation = as_json("why", checked, HOME + "2")
    assert (explanation["rule"], explanation["check"]) == ("HTTP 200", None)


def test_a_host_that_was_only_checked_is_not_among_the_busiest(checked):
    assert [host["host"] for host in as_json("status", checked)["busiest"]] == ["a.test"]


def test_the_closing_summary_gives_a_command_that_lists_the_broken_references(checked):
    summary = Summary(str(checked), "finished", 1, 2, 2, 2, {}, {}, 0, 0, [])
    assert "checked" not in closing_words(summary).replace(str(checked), "")
    assert "checked 0, broken references 0" in closing_words(summary, checks_links=True)
    words = closing_words(summary._replace(links_checked=7, broken_links=6), checks_links=True)
    assert "checked 7, broken references 6" in words
    assert len(as_json(*shlex.split(words.rpartition("raycrawl ")[2]))) == 6


@pytest.mark.cluster
def test_a_real_crawl_with_link_checks(shared_ray, server, out, tmp_path):
    home, away = server.url("a.test"), server.url("b.test")
    links = [*(away + path for path in ("fine", "gone", "moved", "private")), DEAD, "/lost"]
    server.add("a.test", {"/": page(*links, head='<script src="/a.js"></script>')})
    routes = {"/fine": page(), "/gone": response(410), "/moved": redirect("/gone")}
    server.add("b.test", routes | {"/robots.txt": robots("User-agent: *\nDisallow: /private")})
    with DnsServer({}) as dns:
        network = {
            "network.hosts": dict.fromkeys(("a.test", "b.test"), "127.0.0.1"),
            "network.nameservers": [dns.address],
        }
        (tmp_path / "job.yaml").write_text(json.dumps(ON_LOOPBACK | NO_DELAYS | network | {"check_links": True}))
        crawled = run("crawl", tmp_path / "job.yaml", home, "--out", out)
    assert "Finished" in crawled.stderr
    assert "checked 5, broken references 5" in crawled.stderr

    report = as_json("report", out)
    broken = report["broken_links"]
    assert {row["url"]: (row["kind"], row["status"] or row["reason"]) for row in broken["most_linked"]} == {
        home + "a.js": ("script", 404),
        home + "lost": ("link", 404),
        away + "gone": ("link", 410),
        away + "moved": ("link", 410),
        DEAD: ("link", "dns_not_found"),
    }
    assert [row["host"] for row in broken["dead_domains"]] == ["dead.test"]
    assert (report["headline"]["hosts"], report["dns"], report["robots"]) == (1, {"resolved": 1}, {"absent": 1})
    assert report["headline"]["requests"] + broken["checks"]["requests"] == len(server.hits)
    assert (report["coverage"]["outlook"], report["coverage"]["hosts"]["seen"]) == ("nothing_left", 1)
    assert "refused (robots): Disallow: /private" in run("why", out, away + "private").stdout
