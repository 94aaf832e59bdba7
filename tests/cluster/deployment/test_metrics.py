"""The gauges of shards and runs that have ended."""

from types import SimpleNamespace

from ray.util.metrics import Gauge

from raycrawl.cluster.driver import metrics
from raycrawl.engine.calls import Counters


def test_a_shard_that_is_gone_and_a_run_that_has_ended_show_zero(monkeypatch):
    shown = {}
    monkeypatch.setattr(metrics, "_METRICS_GAP", 0)
    monkeypatch.setattr(
        Gauge, "set", lambda gauge, value, tags={}: shown.update({(gauge.info["name"], *tags.values()): value})
    )
    load = SimpleNamespace(resting=0, ready=2, looking_up=0, requesting=1, tasks=2)
    status = SimpleNamespace(queued=5, pages_in_progress=1)
    run = metrics.Metrics("crawl")

    run.record(None, load, Counters(), {0: status, 1: status, 2: None})
    assert [shown.get(("raycrawl_frontier_urls", shard)) for shard in "012"] == [6, 6, None]
    run.record(None, load, Counters(), {0: status})
    assert [shown.get(("raycrawl_frontier_urls", shard)) for shard in "012"] == [6, 0, None]
    run.close(Counters())
    assert set(shown.values()) == {0}
