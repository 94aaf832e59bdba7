"""Which nodes are used and where the shards run, with literal times."""

import pytest

from raycrawl.engine.placement import NodeChoice, Placement

THREE = {"a": 8, "b": 8, "c": 8}


def given_back(choice, *moments, cpus=THREE, **options):
    for now, wanted in moments:
        choice.update(cpus, wanted, now, **options)
    return sorted(choice.given_back)


def test_nodes_are_given_back_after_a_minute_without_need_and_are_used_again_at_once():
    choice = NodeChoice()
    assert given_back(choice, (0, 1), (59, 1)) == []
    assert given_back(choice, (60, 1)) == ["b", "c"]
    assert given_back(choice, (61, 9)) == ["c"]
    assert given_back(choice, (62, 100)) == []


def test_the_highest_demand_of_that_minute_counts():
    assert given_back(NodeChoice(), (0, 1), (30, 9), (60, 1)) == ["c"]
    assert given_back(NodeChoice(), (0, 1), (30, 17), (31, 1), (90, 1)) == []


def test_the_minute_begins_again_when_a_node_joins_or_while_the_shards_load():
    choice = NodeChoice()
    given_back(choice, (0, 1), cpus={"a": 8, "b": 8})
    assert given_back(choice, (50, 1), (109, 1)) == []
    assert given_back(choice, (110, 1), (500, 1), may_give_back=False) == []
    assert given_back(choice, (560, 1)) == ["b", "c"]


def test_a_node_that_was_given_back_replaces_one_that_is_lost():
    choice = NodeChoice()
    given_back(choice, (0, 1), (60, 1))
    assert given_back(choice, (61, 1), cpus={"b": 8, "c": 8}) == ["c"]


def places(placement, nodes, cpus, now, dead=(), avoided=()):
    return "".join(placement.next(nodes, cpus, now, dead, avoided))


def started(cpus, fixed=None):
    placement = Placement(fixed)
    return placement, "".join(placement.first(cpus))


@pytest.mark.parametrize(
    ("cpus", "fixed", "nodes"),
    [(THREE, None, "abc"), ({"a": 32}, None, "aaaa"), (THREE, 4, "abca"), ({"h": 0}, None, "h"), ({"h": 0}, 9, "h")],
)
def test_a_run_begins_with_its_shards_spread(cpus, fixed, nodes):
    placement, first = started(cpus, fixed)
    assert first == places(placement, first, cpus, 1000) == nodes


def test_shards_leave_the_head_for_the_first_worker_at_once_and_spread_when_workers_stop_joining():
    placement, nodes = started({"h": 0})
    assert places(placement, nodes, {"a": 8}, 0) == "a"
    assert places(placement, "a", {"a": 8, "b": 8}, 1) == places(placement, "a", THREE, 5) == "a"
    assert [places(placement, "a", THREE, now) for now in (14, 15)] == ["a", "abc"]


def test_nodes_that_keep_joining_delay_the_shards_for_only_half_a_minute():
    placement, nodes = started({"0": 1})
    counts = [len(places(placement, nodes, {str(n): 1 for n in range(2 + now // 5)}, now)) for now in range(0, 35, 5)]
    assert counts == [1, 1, 1, 1, 1, 1, 8]


def test_a_cluster_that_grows_a_little_keeps_its_shards():
    cpus = dict.fromkeys("abcde", 8)
    placement, nodes = started(cpus)
    assert [places(placement, nodes, cpus | {"f": 8}, now) for now in (0, 100)] == [nodes, nodes]


def test_a_fixed_number_of_shards_is_balanced_by_moving_as_few_as_possible():
    placement, nodes = started({"a": 1, "b": 1}, fixed=4)
    assert [places(placement, nodes, THREE, now) for now in (0, 10)] == ["abab", "cbab"]


def test_a_shard_leaves_a_node_that_is_gone_at_once_and_the_others_stay():
    placement, nodes = started(THREE)
    assert [places(placement, nodes, {"a": 8, "c": 8}, 0), places(placement, "aac", {"a": 8, "c": 8}, 99)] == [
        "aac"
    ] * 2
    assert [places(placement, "aac", {"a": 8}, 100), places(placement, "aaa", {"a": 8}, 110)] == ["aaa", "a"]


def test_a_dead_shard_avoids_its_node_until_that_has_proved_to_be_alive():
    placement, nodes = started(THREE)
    assert places(placement, nodes, THREE, 0, dead={1}, avoided={"b"}) == "aac"
    assert [places(placement, "aac", THREE, 50, avoided={"b"}), places(placement, "aac", THREE, 120)] == ["aac", "bac"]
    assert places(started({"a": 1})[0], "a", {"a": 1}, 0, dead={0}, avoided={"a"}) == "a"


def test_when_every_worker_is_lost_one_shard_waits_on_the_head():
    placement, nodes = started(THREE, fixed=6)
    assert places(placement, nodes, {"h": 0}, 0) == "h"
    assert places(placement, "h", {"d": 8}, 1) == "dddddd"
