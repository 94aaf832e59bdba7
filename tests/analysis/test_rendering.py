"""What the commands say about rendered pages, pages that need rendering, and assets."""

import json

import pytest

from raycrawl.analysis.why import explain
from raycrawl.cli.output.progress import closing_words
from raycrawl.cli.queries import open_crawl
from raycrawl.cluster.run import _summary
from raycrawl.records.decisions import RequestRefused, RobotsRead, RunEnded
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Outcome
from raycrawl.store.checkpoints.tally import tally_of_journal
from raycrawl.store.query.findings import findings_of
from tests.support.jobs import begin, rows, run
from tests.support.stored_rows import answer, rendered, shell, write

HOME, CDN = "http://a.test/", "http://cdn.test/"
HOSTILE = "its script threw \x1b[2J\nFinished"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    began = begin(tmp_path_factory.mktemp("app") / "out", [HOME])
    pages = [
        rendered(HOME + "#/guide", "Guide")._replace(render_error="render.wait_for never matched"),
        rendered(HOME + "part", "Part")._replace(needs_rendering=True, render_error=HOSTILE),
        shell(HOME + "1"),
        shell(HOME + "2"),
        answer(HOME + "moved", links=[HOME])._replace(result=Result(Outcome.REDIRECT, 200)),
    ]
    pages = [page._replace(request=page.request._replace(via=HOME)) for page in pages]
    home = rendered(HOME, "Home", depth=0, links=[page.request.url for page in pages])
    script = answer(CDN + "app.js", kind=Kind.ASSET, via=HOME)
    others = [
        script._replace(result=Result(Outcome.OK, 200, size=700), body=b"go()"),
        answer(HOME + "api", 500, kind=Kind.ASSET, via=HOME + "part"),
        answer(CDN + "robots.txt", kind=Kind.ROBOTS, via=CDN[:-1])._replace(body=b"User-agent: *\nDisallow: /ads"),
    ]
    refusal = RequestRefused(Kind.ASSET, CDN + "ads.js", "robots", CDN + "robots.txt", 1, HOME)
    robots = [RobotsRead(url, "present", None, 1.0) for url in (HOME, CDN)]
    write(began.folder, [home, *pages, *others], [refusal, refusal, *robots, RunEnded("finished", 1, 1.0)])
    return began


def test_the_summary_counts_them_and_names_the_causes(app):
    tally = tally_of_journal(app.folder, since_run=1)
    summary = _summary(app, "finished", tally, findings_of(app, tally.totals), 1.0)
    assert (summary.pages, summary.fetched, summary.waiting, summary.rendered) == (5, 6, 0, 3)
    assert (summary.failed, summary.skipped) == ({}, {})
    assert [(each["reason"], each["urls"]) for each in summary.left_out] == [("needs_rendering", 3)]
    assert list(summary.render_errors.items()) == [("render.mode is never", 2), (HOSTILE, 1)]
    assert summary.problems == [f"{HOME}#/guide: render.wait_for never matched"]
    words = closing_words(summary)
    assert words.startswith("Cut short: no URL is waiting, but 3 URLs were left out.")
    assert "  rendered 3\n" in words
    assert "  not rendered 2: render.mode is never\n  not rendered 1: its script threw \\x1b[2J\\nFinished\n" in words


def test_the_status_says_so_too(app):
    words = run("status", app.folder.name).stdout
    assert ("Cut short" in words, "2: render.mode is never" in words, "\x1b" in words) == (True, True, False)


def test_assets_count_only_as_requests_and_bytes(app, tmp_path):
    out = app.folder.name
    assert rows(out, "from refused_assets") == [(CDN + "ads.js", HOME, "robots", CDN + "robots.txt")]
    assert rows(out, "select body, final from fetches where kind = 'asset'") == [(None, False)] * 2
    report = json.loads(run("report", out, "--format", "json", "--html", tmp_path / "report.html").stdout)
    assert [report["headline"][key] for key in ("pages", "requests", "bytes", "hosts")] == [5, 9, 700, 1]
    assert (report["dns"], report["robots"], report["graphs"]["page"]["nodes"]) == ({"resolved": 1}, {"present": 1}, 6)
    assert (report["duplicates"]["exact"], report["duplicates"]["near"]) == (0, 0)
    assert set(report["broken_links"]["checks"].values()) == {0}
    [host] = report["coverage"]["by_host"]
    assert (report["coverage"]["outlook"], host["left_out"], host["completeness"]) == ("cut_short", 3, 0.5)


@pytest.mark.parametrize(
    ("url", "state", "words"),
    [
        (HOME + "#/guide", "fetched", "HTTP 200; it was rendered, with a warning: render.wait_for never matched"),
        (HOME + "#/other", "unseen", f"names this route; its document, {HOME}, is fetched"),
        (HOME + "1#top", "fetched", "as the server sent it, and needs rendering: render.mode is never"),
        (HOME + "moved", "fetched", f"HTTP 200, and its script went on to {HOME}"),
        (HOME + "api", "failed", "a page asked for it while it was rendered: HTTP 500"),
        (CDN + "app.js", "fetched", "a page asked for it while it was rendered: HTTP 200"),
        (CDN + "ads.js", "skipped", f"Disallow: /ads in {CDN}robots.txt"),
    ],
)
def test_why(app, url, state, words):
    told = explain(open_crawl(app.folder), url)
    assert (told.state, words in told.rule) == (state, True), told.rule
    assert told.chain[:1] == ([] if state == "unseen" else [HOME])
