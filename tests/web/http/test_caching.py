import pytest

from raycrawl.records.kinds import Kind
from raycrawl.records.rendering import AssetAnswer, AssetContext, Response
from raycrawl.records.requests import Request
from raycrawl.web.http.caching import AssetCache, cache_key, lifetime_of

NOON, ONE = "Wed, 30 Dec 2026 12:00:00 GMT", "Wed, 30 Dec 2026 13:00:00 GMT"


def request(type="data", method="GET", body=None, has_credentials=True, **headers):
    asset = AssetContext(type, tuple(headers.items()), has_credentials)
    return Request("http://a.test/x", kind=Kind.ASSET, method=method, body=body, asset=asset)


@pytest.mark.parametrize(
    ("asked", "status", "headers", "seconds"),
    [
        (request("script"), 200, {"cache-control": "no-store"}, 86400),
        (request("stylesheet"), 404, {}, 86400),
        (request(), 200, {}, 0),
        (request(), 200, {"cache-control": "public, Max-Age=60"}, 60),
        (request(), 200, {"cache-control": "max-age=60", "age": "45"}, 15),
        (request(), 200, {"cache-control": "max-age=60", "age": "9" * 5000}, 60),
        (request(), 200, {"cache-control": "max-age=0", "last-modified": NOON}, 0),
        (request(), 200, {"cache-control": "s-maxage=60"}, 0),
        (request(), 200, {"cache-control": "max-age=60\nno-cache"}, 0),
        (request(), 200, {"cache-control": "max-age=60", "vary": "Accept, Cookie"}, 0),
        (request(), 200, {"cache-control": "max-age=60", "vary": "Accept-Encoding"}, 60),
        (request(), 200, {"expires": ONE, "date": NOON}, 3600),
        (request(), 200, {"expires": "0", "date": NOON, "last-modified": NOON}, 0),
        (request(), 200, {"last-modified": NOON}, 3600),
        (request(), 302, {"last-modified": NOON}, 0),
        (request(method="POST"), 200, {"cache-control": "max-age=60"}, 0),
    ],
)
def test_lifetimes(asked, status, headers, seconds):
    assert lifetime_of(asked, Response(status, headers, b"")) == seconds


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (request(referer="http://a.test/1"), request(referer="http://a.test/2"), True),
        (request("script", origin="http://a.test"), request("script", accept="*/*"), True),
        (request("script", origin="http://b.test"), request("script", origin="http://c.test"), False),
        (request(authorization="Bearer 1"), request(authorization="Bearer 2"), False),
        (request(method="POST", body=b"1"), request(method="POST", body=b"2"), False),
        (request("script"), request("script", has_credentials=False), False),
        (request("script"), request("data"), False),
    ],
)
def test_keys(one, other, is_same):
    assert (cache_key(one) == cache_key(other)) == is_same


def test_the_cache_keeps_to_lifetimes_and_to_its_size_and_sets_no_cookie_twice():
    cache, answer = AssetCache(25_000), AssetAnswer(Response(200, {"set-cookie": "a=1"}, b"x" * 10_000), lifetime=60)
    cache.put("first", answer, 0)
    cache.put("second", answer, 0)
    assert cache.get("first", 10) == AssetAnswer(Response(200, {}, b"x" * 10_000), lifetime=50)
    cache.put("third", answer, 20)
    assert [key for key in ("first", "second", "third") if cache.get(key, 30)] == ["first", "third"]
    assert [key for key in ("first", "second", "third") if cache.get(key, 60)] == ["third"]
