"""What probes and sitemaps add to a forecast, and when a crawl's total may be named."""

import pytest

from raycrawl.analysis.coverage.coverage import Coverage
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.links import SitemapEntry
from raycrawl.records.outcomes import Outcome
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.snapshot import MEMORY, Snapshot
from tests.support import webs
from tests.support.replay import Replay


def coverage(replay, out, pages=None):
    return Coverage(Snapshot(Folder(replay.write(out, pages)), MEMORY)).describe([2.0], [])


def site(size, links):
    """`links` gives the pages that each page links to, for those that have any."""
    return webs.graph([f"http://a.test/{n}" for n in range(size)], [links.get(n, []) for n in range(size)])


def test_probes_see_that_the_waiting_pages_differ_from_those_fetched(tmp_path):
    """Breadth first, 400 pages with no links come before 1,000 that have two new links each."""
    web = site(3401, {0: range(1, 1401)} | {401 + n: (1401 + 2 * n, 1402 + 2 * n) for n in range(1000)})
    probed, plain = (
        coverage(Replay(*web, order="bfs", limits__max_pages=400, frontier_probes=probes), tmp_path / str(probes))
        for probes in (True, False)
    )
    assert (probed["probes"], plain["probes"]) == (12, 0)
    assert plain["urls"]["forecasts"][0]["estimate"] == 1401
    (guess,) = probed["urls"]["forecasts"]
    assert guess["low"] < 2200 < guess["high"]
    assert guess["estimate"] == pytest.approx(2200, rel=0.15)


def test_no_total_is_named_while_an_untried_part_of_the_frontier_may_lead_anywhere(out):
    """Ten lists have 60 pages each. Only the very last of those leads on, to 3,000 more."""
    lists = {n: range(60 * n - 49, 60 * n + 11) for n in range(1, 11)}
    web = site(3611, {0: range(1, 11), 610: range(611, 3611)} | lists)
    said = coverage(Replay(*web, order="bfs", limits__max_pages=200), out)
    assert (said["urls"]["seen"], said["outlook"], said["urls"]["total"], said["end"]) == (611, "slowing", None, None)


def test_a_sitemap_of_a_random_part_gives_the_total_of_a_shop(out):
    web, seeds = webs.partly_listed(webs.shop, 1, 0.6, size=3000)
    said = coverage(Replay(web, seeds, sitemaps=True, limits__max_pages=400), out)
    size, total = len(webs.shop(1, size=3000)[0].graph.urls), said["urls"]["total"]
    assert said["urls"]["seen"] < 0.8 * size
    assert total["low"] < size < total["high"]
    assert total["high"] < 1.3 * size
    assert said["urls"]["seen"] + said["by_host"][0]["unseen"] == total["estimate"]


def test_a_sitemap_of_the_top_pages_is_no_fair_sample(out):
    web, seeds = site(3000, {n: range(3 * n + 1, min(3 * n + 4, 3000)) for n in range(1000)})
    top = webs.WithSitemap(web, web.graph.urls[:700])
    said = coverage(Replay(top, seeds, order="bfs", sitemaps=True, limits__max_pages=400), out)
    assert (said["outlook"], said["urls"]["total"]) == ("no_end_in_sight", None)


class _Indexed(webs.WithSitemap):
    """Its /sitemap.xml is an index of twenty sitemaps, each of which lists 400 pages."""

    def fetch(self, request, reader):
        if request.kind != "sitemap":
            return super().fetch(request, reader)
        name = request.url.rpartition("/")[2]
        entries = [SitemapEntry(f"http://a.test/{n}.xml", is_sitemap=True) for n in range(20)]
        if name != "sitemap.xml":
            entries = [SitemapEntry(url) for url in self.urls[int(name.removesuffix(".xml")) :: 20]]
        return Fetch(request, Result(Outcome.OK, 200, 0.1, listed=len(entries)), 0.0, entries=entries)


def test_no_total_is_named_while_sitemaps_wait(out, monkeypatch):
    monkeypatch.setattr("raycrawl.schedule.leases.request_picker._ENOUGH_WAITING", 100)
    web, seeds = site(8000, {})
    said = coverage(Replay(_Indexed(web, web.graph.urls), seeds, sitemaps=True, limits__max_pages=200), out)
    assert said["urls"]["seen"] < 1000
    assert (said["outlook"], said["end"]) == ("no_end_in_sight", None)


@pytest.mark.parametrize("pages", [100, 500])
def test_the_end_keeps_to_the_limit_on_depth(pages, out):
    """In this tree each page links to three more. So 1,093 pages lie within depth 6, and they link to 2,187 others."""
    tree = site(9841, {n: range(3 * n + 1, 3 * n + 4) for n in range(3280)})
    said = coverage(Replay(*tree, limits__max_depth=6, limits__max_pages=pages), out)
    assert said["end"]["pages"] == pytest.approx(1093, rel=0.02)
    assert said["end"]["low"] <= 1093 <= said["end"]["high"]
    assert said["urls"]["total"]["estimate"] == pytest.approx(3280, rel=0.03)


def test_a_limit_on_depth_gives_no_total_while_a_quiet_site_has_depths_to_go(out):
    """Of 600 pages at depth 1, every third has a new link. The last of those new pages leads to 3,000 more."""
    web = site(3801, {0: range(1, 601), 800: range(801, 3801)} | {3 * n: [600 + n] for n in range(1, 201)})
    said = coverage(Replay(*web, limits__max_depth=3, limits__max_pages=400), out)
    assert (said["waiting"], said["end"]) == (334, None)
