"""A crawl with the default settings loses no page of a finite site, whatever form the site's content takes."""

import os

import pytest

from tests.support.finite_sites import SITES, generated_site, with_noise
from tests.support.paper_crawl import PaperCrawl

# The default keeps the tests quick. A larger number searches further, and begins with the same sites.
GENERATED_SITES = int(os.environ.get("GENERATED_SITES", "20"))


def assert_nothing_is_lost(site, description):
    lost = sorted(site.pages - set(PaperCrawl(site).pages))
    if lost:
        pytest.fail(f"lost {len(lost)} of {len(site.pages)} pages, such as {lost[0]} ({description})", pytrace=False)


@pytest.mark.parametrize("name", SITES)
def test_every_page_is_fetched(name):
    assert_nothing_is_lost(SITES[name](), name)


@pytest.mark.cluster
@pytest.mark.parametrize("name", SITES)
def test_every_page_is_fetched_despite_noise(name):
    assert_nothing_is_lost(with_noise(SITES[name]()), name)


@pytest.mark.parametrize("seed", range(GENERATED_SITES))
def test_every_page_of_a_generated_site_is_fetched(seed):
    assert_nothing_is_lost(*generated_site(seed))
