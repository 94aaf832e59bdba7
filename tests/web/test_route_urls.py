"""Checks that everything that takes a URL apart is right for a URL with a route."""

import pytest

from raycrawl.config.job import Parameters
from raycrawl.inputs.seeds import parse_seed
from raycrawl.records.fetches import RobotsRules
from raycrawl.web.documents.unsafe_links import unsafe_reason_of
from raycrawl.web.documents.walls import lost_login
from raycrawl.web.http.cookies import cookie_header, updated
from raycrawl.web.link_limit import LinkLimit
from raycrawl.web.parameters import LinkCleaner, parameters_of
from raycrawl.web.patterns import looks_generated, pattern_of
from raycrawl.web.robots import RobotsMatcher
from raycrawl.web.similarity.features import features_of
from raycrawl.web.topics import Topic
from raycrawl.web.urls import path_and_query, path_of, resolve, resolve_route, without_route

A = "http://a.test"


@pytest.mark.parametrize(
    ("reference", "rest"),
    [
        ("#/a", "/d/p?q#/a"),
        ("#!a", "/d/p?q#!a"),
        ("#!/a b", "/d/p?q#!/a%20b"),
        ("#/a#part", "/d/p?q#/a"),
        ("#/a:~:text=b", "/d/p?q#/a"),
        ("#/?page=2", "/d/p?q#/?page=2"),
        ("//me:pw@a.test#/a@b", "/#/a@b"),
        ("x", "/d/x"),
        *((empty, "/d/p?q") for empty in ("", "#", "#/", "#!", "#!/", "#/?", "#/#part", "#part", "#part#/a")),
    ],
)
def test_resolve_route(reference, rest):
    assert resolve_route(f"{A}/d/p?q#/old/route", reference) == A + rest


def test_what_is_no_web_url():
    assert [resolve_route(A + "/", reference) for reference in ("mailto:a#/b", "http://[#/b")] == [None, None]


@pytest.mark.parametrize("base", [f"{A}/d/p#/x/y?z=/", f"{A}/{'d' * 200}/p#/x/y?z"])
@pytest.mark.parametrize("reference", ["f.html", "../g/h", "./i", "/j", "?k", "", "#l", "//b.test"])
def test_a_base_s_route_has_no_effect(base, reference):
    assert LinkLimit(0).resolver(base)(reference) == resolve(without_route(base), reference)


@pytest.mark.parametrize(
    ("text", "url"),
    [("a.test/#/b", "https://a.test/#/b"), (f"{A}#!b", f"{A}/#!b"), (f"{A}/#b", f"{A}/"), (f"{A}/#/", f"{A}/")],
)
def test_a_seed_keeps_its_route(text, url):
    assert parse_seed(text).url == url


def test_the_server_s_view_has_no_route():
    url = f"{A}/app/x#/private/y?z"
    assert path_and_query(url) == path_of(url) == "/app/x"
    assert RobotsMatcher(RobotsRules(("Disallow: /*private", "Disallow: /*?"))).allows(url)
    assert not RobotsMatcher(RobotsRules(("Disallow: /app/x$",))).allows(url)
    assert cookie_header(updated((), url, "a=1", 0), f"{A}/app/other", 0) == "a=1"
    assert cookie_header(updated((), url, "a=1; Path=/app/x", 0), url, 0) == "a=1"


@pytest.mark.parametrize(
    ("rest", "pattern"),
    [
        ("/#/item/1", "/item/#"),
        ("/#!/item/2", "/item/#"),
        ("/#/about", "/*"),
        ("/app#!list?page=2", "/app/*?page="),
        ("/?lang=de#/item/1", "/item/#?lang="),
    ],
)
def test_a_route_counts_as_path(rest, pattern):
    assert pattern_of(A + rest) == pattern


def test_signs_in_a_route():
    assert looks_generated(f"{A}/#/day/2026/03")
    assert not looks_generated(f"{A}/#/about")
    assert unsafe_reason_of(f"{A}/#/logout") == unsafe_reason_of(f"{A}/?a=1#!logout") == 'its path says "logout"'
    assert unsafe_reason_of(f"{A}/#/news") is None
    assert lost_login(f"{A}/#/inbox", 200, f"{A}/#/login")
    assert Topic(["harbour"]).of_link(f"{A}/#/harbours", "", 0) > 0


@pytest.mark.parametrize(
    ("given", "clean"),
    [
        ("/?utm_source=a#/b?c=1", "/#/b?c=1"),
        ("/?c=1#/b?utm_source=a", "/?c=1#/b"),
        ("/p;jsessionid=1#/b/c", "/p#/b/c"),
        ("/#/?gclid=1", "/"),
    ],
)
def test_cleaning_keeps_the_route(given, clean):
    assert LinkCleaner(Parameters()).url(A + given) == A + clean


def test_parameters_of_both_queries():
    assert parameters_of(f"{A}/?a=1#/b?c=2") == [("a", "1"), ("c", "2")]


def test_a_page_echoes_its_route():
    first, second = (features_of(f"{A}/#/tag/{word}", f"<p>Nothing for {word}</p>") for word in ("red", "blue"))
    assert [bare for _, _, bare in first.echoing] == [bare for _, _, bare in second.echoing] != []
