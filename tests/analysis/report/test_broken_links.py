"""The view and the report name the URL that a page really links to, and where that ends."""

import json

from raycrawl.analysis.report.text import broken_links
from raycrawl.records.decisions import Skipped
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.links import Links
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.store.tables.schema import FETCHES, fetch_row
from raycrawl.store.tables.writer import DecisionWriter, Writer
from tests.support.jobs import begin, rows, run

HOME = "http://a.test/"
REDIRECTS = {"old": "gone", "older": "step", "step": "old", "fine": "page", "to-bad": "bad", "to-big": "big"}
REDIRECTS |= {"loop": "back", "ping": "pong", "pong": "ping", "to-ping": "ping", "to-waiting": "waiting"}
REDIRECTS |= {f"far{n}": f"far{n + 1}" for n in range(11)}
FAILURES = {
    "gone": Result(Outcome.HTTP_ERROR, 404, error="HTTP 404"),
    "bad": Result(Outcome.BAD_REDIRECT, 301, error="no Location"),
    "back": Result(Outcome.REDIRECT_LOOP, 302, error="a circle"),
    "big": Result(Outcome.TOO_LARGE, 200, error="too large"),
}
BROKEN = {
    "bad": ("bad", "no Location"),
    "far0": ("far11", "over 10"),
    "loop": ("back", "a circle"),
    "old": ("gone", "HTTP 404"),
    "older": ("gone", "HTTP 404"),
    "ping": (None, "redirects in a circle"),
    "to-bad": ("bad", "no Location"),
    "to-ping": (None, "redirects in a circle"),
}
SOUND = ["fine", "big", "to-big", "to-waiting", "far9"]


def test_links_that_redirect(out):
    folder, ok = begin(out, [HOME]).folder, Result(Outcome.OK, 200)
    answers = {"": (ok, [*BROKEN, *SOUND]), "page": (ok, [])} | {path: (each, []) for path, each in FAILURES.items()}
    answers |= {path: (Result(Outcome.REDIRECT, 301), [target]) for path, target in REDIRECTS.items()}
    fetches, decisions = Writer(folder, "fetches/test", FETCHES), DecisionWriter(folder, 1, "test")
    for path, (result, targets) in answers.items():
        links = Links({HOME + target: "k" for target in targets})
        fetch = Fetch(Request(HOME + path, len(path[:1])), result, 1.0, links=links)
        fetches.add(fetch_row(fetch, f"id-{path}", 1, final=True, keep_body=False))
    decisions.record([Skipped(HOME + "far11", "too_many_redirects", "over 10", 1)])
    fetches.flush()
    decisions.flush()

    expected = [(HOME, HOME + path, end and HOME + end, error) for path, (end, error) in BROKEN.items()]
    assert rows(out, "select source, target, ends_at, error from broken_links order by target") == expected
    report = json.loads(run("report", out, "--format=json").stdout)
    assert [
        (r["source"], r["url"], r["ends_at"], r["error"]) for r in report["broken_links"]["most_linked"]
    ] == expected
    assert f"HTTP 404, after a redirect to {HOME}gone" in str(broken_links(report, 100))
