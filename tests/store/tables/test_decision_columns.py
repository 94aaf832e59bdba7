"""Every kind of decision comes back as it was written, in Python and through its own SQL view."""

from typing import get_args

import pyarrow.parquet as pq

from raycrawl.records import decisions as d
from raycrawl.records.kinds import Kind
from raycrawl.store.tables.decision_columns import LAYOUTS, decision_of
from raycrawl.store.tables.writer import DecisionWriter
from tests.support.jobs import begin, rows

URL = "http://a.test/"
DECISIONS = [
    d.SeedAdded(URL, "bare", 1, "via"),
    d.Skipped(URL, "robots", "rule", 2, "via"),
    d.Requeued(URL, "retry_failed", 2, "via"),
    d.RequestQueued(Kind.SITEMAP, URL, 1, "via"),
    d.RequestQueued(Kind.LINK_CHECK, URL, 1, "via"),
    d.RequestRefused(Kind.SITEMAP, URL, "robots", "rule", 1, "via"),
    d.RequestFailed(Kind.LINK_CHECK, URL, "timeout", "slow", "via"),
    d.SitemapNamed(URL, "http://a.test"),
    d.RobotsRead(URL, "present", "error", 1.5),
    d.SetAside(URL, "timeout", "slow"),
    d.ScopeExtended(URL, "site", "a.test", "seed"),
    d.FrontPageProbed(URL, "[]"),
    d.ParameterRule(URL, "sid", "/*", "minted"),
    d.NoiseMeasured(URL, "/*", "[]"),
    d.WallVerdict(URL, "confirmed", "cause", 12.5),
    d.FormSubmitted("http://a.test/s?q=a", '["f", "search", [], 1]', 1, "http://a.test/"),
    d.FormVerdict("http://a.test/s", "f", "no_yield"),
    d.ContentKey("digest", None),
    d.EditJudged(URL, "minor", "1-2-3"),
    d.RoundBegan("once", 3, 5_000_000_000),
    d.RunEnded("finished", 4, 2.5),
    d.Command("set", "a.test", "politeness.delay", 2.0),
]


def test_every_kind_has_a_layout_and_an_example():
    assert set(get_args(d.Decision)) == set(LAYOUTS) == set(map(type, DECISIONS))


def test_decisions_are_read_back_with_their_types_and_fields(out):
    writer = DecisionWriter(begin(out).folder, 7, "test")
    writer.record(DECISIONS)
    writer.flush()
    stored = pq.read_table(out / "decisions/00007-test-1.parquet").to_pylist()
    assert list(map(repr, map(decision_of, stored))) == list(map(repr, DECISIONS))
    for kind, layout in LAYOUTS.items():
        query = f"select {', '.join(kind._fields)} from {layout.view} where run = 7 order by decided_at"
        assert rows(out, query) == [decision for decision in DECISIONS if type(decision) is kind]
