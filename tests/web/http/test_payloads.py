import json
from urllib.parse import parse_qs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raycrawl.config.job import Parameters
from raycrawl.web.http.body_variables import secrets_for, variables_in, with_variables
from raycrawl.web.http.payloads import FORM_TYPE, Payload, has_payload, is_form, payload_of, redirected, with_payload
from raycrawl.web.parameters import LinkCleaner, parameters_of, without_names
from raycrawl.web.patterns import pattern_of
from raycrawl.web.urls import normalise_route, resolve, resolve_route, resolver_for

POST = Payload("POST", FORM_TYPE, b"utm_source=a/b&;jsessionid=1")


@given(st.sampled_from(["POST", "PUT"]), st.text(), st.binary(), st.booleans())
def test_any_payload_comes_back_as_it_was(method, content_type, body, form):
    url = with_payload("http://a.test/?q=1", Payload(method, content_type, body, form))
    assert (payload_of(url), is_form(url)) == ((method, content_type, body, form), form)
    assert url.isascii() and not set(url) & set("<> \n")


@pytest.mark.parametrize("fragment", ["#POST;a/b;x", "#POST-form;;", "#/a#POST;a/b;x", "#!POST;;", "#\tPOST;;", "#Top"])
def test_no_reference_makes_a_payload_or_inherits_one(fragment):
    base = with_payload("http://a.test/d/api", POST)
    for reference in (fragment, "x" + fragment, "http://a.test/" + fragment, ""):
        for url in (resolve(base, reference), resolve_route(base, reference), resolver_for(base)(reference)):
            assert not has_payload(url)
    assert not has_payload(normalise_route("http://a.test/" + fragment))


def test_a_payload_is_no_part_of_the_path_or_the_parameters():
    url = with_payload("http://a.test/d/api?page=2&utm_medium=x", POST)
    clean = with_payload("http://a.test/d/api?page=2", POST)
    assert LinkCleaner(Parameters()).url(url) == without_names(url, {"utm_medium", "jsessionid"}) == clean
    assert (pattern_of(clean), parameters_of(clean)) == ("/d/*?page=", [("page", "2")])
    assert resolver_for(url)("next") == "http://a.test/d/next"


@pytest.mark.parametrize(
    ("status", "location", "expected"),
    [
        *((status, "https://b.test/", "https://b.test/") for status in (301, 302, 303)),
        *((status, "https://a.test/v2#/x", with_payload("https://a.test/v2", POST)) for status in (307, 308)),
        (307, "https://b.test/", None),
        (308, "http://a.test/", None),
    ],
)
def test_redirects(status, location, expected):
    assert redirected(with_payload("https://a.test/", POST), status, location) == expected


@pytest.mark.parametrize(
    ("content_type", "body", "read"),
    [
        ("application/json", b'{"key":"${KEY}"}', lambda body: json.loads(body)["key"]),
        (FORM_TYPE, b"key=%24%7BKEY%7D", lambda body: parse_qs(body.decode())["key"][0]),
        (FORM_TYPE, b"key=${KEY}", lambda body: parse_qs(body.decode())["key"][0]),
        ("text/plain", b"${KEY}", bytes.decode),
    ],
)
def test_a_variable_is_escaped_for_its_body_and_goes_only_to_its_seeds_host(content_type, body, read):
    payload, value = Payload("POST", content_type, body), 'a"\\&+ é%41'
    seed = with_payload("http://a.test/", payload)
    secrets = secrets_for(variables_in([seed]), {"KEY": value})
    assert read(payload_of(with_variables(seed, secrets)).body) == value
    for other in (
        with_payload("http://b.test/", payload),
        with_payload("http://a.test/", payload._replace(is_form=True)),
    ):
        assert with_variables(other, secrets) == other
