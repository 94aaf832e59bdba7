"""Whole crawls in virtual time, of sites whose records lie behind a form."""

from collections import Counter

import pytest

from raycrawl.records.fetches import Result
from raycrawl.records.outcomes import Outcome
from tests.support.paper_crawl import ROOT, PaperCrawl, html
from tests.support.search_site import SearchSite, made_up_texts

TEXTS = made_up_texts(400)


def crawl(site, seeds=(ROOT + "/",), **settings):
    return PaperCrawl(site, seeds, forms__submit=True, **settings)


def records(crawl):
    return {page for page in crawl.pages if "/record/" in page}


def verdicts(crawl):
    return [decision.reason for decision in crawl.decisions if decision.kind == "form"]


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"cap": 30, "pager": "numbers"},
        {"cap": 30, "allows_empty": False},
        {"cap": 30, "allows_empty": False, "has_any": False},
        {"cap": 30, "has_links": False},
        {"cap": 30, "has_box": False},
        {"cap": 30, "pager": "endless"},
        {"allows_empty": False, "needs_topic": True},
        {"allows_empty": False, "ignores_stop_words": True},
        {"cap": 30, "allows_empty": False, "has_suggestions": True},
    ],
    ids=str,
)
def test_records_are_found_with_few_requests_and_the_sorting_menu_is_left_alone(variant):
    site = SearchSite(TEXTS, **variant)
    done = crawl(site)
    assert len(records(done) if site.has_links else site.shown) >= 0.9 * len(TEXTS)
    assert len(site.queries) <= len(TEXTS) / 2
    assert sum(query["view"] != "id" for query in site.queries) == 2
    assert max(Counter(done.paths).values()) <= 3  # Only noise probes repeat a URL.
    assert verdicts(done) == ["no_yield"]
    assert done.skipped("result_page")


def test_no_form_is_submitted_by_default():
    site = SearchSite(TEXTS)
    PaperCrawl(site)
    assert site.queries == []


def test_the_limit_counts_every_result_page_and_names_what_it_cut_off():
    site = SearchSite(TEXTS)
    done = crawl(site, forms__max_requests=20)
    assert (len(site.queries), verdicts(done)) == (20, ["max_requests"])
    assert done.skipped("max_form_requests")


def test_every_given_value_is_tried_even_if_none_has_results():
    site, words = SearchSite(TEXTS), [f"missing{number}" for number in range(70)]
    crawl(site, forms__values={"q": words})
    assert {query["q"] for query in site.queries} == set(words)


def test_a_form_is_filled_in_by_the_shard_of_its_action():
    site = SearchSite(TEXTS[:50], action="http://b.test/search")
    done = crawl(lambda path: site(path.removeprefix("http://b.test")), scope__mode="any", shards=7)
    assert len(records(done)) == 50


@pytest.mark.parametrize(
    ("settings", "robots", "reason"),
    [
        ({"scope__exclude": ["search"]}, "", "excluded"),
        ({"limits__max_depth": 0}, "", "max_depth"),
        ({}, "User-agent: *\nDisallow: /search", "robots"),
    ],
)
def test_a_refused_form_is_left_with_the_reason(settings, robots, reason):
    site = SearchSite(TEXTS)
    done = crawl(lambda path: (200, {}, robots) if path == "/robots.txt" else site(path), **settings)
    assert (site.queries, verdicts(done)) == ([], [reason])


@pytest.mark.parametrize(
    "answer", [(500, {}, ""), None, (302, {"location": "/"}, ""), Result(Outcome.TIMEOUT, error="slow")], ids=str
)
def test_a_search_goes_on_after_a_submission_that_gives_no_page(answer):
    site = SearchSite(TEXTS[:100], cap=20)
    done = crawl(lambda path: answer if "q=&topic=&" in path or "topic=law" in path else site(path))
    assert len(records(done)) >= 85


def test_results_behind_a_redirect_are_read():
    site = SearchSite(TEXTS[:100])

    def redirecting(path):
        is_submission = path.startswith("/search") and "page=" not in path
        return (302, {"location": f"{path}&page=1"}, "") if is_submission else site(path)

    assert len(records(crawl(redirecting))) == 100


def test_a_list_that_the_site_links_to_is_read_without_its_other_orders():
    site = SearchSite(TEXTS[:100])
    link = "/search?q=&topic=&kind=&view=id"
    done = crawl(lambda path: site(path) + html("", link) if path == "/" else site(path))
    assert len(records(done)) == 100
    assert sum(query["view"] != "id" for query in site.queries) <= 2


def test_a_pager_marked_nofollow_is_not_followed():
    site = SearchSite(TEXTS[:50])
    crawl(lambda path: (page := site(path)) and page.replace('">Next', '" rel=nofollow>Next'))
    assert site.queries
    assert not any("page" in query for query in site.queries)


def test_a_post_form_is_submitted_only_if_the_job_names_it():
    def site(path):
        return (
            "<form method=post action=/find><select name=k><option>a<option>b</select></form>"
            if path == "/"
            else "<p>x"
        )

    assert not [path for path in crawl(site).paths if "/find" in path]
    posted = [path.rpartition(";")[2] for path in crawl(site, forms__allow=["/find$"]).paths if "/find#POST" in path]
    assert sorted(posted) == ["k=a", "k=b"]
