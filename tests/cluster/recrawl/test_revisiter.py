"""What a revisiter sends again when the shards are replaced. The shards and the plans are stand-ins."""

import math
from concurrent.futures import Future
from itertools import count
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from raycrawl.cluster.batch import revisiter
from raycrawl.cluster.batch.revisit_tasks import SentPlan
from raycrawl.records.kinds import Kind
from raycrawl.records.requests import Request
from raycrawl.schedule.recrawl.pending_urls import PendingCounts
from raycrawl.schedule.recrawl.request_budget import RateBudget
from raycrawl.store.files.folder import Run
from raycrawl.store.query.history import History
from tests.support.jobs import begin, job
from tests.support.stored_rows import answer, write

IDLE = SimpleNamespace(queued=0, is_idle=True, pending=PendingCounts(), page_quota=SimpleNamespace(used=0))


class Foreground:
    def start(self, name, work):
        (done := Future()).set_result(work(None))
        return done


@pytest.fixture
def tasks(monkeypatch):
    monkeypatch.setattr(revisiter, "RevisitTasks", Mock(return_value=(tasks := Mock())))
    return tasks


def poll(planner, actors, times=4):
    for _ in range(times):
        planner.advance([IDLE] * len(actors), actors, Foreground(), are_files_written=True)


@pytest.mark.parametrize("budget", [None, 10])
def test_a_round_sends_its_sitemaps_and_revisits_to_new_shards(tasks, budget):
    tasks.send_sitemaps.return_value, tasks.send_plan.return_value = 1, SentPlan(3, 0, None)
    planner = revisiter.OneRoundRevisiter(Run(job(limits__max_pages=budget), None, 2, ""), None, math.inf)
    generations = [Mock()], [Mock(), Mock()]
    for actors in generations:
        poll(planner, actors)
        while planner.wants_another_plan():
            poll(planner, actors)
    for send in (tasks.send_sitemaps, tasks.send_plan if budget else tasks.send_everything):
        assert tuple(call.args[-2] for call in send.call_args_list) == generations


def test_a_continuous_round_sends_a_revisit_again_only_if_its_shard_is_gone(tasks, monkeypatch):
    monkeypatch.setattr(revisiter, "time", SimpleNamespace(monotonic=count().__next__))
    tasks.plan.return_value = SimpleNamespace(urls=1, revisits=lambda: [(Request("http://a.test/"), 1.0)]), None
    planner = revisiter.ContinuousRevisiter(Run(job(recrawl__rate=1), None, 2, ""), None, RateBudget(1, 0))
    for actor in (Mock(), Mock()):
        poll(planner, [actor], times=100)
        assert actor.apply.remote.call_count == 1
    assert tasks.plan.call_count > 4
    assert tasks.send_sitemaps.call_count == 2


def test_the_sitemaps_that_a_round_has_read_count_towards_its_limit(out):
    folder, urls = begin(out).folder, [f"http://a.test/{n}.xml" for n in range(4)]
    sitemaps = [answer(url, at=1.0 + n, kind=Kind.SITEMAP, via="http://a.test") for n, url in enumerate(urls)]
    write(folder, sitemaps)
    assert History(folder).sitemaps(1, 2)["url"].to_pylist() == urls[:2]
    write(folder, sitemaps[:1], run=2, round=1)
    assert [History(folder).sitemaps(1, most)["url"].to_pylist() for most in (2, None)] == [urls[1:2], urls[1:]]
