import pytest

from raycrawl.web.topics import Topic, keywords_of
from tests.support.paper_crawl import prose


@pytest.mark.parametrize(
    ("keyword", "url", "anchor", "fits"),
    [
        ("replication", "/", "Logical REPLICATION", True),
        ("indexes", "/indexing.html", "", True),
        ("text search", "/textsearch-intro", "", True),
        ("text search", "/FullTextSearch", "", True),
        ("café", "/caf%C3%A9s", "", True),
        ("天文", "/", "趣味の天文学", True),
        ("c++", "/", "Modern C++", True),
        ("art", "/articles/start", "party", False),
        ("art", "/modern_arts", "", True),
        ("(a|b", "/a", "b", False),
    ],
)
def test_a_link_names_the_topic(keyword, url, anchor, fits):
    assert (Topic([keyword]).of_link("http://a.test" + url, anchor, 0.0) > 0) == fits


def test_a_page_is_judged_by_how_much_it_is_about_the_topic():
    topic, filler = Topic(["comet"]), prose(1, 1000)
    in_passing, about = topic.of_page("News", filler + " comet"), topic.of_page("Comets", filler + " comet" * 20)
    assert topic.of_page("News", filler) == 0 < in_passing < 0.1 < 0.8 < about < 1


def test_examples_give_the_words_that_set_them_apart():
    menu = "the shop about contact " * 5
    examples = [("Comets", menu + "comets and a telescope " * 3 + prose(1)), ("Sky", menu + "telescope nebula " * 4)]
    keywords = keywords_of(examples, [menu + prose(2)])
    assert keywords[0] == "telescope"
    assert not {"the", "shop", "and"} & set(keywords)
