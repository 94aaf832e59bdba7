import base64
import json
import pickle
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raycrawl.web.robots import MAX_BYTES, RobotsMatcher, read_rules
from raycrawl.web.robots_patterns import SuffixIndex
from tests.support.jobs import shared_data

ALL = b"User-agent: *\n"
SPELLINGS = ["https://foo.bar?x", "https%3A%2F%2Ffoo.bar%3Fx", "https:%2f/foo%2Ebar?x"]


@pytest.mark.parametrize(
    ("body", "allowed", "forbidden"),
    [
        (b"\xef\xbb\xbf" + ALL + b"Disallow: /private\n", "/", "/private"),
        ((ALL + b"Disallow: /private\n").decode().encode("utf-16"), "/", "/private"),
        (b"# caf\xe9\r" + ALL + b"Disallow: /private # why\r\n", "/", "/private"),
        (ALL + b"Disallow: /*sort=", "/sort/", "/?sort=up"),
        (ALL + b"Disallow: /shop/\nAllow: /shop/*/p=*/$", "/shop/a/p=2/", "/shop/a/p=2/x"),
        (ALL + b"Disallow: /\nAllow: /same\nDisallow: /same", "/same", "/other"),
        (ALL + b"Disallow: /\nAllow: /index.html", "/index.html", "/"),
        (ALL + "Disallow: /ツ".encode(), "/", "/%e3%83%84"),
        (ALL + b"Disallow: /a\nUser-agent: RayCrawl/1.0\nDisallow: /b", "/a", "/b"),
        (ALL + b"Disallow: /a\nUser-agent: ray\nUser-agent: raycrawler\nDisallow: /b", "/b", "/a"),
        (
            b"User-agent: raycrawl\nDisallow: /a\n" + ALL + b"Disallow: /\nUser-agent: raycrawl\nAllow: /a/1",
            "/a/1",
            "/a",
        ),
        (ALL + b"Noise: 1\n\nUser-agent: other\nDisallow: /a", "/", "/a"),
        (ALL + b"#" * 500 * 1024 + b"\nDisallow: /late", "/", "/late"),
        (ALL + b"Disallow: /a\n".ljust(MAX_BYTES - 26, b"#") + b"\nDisallow: /cut-short", "/", "/a"),
        (ALL + b"Disallow: /%93%fa", "/%96%7b", "/%93%FA"),
        (ALL + b"Disallow: /*?", "/what%3F", "/what?"),
        (ALL + b"Disallow: /*?\nAllow: /abc", "/abc?x", "/ab?x"),
        (ALL + b"Disallow: /a%2Fb", "/a/b", "/a%2fb"),
        (ALL + b"Disallow: /file-%2A.html\nDisallow: /a$b", "/file-x.html", "/file-*.html"),
        (ALL + b"Disallow: /\nAllow: /$", "/", "/?"),
        (b"<html><body><pre>User-agent: *<br>Disallow: /a<br></pre>", "/", "/a"),
    ],
    ids=range(21),
)
def test_rules(body, allowed, forbidden):
    matcher = RobotsMatcher(read_rules(body))
    assert matcher.allows("http://a.test" + allowed)
    assert not matcher.allows("http://a.test" + forbidden)


@pytest.mark.parametrize("start", ["/foo/bar?baz=", "/*?baz=", "/*baz=", "/*/bar*=", "/f*r?*"])
@pytest.mark.parametrize("in_rule", SPELLINGS)
def test_a_query_matches_however_it_is_escaped(start, in_rule):
    forbidding = RobotsMatcher(read_rules(ALL + f"Disallow: {start}{in_rule}$".encode()))
    allowing = RobotsMatcher(read_rules(ALL + f"Disallow: /foo\nAllow: {start}{in_rule}".encode()))
    for url in (f"http://a.test/foo/bar?baz={in_url}" for in_url in SPELLINGS):
        assert (forbidding.allows(url), forbidding.allows(url + "x"), allowing.allows(url)) == (False, True, True)


def test_an_escape_after_a_wildcard_is_still_no_separator():
    matcher = RobotsMatcher(read_rules(ALL + b"Disallow: /*%2F\nDisallow: /*%3F"))
    paths = ["/a/b", "/a/b?c", "/a%2fb", "/a%3Fb", "/a?b=%2F", "/a?b=%252F"]
    assert [path for path in paths if matcher.allows("http://a.test" + path)] == ["/a/b", "/a/b?c", "/a?b=%252F"]


