"""`report` on a real crawl of a site with planted faults."""

import json
import shutil
from itertools import pairwise

import pytest

from raycrawl.sim.web import SyntheticWeb
from tests.support import webs
from tests.support.browser import opened
from tests.support.faulty_site import MARKED_PATH, TITLE
from tests.support.jobs import ROOT, begin, rows, run
from tests.support.replay import Replay

SHOWN_TITLE = TITLE.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")


def report(*arguments):
    done = run("report", *arguments, "--format=json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_adds_up(figures, folder):
    for before, step in pairwise(figures["funnel"]):
        assert before["count"] - sum(step["lost"].values()) == step["count"], step
    counts = {step["step"]: step["count"] for step in figures["funnel"]}
    assert [(counts["new"],)] == rows(folder, "select count(*) from urls")
    assert [(counts["ok"],)] == rows(folder, "select count(*) from pages")


def test_the_funnel_names_every_planted_fault(faulty, faulty_report):
    causes = "stall", "endless_body", "bad_status_line", "bad_chunks", "bad_compression", "oversized_headers"
    assert faulty_report["link_sources"] == {"pages": 35, "redirects": 1, "seeds": 1, "sitemaps": 1}
    assert [tuple(step.values()) for step in faulty_report["funnel"]] == [
        ("found", 38, {}),
        ("valid", 36, {"not_http": 2}),
        ("distinct", 34, {"repeated_on_page": 2}),
        ("new", 30, {"seen_before": 4}),
        ("admitted", 25, {"out_of_scope": 3, "excluded": 1, "nofollow": 1}),
        ("tried", 25, {}),
        ("dns", 22, {"dns_not_found": 2, "private_address": 1}),
        ("robots", 20, {"robots": 1, "robots_unreachable": 1}),
        ("connected", 18, {"connect": 1, "tls": 1}),
        ("response", 11, dict.fromkeys((*causes, "incomplete"), 1)),
        ("ok", 7, {"redirect": 1, "http_4xx": 2, "http_5xx": 1}),
        ("html", 6, {"not_html": 1}),
    ]
    assert_adds_up(faulty_report, faulty[0])


def test_the_other_figures(faulty, faulty_report):
    out, server = faulty
    headline, gaps = faulty_report["headline"], faulty_report["gaps"]
    assert (headline["downloaded"], headline["html_share"], headline["machines"]) == (11, 6 / 11, 1)
    assert (headline["requests"], headline["hosts"]) == (len(server.hits), 11)
    assert (headline["links_per_page"], headline["new_share"], headline["mean_depth"]) == (31 / 6, 27 / 31, 6 / 7)
    assert faulty_report["dns"] == {"resolved": 13, "dns_not_found": 1, "private_address": 1}
    assert faulty_report["robots"] == {"absent": 8, "unreachable": 4, "filler": 1, "present": 1}
    assert faulty_report["depths"] == [{"depth": 0, "pages": 1}, {"depth": 1, "pages": 6}]
    assert faulty_report["duplicates"]["exact"] == faulty_report["duplicates"]["most_copied"][0]["copies"] == 1
    most_linked = faulty_report["broken_links"]["most_linked"][0]
    assert (most_linked["url"], most_linked["links"]) == (server.url("a.test", "/missing"), 2)
    # Nine URLs failed, and two more are waiting on a domain that does not exist.
    assert [(faulty_report["broken_links"]["urls"],)] == rows(out, "select count(distinct target) from broken_links")
    assert faulty_report["broken_links"]["urls"] == 11
    assert [(row["host"], row["urls"]) for row in faulty_report["broken_links"]["dead_domains"]] == [
        ("nowhere.test", 2)
    ]
    assert (gaps["host"]["gaps"], gaps["host"]["overlaps"]) == (len(server.hits) - 11, 0)
    assert 0.049 <= gaps["host"]["least"] <= server.least_rest() + 0.001
    width = faulty_report["throughput"][0]["seconds"]
    assert sum(row["pages_per_second"] for row in faulty_report["throughput"]) * width == pytest.approx(7)
    assert faulty_report["graphs"] == {
        "page": {"nodes": 30, "edges": 31},
        "host": {"nodes": 17, "edges": 17},
        "domain": {"nodes": 6, "edges": 6},
        "tld": {"nodes": 2, "edges": 1},
    }
    for level, size in faulty_report["graphs"].items():
        nodes = f"select count(*) from graph_nodes where level = '{level}'"
        assert rows(out, f"select ({nodes}), count(*) from {level}_graph") == [tuple(size.values())]


def test_markup_stays_text_on_the_terminal(faulty, tmp_path):
    done = run("report", faulty[0], "--html", tmp_path / "r.html")
    assert SHOWN_TITLE in done.stdout
    assert MARKED_PATH in done.stdout
    assert done.stdout.replace("\n", "").isprintable()
    assert str(tmp_path / "r.html") in done.stderr


def test_the_file_opens_offline_in_a_browser_and_markup_stays_text(faulty, faulty_report):
    with opened(faulty[0] / "report.html", plots=0) as tab:
        assert tab.title() == f"Crawl report: {faulty[0]}"
        cells, lines = (tab.locator(tag).all_text_contents() for tag in ("td", "code"))
        assert tab.locator("code *").count() == 0
        tab.set_viewport_size({"width": 360, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert faulty[1].url("a.test", MARKED_PATH) in lines
    assert SHOWN_TITLE in cells
    assert faulty[1].url("a.test", MARKED_PATH) in cells


@pytest.mark.cluster
def test_a_base_may_be_a_crawl_or_a_csv(tmp_path):
    web = SyntheticWeb(domains=30, largest_domain=40, traps=1)
    replay = Replay(webs.Served(web.reply), [web.url(0)], scope__mode="any", limits__max_pages=200)
    small, large = replay.write(tmp_path / "small", 60), replay.write(tmp_path / "large")
    figures = report(small, "--base", large)
    assert_adds_up(figures, small)
    hosts, base_hosts = (len(rows(folder, "select distinct host from pages")) for folder in (small, large))
    assert figures["base"]["overlap"]["pages"] == {"crawl": 60, "base": 200, "shared": 60}
    assert figures["base"]["overlap"]["hosts"] == {"crawl": hosts, "base": base_hosts, "shared": hosts}
    (tmp_path / "base.csv").write_text("tld,count\norg,100\ntest,200\ncom,500\n")
    figures = report(small, "--base", tmp_path / "base.csv")
    assert [tuple(row.values()) for row in figures["tlds"]] == [
        ("com", 0, 0, 0.625),
        ("test", 60, 1, 0.25),
        ("org", 0, 0, 0.125),
    ]
    assert (figures["base"]["share_reached"], figures["base"]["likeness"]) == (0.25, 0.25)


@pytest.mark.cluster
def test_a_trap_is_listed_with_its_rule(out):
    web = SyntheticWeb(domains=1, largest_domain=5, traps=1)
    traps = report(Replay(webs.Served(web.reply), [web.url(0)]).write(out))["traps"]
    ((url, rule),) = rows(out, "select url, detail from skipped where reason = 'trap'")
    assert traps == {"urls": 1, "largest": [{"host": "site0.test", "rule": rule, "urls": 1, "example": url}]}
    assert url in (out / "report.html").read_text()


@pytest.mark.cluster
@pytest.mark.parametrize("name", ["format-1", "format-2", "just begun"])
def test_old_and_empty_folders(name, out):
    begin(out) if name == "just begun" else shutil.copytree(ROOT / "tests/data" / name, out)
    figures = report(out)
    assert_adds_up(figures, out)
    assert figures["funnel"][-1]["count"] == (0 if name == "just begun" else 2)
    cause = "its last run left no record of its end" if name == "just begun" else "it stopped at its limit of 2 pages"
    assert f"The crawl is not complete: {cause}" in (out / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["report", "--base", "no.csv"], "cannot read the base no.csv"),
        (["report", "--html", "no/such/r.html"], "a folder that exists"),
        (["coverage", "--at", "0.5"], "from 1 to 1,000"),
        (["coverage", "--at", "nan"], "from 1 to 1,000"),
        (["coverage", "--target", "120%"], "such as 90%"),
        (["coverage", "--memory", "much"], "such as 8GB"),
    ],
)
def test_mistakes(arguments, cause):
    done = run(*arguments, ROOT / "tests/data/format-2")
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
