"""The synthetic web is repeatable and connected, and a few of its pages draw many of the links."""

from collections import Counter
from urllib.parse import urlsplit

from raycrawl.sim.web import SyntheticWeb


def links(web, url):
    parts = urlsplit(url)
    return web.page(parts.hostname, parts.path).links


def test_the_seed_and_the_url_decide_a_page():
    assert SyntheticWeb(1).page("site3.test", "/p/2") == SyntheticWeb(1).page("site3.test", "/p/2")
    assert SyntheticWeb(1).page("site3.test", "/p/2") != SyntheticWeb(2).page("site3.test", "/p/2")
    assert SyntheticWeb(domains=3).page("site3.test", "/") is SyntheticWeb().page("site0.test", "/p/02") is None


def test_every_page_is_linked_and_a_few_draw_many_of_the_links():
    web = SyntheticWeb(domains=300)
    inlinks = Counter(link for url in web.urls() for link in links(web, url) if "private" not in link)
    assert set(inlinks) == set(web.urls())
    counts = sorted(inlinks.values(), reverse=True)
    assert counts[0] > 20 * counts[len(counts) // 2]