@pytest.mark.parametrize(
    ("body", "delay"),
    [
        (ALL + b"Crawl-delay: 2.5", 2.5),
        (ALL + b"Crawl-delay: -1\nCrawl-delay: nan\nCrawl-delay:", 0),
        (ALL + b"Crawl-delay: 9\nDisallow:\nUser-agent: raycrawl\nCrawl-delay: 3", 3),
        (b"User-agent: other\nCrawl-delay: 9\n" + ALL + b"Disallow:", 0),
    ],
)
def test_crawl_delay(body, delay):
    assert read_rules(body).crawl_delay == delay


@given(st.lists(st.sampled_from([ALL, b"Disallow:", b"Allow: /", b"*", b"$", b"%", b"\n"]) | st.binary(max_size=6)))
def test_no_file_forbids_robots_txt_itself_or_raises(parts):
    matcher = RobotsMatcher(read_rules(b"".join(parts)))
    assert matcher.allows("http://a.test/robots.txt")
    assert matcher.allows("http://a.test/%zz?x") in (True, False)


def test_an_html_filler_has_no_rules():
    rules = read_rules(b"<!DOCTYPE html>\n<title>Shop</title>\nDisallow: /\n<p>Sitemap: all our pages")
    assert rules == ((), 0, (), True)


def test_many_wildcards_do_not_backtrack():
    matcher = RobotsMatcher(read_rules(ALL + (b"Disallow: /" + b"*a" * 500 + b"*b$\n") * 100))
    assert matcher.allows("http://a.test/" + "a" * 4000)


def test_many_wildcard_rules_do_not_each_read_a_long_url(monkeypatch):
    rules = "".join(f"Disallow: /*aaaa{number}aa\n" for number in range(20_000))
    matcher, url = RobotsMatcher(read_rules(ALL + rules.encode())), "http://a.test/" + "a" * 4000
    indexed = []
    monkeypatch.setattr("raycrawl.web.robots.SuffixIndex", lambda path: indexed.append(path) or SuffixIndex(path))
    started = time.process_time()
    assert (matcher.allows(url), matcher.allows(url + "7aa"), matcher.allows("http://a.test/a")) == (True, False, True)
    assert (len(indexed), time.process_time() - started < 5) == (2, True)


@given(st.text("ab", max_size=20), st.text("abc", min_size=1, max_size=4), st.integers(0, 22))
def test_the_index_finds_what_a_plain_search_finds(path, piece, position):
    assert SuffixIndex(path.encode()).find(piece.encode(), position) == path.find(piece, position)


@given(st.lists(st.tuples(st.booleans(), st.text("ab/?*$", max_size=5)), max_size=6), st.text("ab/?$", max_size=6))
def test_the_longest_match_decides_and_allow_wins_a_tie(rules, path):
    def matches(pattern):
        expression = ".*".join(map(re.escape, pattern.removesuffix("$").split("*")))
        return re.match(expression + ("$" if pattern.endswith("$") else ""), path)

    lines = "".join(f"{'Allow' if allows else 'Disallow'}: /{pattern}\n" for allows, pattern in rules)
    _, expected = max(((len(pattern), allows) for allows, pattern in rules if matches(pattern)), default=(0, True))
    assert RobotsMatcher(read_rules(ALL + lines.encode())).allows(f"http://a.test/{path}") == expected


def test_a_matcher_survives_pickling():
    matcher = pickle.loads(pickle.dumps(RobotsMatcher(read_rules(ALL + b"Disallow: /a\nAllow: /*b*c$"))))
    assert [matcher.allows(f"http://a.test/{path}") for path in ("a", "abc", "abcd", "b")] == [False, True, False, True]


def test_the_files_of_crawler_commons():
    files = {path.name: path.read_bytes() for path in shared_data("crawler-commons/robots").iterdir()}
    rules = {name: read_rules(body, url="http://a.test/robots.txt") for name, body in files.items()}
    assert all(RobotsMatcher(each).allows("http://a.test/robots.txt") for each in rules.values())
    assert (
        rules["robots-with-utf16be-bom.txt"]
        == rules["robots-with-utf16le-bom.txt"]
        == rules["robots-with-utf8-bom.txt"]
    )
    assert rules["relative-sitemap-robots.txt"].sitemaps == ("http://a.test/sitemap.xml",)
    assert [len(rules[name].sitemaps) for name in ("sitemap-robots-dedup.txt", "wildcards.txt")] == [1, 8]


def test_googles_suite():
    cases = map(json.loads, shared_data("robotstxt-spec-test/cases.jsonl").read_text().splitlines())
    wrong = {
        case["id"]
        for case in cases
        if case["type"] == "STANDARD"
        and RobotsMatcher(read_rules(base64.b64decode(case["robots_b64"]), case["user_agent"].lower())).allows(
            case["url"]
        )
        != case["allowed"]
    }
    # These three predate RFC 9309, which compares paths after percent-encoding them.
    assert wrong == {f"correctness/non-ascii-paths:{case}" for case in ("1:1", "2:1", "3:0")}
