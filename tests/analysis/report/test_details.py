"""The sections below the opening leave out every row, column and plot that has nothing to say."""

import json
import re

from raycrawl.analysis.coverage import text
from tests.support.jobs import run
from tests.support.replay import Replay
from tests.support.webs import uniform


def test_a_site_that_is_still_growing(out):
    Replay(*uniform(7, size=600), limits__max_pages=120).write(out)
    coverage = json.loads(run("report", out, "--format=json").stdout)["coverage"]
    page = (out / "report.html").read_text()
    assert re.findall("<h2>(.*)</h2>", page)[:4] == [
        "Is the crawl complete?",
        "What was left out",
        "What to do next",
        "Growth",
    ]
    for title in ("Unfinished hosts", "Freshness", "Traps", "Broken links", "Servers", "Top-level domains"):
        assert title not in page
    assert {row[0] for row in text.forecasts(coverage)[1].rows} == {"URLs"}
    assert text.discovery(coverage)[1].names == ["up to page", "new URLs"]
    # The rate and the gaps are steady, so there are plots only of the growth, the depths, the funnel and discovery.
    assert page.count("<img") == 4


def test_hosts_that_are_complete_or_alike_take_no_rows():
    def host(name, pages, waiting):
        counts = {"seen": pages + waiting, "pages": pages, "waiting": waiting, "left_out": 0, "unseen": 0}
        return {"host": name, "completeness": pages / counts["seen"], **counts}

    hosts = [host("large.test", 3, 9), *(host(f"h{n}.test", 3, 3) for n in range(20)), host("done.test", 2, 0)]
    _, table = text.hosts({"by_host": hosts, "hosts": {"seen": 22}})
    assert [table.names, *table.rows] == [
        ["host", "URLs seen", "pages", "waiting", "complete"],
        ["large.test", "12", "3", "9", "25.0%"],
        ["h0.test and 19 like it", "6", "3", "3", "50.0%"],
    ]
    assert text.hosts({"by_host": hosts[-1:] * 20, "hosts": {"seen": 20}}) == []
