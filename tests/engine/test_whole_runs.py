"""The shards, the run loop and the visits together, driven in virtual time."""

import pytest

from tests.support.paper_crawl import PaperCrawl, html, prose

SEEDS = [f"http://h{n}.test/0" for n in range(6)]


def chains(url):
    """Each host has a chain of 20 pages."""
    root, _, name = url.rpartition("/")
    if not name.isdigit():
        return None
    return html(prose(url), f"{root}/{min(int(name) + 1, 19)}")


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize(("limit", "pages", "ending"), [(None, 120, "finished"), (50, 50, "max_pages")])
def test_a_run_ends_with_exactly_the_pages_that_it_should_have(shards, limit, pages, ending):
    crawl = PaperCrawl(chains, SEEDS, shards=shards, limits__max_pages=limit)
    assert (len(crawl.pages), len(set(crawl.pages)), crawl.ending) == (pages, pages, ending)


def test_no_request_starts_after_max_time():
    crawl = PaperCrawl(chains, SEEDS, politeness__delay=1, limits__max_time=10)
    assert crawl.ending == "max_time"
    assert 9 < max(fetch.started for fetch in crawl.fetches) <= 10


def test_a_cookie_from_one_lease_is_sent_in_the_next():
    def site(path, cookie):
        if path == "/":
            return 302, {"location": "/inside", "set-cookie": "session=abc"}, ""
        return html("Welcome") if (path, cookie) == ("/inside", "session=abc") else None

    assert PaperCrawl(site).pages == ["/inside"]


@pytest.mark.parametrize("shards", [1, 3])
def test_the_links_of_the_last_page_are_checked_before_a_run_ends_at_max_pages(shards):
    away = [f"http://away{n % 4}.test/{n}" for n in range(12)]
    site = {"/": html("Home", "/last"), "/last": html("The last page", "/never", *away)}
    crawl = PaperCrawl(site.get, shards=shards, check_links=True, limits__max_pages=2, politeness__delay=1)
    checked = [fetch.request.url for fetch in crawl.fetches if fetch.request.kind == "link_check"]
    assert (crawl.ending, crawl.pages, sorted(checked)) == ("max_pages", ["/", "/last"], sorted(away))
