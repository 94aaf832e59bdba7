import pytest

from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import Admission
from raycrawl.schedule.admission.scope import Scope
from raycrawl.schedule.queues.refused_urls import RefusedUrls
from raycrawl.store.local.seen import SeenSet
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.store.tables.decision_columns import columns_of
from tests.support.jobs import job


def refusal(seed, url, **settings):
    scope = Scope(job(**settings))
    scope.add_seed(Request(seed))
    refused = scope.refusal(Request(url, depth=1))
    return refused and refused[0]


@pytest.mark.parametrize(
    ("mode", "seed", "url", "inside"),
    [
        ("host", "http://a.test/x", "https://www.a.test/", True),
        ("host", "http://www.a.test/", "http://a.test/", True),
        ("host", "http://a.test/", "http://blog.a.test/", False),
        ("host", "http://a.test/", "http://aa.test/", False),
        ("domain", "http://x.a.test/", "http://y.z.a.test/", True),
        ("domain", "http://a.test/", "http://a.test.b.test/", False),
        ("domain", "http://127.0.0.1/", "http://127.1.0.1/", False),
        ("prefix", "http://a.test/docs/", "https://a.test/docs/a/b", True),
        ("prefix", "http://a.test/docs/index.html", "http://a.test/docs/b", True),
        ("prefix", "http://a.test/docs", "http://a.test/docs?page=2", True),
        ("prefix", "http://a.test/docs", "http://a.test/docs-old/", False),
        ("prefix", "http://a.test/docs/3.11", "http://a.test/docs/3.12/", False),
        ("prefix", "http://a.test/docs/", "http://a.test/?to=/docs/", False),
        ("any", "http://a.test/", "http://b.test/", True),
    ],
)
def test_modes(mode, seed, url, inside):
    assert refusal(seed, url, scope__mode=mode) == (None if inside else "out_of_scope")


def test_suffixes_match_whole_labels():
    settings = {"scope__mode": "any", "scope__suffixes": [".CL.test", "☃.test"]}
    hosts = ["a.cl.test", "cl.test", "a.xn--n3h.test", "acl.test"]
    assert [refusal("http://a.test/", f"http://{h}/", **settings) for h in hosts] == [None] * 3 + ["out_of_scope"]


def test_exclude_beats_include_and_a_seed_needs_no_include():
    settings = {"scope__include": "/blog/", "scope__exclude": r"\?print"}
    paths = ["blog/1", "blog/1?print", "shop", "blog/" + "x" * 5000]
    found = [refusal("http://a.test/", f"http://a.test/{path}", **settings) for path in paths]
    assert found == [None, "excluded", "not_included", "url_too_long"]
    assert Admission(job(**settings), SeenSet(), RefusedUrls(SqliteSpillStore())).admit([Request("http://a.test/")]).new


def test_only_an_address_that_the_user_gave_is_trusted():
    scope = Scope(job())
    for seed in (Request("http://127.0.0.1:1/"), Request("http://127.0.0.1:2/", hops=1), Request("http://a.test/")):
        scope.add_seed(seed)
    assert [scope.trusts(o) for o in ("http://127.0.0.1:1", "http://127.0.0.1:2", "http://a.test")] == [1, 0, 0]


def test_a_refusal_is_recorded_once_and_does_not_bar_a_better_link():
    admission = Admission(job(scope__mode="any", limits__max_depth=2), SeenSet(), RefusedUrls(SqliteSpillStore()))

    def offer(**sighting):
        admitted = admission.admit([Request("http://a.test/", **sighting)])
        return len(admitted.new), [columns_of(decision).kind for decision in admitted.decisions]

    assert offer(depth=3) == (0, ["skip"])
    assert offer(depth=1, nofollow=True) == (0, [])
    assert offer(depth=2) == (1, ["queue"])
    assert offer(depth=2) == offer(depth=3) == (0, [])
