from functools import partial

import pytest

from raycrawl.web.http import cookies as jar
from raycrawl.web.http.headers import fields_of

URL = "http://www.a.test/x/p?q=/r"
PAST, FUTURE = "Thu, 01-Jan-1970 00:00:01 GMT", "Fri, 31 Dec 9999 23:59:59 GMT"
NOW = 1_800_000_000
cookie_header, updated = partial(jar.cookie_header, now=NOW), partial(jar.updated, now=NOW)


@pytest.mark.parametrize(
    ("set_cookie", "sent"),
    [
        ("s=1; Domain=", "s=1"),
        ("s=1; Domain; Path; Expires; Max-Age", "s=1"),
        ("s=1; Domain=.A.test; Domain=", "s=1"),
        ("s=1; Max-Age=soon", "s=1"),
        ("s=1; Max-Age=1.5; Expires=never", "s=1"),
        (f"s=1; Max-Age={'9' * 4000}", "s=1"),
        (f"s=1; Max-Age=60; Expires={PAST}", "s=1"),
        (f"s=1; Expires={FUTURE}; Path=nowhere", "s=1"),
        (' s = "a b,\tc=" ; Version=1; Port=1', 's="a b,\tc="'),
        ("s=1\ns=2\nt=", "s=2; t="),
        ("s=1; Path=/\nt=2; Path=/x/p\nu=3; Path=/x/", "t=2; u=3; s=1"),
        ("s=1\ns=; Max-Age=0; Domain=a.test", "s=1"),
        ("s=1\ns=; Max-Age=0; Max-Age=x", None),
        (f"s=1\ns=; Max-Age=x; Expires={PAST}", None),
        ("s=1; Domain=b.test\nt=1; Domain=test\nu=1; Domain=w.a.test", None),
        ("s=1; Secure\nt=1; Path=/x/pp\nu=1; Path=/x/p/", None),
        ("s\n=1\nt=a\rb\nu=\0", None),
    ],
    ids=range(17),
)
def test_what_is_sent_back(set_cookie, sent):
    assert cookie_header(updated((), URL, set_cookie), URL) == sent


def test_a_cookie_stays_in_its_folder_and_on_its_host():
    cookies = updated((), URL, "s=1")
    urls = ["https://www.a.test/x", "http://www.a.test/", "http://www.a.test/xy", "http://sub.www.a.test/x/"]
    assert [cookie_header(cookies, url) for url in urls] == ["s=1", None, None, None]


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_host_without_a_domain_may_name_itself(host):
    url = f"http://{host}:81/"
    assert cookie_header(updated((), url, f"s=1; Domain={host}\nt=1; Domain=0.1"), url) == "s=1"


@pytest.mark.parametrize("value", ["voilà".encode(), "voilà".encode("latin-1"), "чай".encode(), b"\x85\xff\xa0"])
def test_a_value_keeps_its_bytes(value):
    cookies = updated((), URL, fields_of(b"Set-Cookie: s=" + value)["set-cookie"])
    assert cookie_header(cookies, URL).encode("latin-1") == b"s=" + value


def test_the_newest_cookies_are_kept_and_httponly_is_noted():
    cookies = updated((), URL, "\n".join(f"c{n}=1" for n in range(100)) + "\na=1; httponly")
    assert [cookie.name for cookie in cookies] == [*(f"c{n}" for n in range(51, 100)), "a"]
    assert [cookie.name for cookie in cookies if cookie.has_nonstandard_attr("HttpOnly")] == ["a"]


def test_a_cookie_expires():
    cookies = updated((), URL, "s=1; Max-Age=60")
    assert [cookie_header(cookies, URL, now=NOW + seconds) for seconds in (59, 60)] == ["s=1", None]
