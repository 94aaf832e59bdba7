import pytest

from raycrawl.engine.load import Load

CALM = Load(2, 9000, busy_share=0.1, storage_share=0, looking_up=1, requesting=5, ready=0, active=100, possible_rate=90)


@pytest.mark.parametrize(
    ("changes", "bottleneck"),
    [
        ({}, "politeness"),
        ({"busy_share": 0.95}, "cpu"),
        ({"tasks": 0}, "cpu"),
        ({"busy_share": 1, "storage_share": 0.6}, "storage"),
        ({"active": 10**6, "ready": 10**6 - 4000, "looking_up": 3500}, "dns"),
        ({"requesting": 80}, "servers"),
        ({"queued": 0, "active": 6}, "frontier"),
        ({"queued": 0, "active": 0, "requesting": 0}, "frontier"),
    ],
)
def test_what_limits_the_rate(changes, bottleneck):
    assert CALM._replace(**changes).bottleneck() == bottleneck


@pytest.mark.parametrize(
    ("queued", "rate", "cpus"), [(10**7, 5, 1), (10**7, 30_000, 100), (90_000, 30_000, 10), (0, 0, 1)]
)
def test_demand_follows_the_backlog_as_far_as_politeness_allows(queued, rate, cpus):
    assert CALM._replace(queued=queued, possible_rate=rate).cpus_wanted() == cpus
