import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raycrawl.config.job import Parameters
from raycrawl.web.parameters import LinkCleaner
from raycrawl.web.patterns import pattern_of
from raycrawl.web.urls import ascii_name, domain_of, host_of, normalise, resolve, resolver_for
from tests.support.jobs import shared_data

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
        ("https://my_blog.a.test:/p", "https://my_blog.a.test/p"),
        ("https://ab--cd.a.test\\a b", "https://ab--cd.a.test/a%20b"),
        ("mailto:a@a.test", None),
        ("javascript:go()", None),
    ],
)
def test_resolve(reference, url):
    assert resolve(BASE, reference) == url


@given(
    st.lists(st.sampled_from([*"./?:\\ \ta%é@[_-", "..", "../", "b/", "http:", "http://", "//"]), max_size=6).map(
        "".join
    )
)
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


def test_the_web_platform_tests():
    cases = [case for case in json.loads(shared_data("wpt-url/urltestdata.json").read_text()) if isinstance(case, dict)]
    assert len(cases) == 888
    for case in cases:
        # We keep only HTTP(S) URLs, and of those neither the fragment nor the credentials.
        is_crawlable = case.get("protocol") in ("http:", "https:")
        expected = re.sub(r"^(\w+://)[^/@]*@", r"\1", case["href"].partition("#")[0]) if is_crawlable else None
        found = normalise(case["input"]) if case["base"] is None else resolve(case["base"], case["input"])
        assert found == expected, case
        if base := normalise(case["base"] or ""):
            assert resolver_for(base)(case["input"]) == resolve(base, case["input"]), case


def test_the_public_suffix_tests():
    lines = shared_data("publicsuffix/tests.txt").read_text().splitlines()
    cases = [line.split() for line in lines if line and not line.startswith("//")]
    assert len(cases) == 78
    wrong = set()
    for name, domain in cases:
        host = host_of(normalise(f"http://{name}/"))
        # A host with no registrable domain stands for itself, since every host needs a shard.
        if domain_of(host) != (host if domain == "null" else ascii_name(domain)):
            wrong.add(name)
    assert not wrong


@given(st.sampled_from(["", "http://", "https://a.test/", "//"]), st.text(max_size=30))
def test_any_text_gives_a_normal_url_or_none(start, rest):
    url = resolver_for(BASE)(start + rest)
    assert url == resolve(BASE, start + rest)
    if url is not None:
        assert normalise(url) == url
        assert url.isascii() and url.isprintable() and "#" not in url
        assert domain_of(host_of(url)) in host_of(url)
        assert normalise(clean := LinkCleaner(Parameters()).url(url)) == clean
        assert pattern_of(url).startswith("/")
