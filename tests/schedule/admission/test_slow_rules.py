"""A user's patterns and URL filter cannot stop a shard."""

import re

import pytest

from raycrawl.config import time_limit as timeouts
from raycrawl.config import url_patterns
from raycrawl.config.url_patterns import UrlPatterns
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import in_batches
from tests.support.jobs import job
from tests.support.paper_crawl import PaperCrawl, html

LONG = "/blog/howtoconfigureyourdatabaseserverforreplication2026"


def site(path):
    return html("Home", LONG, "/a-b.pdf", "/other") if path == "/" else html(path)


def hangs_on_the_blog(url):
    while "/blog/" in url:
        try:
            pow(3, 1000)
        except Exception:
            continue
    return True


def test_a_pattern_that_backtracks_gives_its_true_answer():
    assert set(PaperCrawl(site, scope__exclude=r"/(\w+-?)+\.pdf$").pages) == {"/", LONG, "/other"}


def test_one_that_re2_cannot_run_costs_one_url_and_is_named(monkeypatch):
    monkeypatch.setattr(url_patterns, "_SECONDS", 0.2)
    crawl = PaperCrawl(site, scope__exclude=r"/(?!x)(\w+-?)+\.pdf$")
    assert set(crawl.pages) == {"/", "/other"}
    assert crawl.skipped("slow_pattern") == {LONG: r"scope.exclude: the pattern /(?!x)(\w+-?)+\.pdf$ took too long"}


def test_a_filter_that_hangs_costs_one_url():
    name = f"{__name__}:hangs_on_the_blog"
    crawl = PaperCrawl(site, plugins__url_filter=name, plugins__timeout=0.2)
    assert set(crawl.pages) == {"/", "/a-b.pdf", "/other"}
    assert crawl.skipped("plugin_error") == {LONG: f"plugins.url_filter: {name} took too long"}


def test_a_batch_has_a_limit_too(monkeypatch):
    monkeypatch.setattr(timeouts, "BATCH_SECONDS", 0.01)
    limit = timeouts.TimeLimit(0.05)
    with pytest.raises(timeouts.Overrun, match="too long"):
        limit.call(hangs_on_the_blog, LONG)
    with pytest.raises(timeouts.Overrun, match="one batch"):
        limit.call(hangs_on_the_blog, "/")
    limit.begin_batch()
    assert limit.call(hangs_on_the_blog, "/")


@pytest.mark.filterwarnings("ignore:Possible nested set")
@pytest.mark.parametrize(
    "pattern",
    [r"/a{,2}b", r"[[:digit:]]", r"(?<!/en)/ab", r"(a)\1", r"b\Z", r"(?i)/AAB$", r"(?x) a a b", r"a++b", r"\bab\b", ""],
)
def test_a_pattern_means_what_it_means_in_python(pattern):
    urls = [f"http://h.test{path}" for path in ("/aab", "/aaab/1", "/en/ab", "/ab", "/d]")]
    found = [UrlPatterns("key", [pattern]).first_match(url) is not None for url in urls]
    assert found == [bool(re.search(pattern, url)) for url in urls]


def test_traps_allow_does_not_backtrack_either():
    traps = job(traps__allow=r"/(\w+-?)+\.pdf$").traps
    assert [traps.allows(f"http://a.test{path}") for path in (LONG, "/a-b.pdf")] == [False, True]


def test_a_resume_gives_a_filter_small_batches():
    requests = [Request(f"http://a.test/{n}") for n in range(450)]
    assert list(map(len, in_batches(requests, job(plugins__url_filter="os:getenv")))) == [200, 200, 50]
    assert list(in_batches(requests, job())) == [requests]
