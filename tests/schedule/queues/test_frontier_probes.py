"""Frontier probes are few, change only the order of pages, and are not made where the order must be kept."""

import pytest

from tests.support.replay import Replay
from tests.support.simulated import Sites

SITE = Sites({"a.test": 400})
IN_ORDER = [f"http://a.test/{n}" for n in range(400)]


def pages(seeds=SITE.seeds, **settings):
    rows = Replay(SITE, seeds, **{"order": "bfs"} | settings).fetches.to_pylist()
    return [(row["url"], row["drawn_from"]) for row in rows if row["kind"] == "page"]


@pytest.mark.parametrize("settings", [{}, {"store.urls_in_memory": 10}, {"limits.max_depth": 1}])
def test_one_page_in_25_is_drawn_from_all_that_wait_and_the_others_keep_their_order(settings):
    fetched = pages(**settings)
    probes = {step: waiting for step, (_, waiting) in enumerate(fetched) if waiting}
    first = min(probes)
    assert 100 <= first < 110
    assert probes == {step: 400 - step for step in range(first, 400, 25)}
    drawn = {url for url, waiting in fetched if waiting}
    assert [url for url, waiting in fetched if not waiting] == [url for url in IN_ORDER if url not in drawn]
    assert sum(IN_ORDER.index(fetched[step][0]) > step + 25 for step in probes) > len(probes) / 2


@pytest.mark.parametrize(
    "settings",
    [
        {"frontier_probes": False},
        {"limits.max_depth": 2},
        {"order": "dfs"},
        {"order": "focused", "focus.keywords": "tea"},
        {"seeds": IN_ORDER},
    ],
)
def test_crawls_that_keep_to_their_order(settings):
    assert pages(**settings) == [(url, None) for url in IN_ORDER]
