import random

import pytest

from raycrawl.records.requests import Request
from raycrawl.schedule.queues.request_list import RequestList
from raycrawl.store.local.sqlite_spill import SqliteSpillStore


@pytest.mark.parametrize("seed", range(5))
def test_spilling_changes_no_result(seed):
    choices, store = random.Random(seed), SqliteSpillStore()
    spilled, in_memory = RequestList("a", store), RequestList("b", SqliteSpillStore())
    for step in range(300):
        action, most = choices.randrange(8), choices.randrange(1, 4)
        urls = [f"http://a.test/{choices.randrange(step + 1)}" for _ in range(most)]
        if action == 0:
            spilled.spill()
            assert (spilled.in_memory, len(store)) == (0, len(in_memory))
        elif action == 1:
            assert spilled.take(most) == in_memory.take(most)
        elif action == 2:
            assert spilled.take_sample(1, random.Random(step)) == in_memory.take_sample(1, random.Random(step))
        elif action == 3:
            assert spilled.remove(urls) == in_memory.remove(urls)
        else:
            spilled.append(Request(f"http://a.test/{step}"))
            in_memory.append(Request(f"http://a.test/{step}"))
    assert len(spilled) > 20
    assert spilled.take_sample(9, random.Random(0)) == in_memory.take_sample(9, random.Random(0))
    assert list(spilled.take_all()) == list(in_memory.take_all())
    assert len(store) == 0


def test_requests_for_one_url_with_different_bodies_are_different_requests():
    url, waiting = "http://a.test/search", RequestList("a", SqliteSpillStore())
    requests = [Request(url), Request(url, method="POST", body=b"q=1"), Request(url, method="POST", body=b"q=2")]
    for request in requests + requests:
        waiting.append(request)
    waiting.spill()
    assert (waiting.take(9), requests[0].key) == (requests, url)
