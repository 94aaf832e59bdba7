from datetime import UTC, datetime

import pytest

from raycrawl.web.similarity.edits import Version, size_of_edit
from tests.support.paper_crawl import prose

THEN = datetime(2026, 3, 31, 9, 58, tzinfo=UTC).timestamp()
NOW = THEN + 86400 + 5 * 60


def size(before, after, links=((), ())):
    old, new = (f"{prose(1, 100)} {text} {prose(2, 100)}" for text in (before, after))
    return size_of_edit(Version(THEN, "a", 0, "T", old, links[0]), Version(NOW, "b", 0, "T", new, links[1]))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("the same text in other markup", "the same text in other markup"),
        ("2026-03-31T09:58:00Z", "2026-04-01T10:03:00Z"),
        ("Tue, 31 Mar 2026 09:58:00 GMT", "Wed, 01 Apr 2026 10:03:00 GMT"),
        ("Tuesday, March 31st, 2026", "Wednesday, April 1st, 2026"),
        ("31.03.2026", "01.04.2026"),
        ("It is 11:58 am here", "It is 12:03 pm here"),
        ("Last updated on Jan 3, 2020.", "Last updated on Feb 14, 2021."),
        ("Page generated in 0.0123 seconds with 9 queries", "Page generated in 0.2 seconds with 11 queries"),
        ("Rendered in 12ms", "Rendered in 7ms"),
        ("Posted 59 minutes ago", "Posted an hour ago"),
        ("Posted just now", "Posted yesterday"),
        ("You are visitor number 000999.", "You are visitor number 001,000."),
        ("1 view", "1.2K views"),
        ("Hits: 17 | 3 users online", "Hits: 18 | 12 users online"),
        ("This page has been viewed 5 times", "This page has been viewed 6 times"),
        ("This page has been accessed 1,234 times.", "This page has been accessed 1,240 times."),
        ("3 hours, 5 minutes ago", "1 day and 2 hours ago"),
        ("less than a minute ago", "2 hours ago"),
        ("Generated on Friday, 25 December 2026 at 21:16", "Generated on Saturday, 26 December 2026 at 3:00"),
        ("You are the 1001st visitor", "You are the 1002nd visitor"),
        ("There are 2 users online", "There is 1 user online"),
        ("Users online: 12", "Users online: 3"),
        ("Besucher: 5", "Besucher: 6"),
        ("Request ID: 9f8e7d6c-aaaa-1234", "Request ID: Zk3_xq91Lm"),
        ("1774951080.25", "1775037780.5"),
        ("© 2025 Us", "© 2026 Us"),
    ],
)
def test_a_clock_or_a_counter_is_no_edit(before, after):
    assert size(before, after) == "none"
    assert size(f"{before} and this", f"{after} and that") == "minor"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Price: $19.99", "Price: $24.99"),
        ("Now 19.99", "Now 14.99"),
        ("Buy online: 49.99", "Buy online: 79.99"),
        ("The concert is now on March 3", "The concert is now on April 9"),
        ("Sleeps 4 guests", "Sleeps 8 guests"),
        ("Price per share: 12", "Price per share: 41"),
        ("Limit: 100 requests per hour", "Limit: 1000 requests per hour"),
        ("Please download 3.11.2", "Please download 3.12.0"),
        ("Rated 1 star", "Rated 4 stars"),
        ("Call 1800123456", "Call 1800999999"),
        ("Visitors: 20", "Visitors: 10"),
        ("In stock: 5", "In stock: 3"),
        ("version 1.2.3", "version 1.2.4"),
        ("Open 9:00 to 17:00", "Open 10:00 to 17:00"),
        ("The deadline is 31 March 2026", "The deadline is 15 May 2026"),
        ("Delivery in 3 days", "Delivery in 5 days"),
        ("Closed on Tuesday", "Closed on Wednesday"),
        ("it is safe", "it is not safe"),
        ("dog bites man", "man bites dog"),
        ("12 views. Price 10", "13 views. Price 11"),
        ("今日は晴れです", "今日は雨です"),
    ],
)
def test_a_small_edit_is_minor(before, after):
    assert size(before, after) == "minor"


def test_a_fifth_of_the_words_is_major():
    assert (size("", prose(3, 40)), size("", prose(3, 60)), size(prose(3, 60), "")) == ("minor", "major", "major")


def test_a_link_that_leads_elsewhere_is_an_edit_but_not_one_that_only_busts_a_cache():
    assert size("", "", (["http://a.test/v1"], ["http://a.test/v2"])) == "minor"
    assert size("", "", (["http://a.test/x?id=1"], ["http://a.test/x?id=2"])) == "minor"
    assert size("", "", (["http://a.test/x?t=1"], ["http://a.test/x?t=2"])) == "none"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<img src='/image?id={}'>", "minor"),
        ('<script type="application/ld+json">{{"price": {}}}</script>', "minor"),
        ("<meta itemprop=price content={}>", "minor"),
        ('<script>var event = {{"start": "2027-05-0{}T18:00:00"}}</script>', "minor"),
        ("<a href=/download?file=app-{}.2.3.zip>Download</a>", "minor"),
        ("<meta name=csrf-token content=a8f7e6d{}>", "none"),
        ('<script nonce=n{0}>var page = {{"token": "a8f7e6d{0}", "at": "12:00:0{0}"}}</script>', "none"),
        ("<link rel=stylesheet href=/{0}.css><script src=/{0}.js></script><b class=c{0}></b>", "none"),
    ],
)
def test_an_edit_outside_the_text(markup, expected):
    old, new = (
        Version(at, str(n), 0, "T", "", [], body=f"<p>Tea{markup.format(n)}".encode(), content_type="text/html")
        for n, at in ((1, THEN), (2, NOW))
    )
    assert size_of_edit(old, new) == expected


def test_a_file_is_judged_by_its_size():
    old = Version(THEN, "a", 1000, None, None, [])
    sizes = [
        size_of_edit(old, old._replace(digest=digest, size=n)) for digest, n in (("a", 1000), ("b", 1000), ("b", 2000))
    ]
    assert sizes == ["none", "minor", "major"]
