import pytest
from hypothesis import given
from hypothesis import strategies as st

from raycrawl.web.urls import domain_of, host_of, normalise, resolve, resolver_for

BASE = "http://a.test/x/y?q=/1"


@pytest.mark.parametrize(
    ("reference", "url"),
    [
        ("../z#part", "http://a.test/z"),
        (" \n?p=2 ", "http://a.test/x/y?p=2"),
        ("HTTPS://☃.Test:443", "https://xn--n3h.test/"),
        ("//user:secret@b.test/@me", "http://b.test/@me"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("http://[your site here", None),
        ("mailto:a@a.test", None),
        ("javascript:go()", None),
    ],
)
def test_resolve(reference, url):
    assert resolve(BASE, reference) == url


@given(st.lists(st.sampled_from([*"./?:\\ \ta%é@[_-", "..", "http:", "http://", "//"]), max_size=6).map("".join))
def test_the_quick_paths_agree_with_the_standard_and_the_result_is_normal(reference):
    url = resolver_for(BASE)(reference)
    assert url == resolve(BASE, reference)
    assert url is None or normalise(url) == url


@pytest.mark.parametrize(
    ("url", "host", "domain"),
    [
        ("http://www.a.test.:81/", "www.a.test", "a.test"),
        ("http://[::1]:81/", "::1", "::1"),
        ("http://127.0.0.1/", "127.0.0.1", "127.0.0.1"),
        ("http://localhost/", "localhost", "localhost"),
        ("http://x.example.co.uk/", "x.example.co.uk", "example.co.uk"),
    ],
)
def test_host_and_domain(url, host, domain):
    assert (host_of(url), domain_of(host)) == (host, domain)
