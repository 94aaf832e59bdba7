import pytest

from raycrawl.errors import BadInput
from raycrawl.web.http.logins import Logins, NamedHosts, headers_for_seeds
from tests.support.jobs import job


def logins(hosts, **environment):
    return Logins(job(fetch__hosts=hosts).fetch.hosts, environment)


@pytest.mark.parametrize(
    ("name", "url", "is_sent"),
    [
        ("a.test", "https://a.test/x", True),
        ("A.Test", "http://a.test:81/", True),
        ("bücher.test", "http://xn--bcher-kva.test/", True),
        ("a.test", "https://www.a.test/", False),
        ("a.test", "https://a.test.b.test/", False),
        ("a.test", "https://b.test/a.test", False),
        ("https://a.test", "http://a.test/", False),
        ("a.test:443", "https://a.test/", True),
        ("a.test:81", "http://a.test:82/", False),
    ],
)
def test_who_gets_a_login(name, url, is_sent):
    assert bool(logins({name: {"username": "ann"}}).headers_for(url)) == is_sent


@pytest.mark.parametrize(
    ("url", "may_be_logged_in", "gets_the_login"),
    [
        ("https://www.a.test/", True, True),
        ("https://id.a.test/logout", True, False),
        ("http://a.test:81/", True, False),
        ("https://b.test/", False, False),
    ],
)
def test_a_session_may_reach_the_whole_domain_but_the_login_does_not(url, may_be_logged_in, gets_the_login):
    named = {"www.a.test": {"username": "ann"}}
    hosts = NamedHosts(job(fetch__hosts=named))
    assert hosts.has_login(url) == may_be_logged_in
    assert hosts.has_own_login(url) == bool(logins(named).headers_for(url)) == gets_the_login


def test_values_come_from_the_environment():
    login = {"headers": {"x-key": "${KEY}"}, "cookies": {"a": "1", "b": "${KEY}"}, "username": "ann", "password": "pw"}
    assert dict(logins({"a.test": login}, KEY="k\n").headers_for("http://a.test/")) == {
        "X-Key": "k",
        "Cookie": "a=1; b=k",
        "Authorization": "Basic YW5uOnB3",
    }


@pytest.mark.parametrize(("environment", "message"), [({}, "KEY is not set"), ({"KEY": "top\nsecret"}, "on one line")])
def test_a_variable_that_cannot_be_sent(environment, message):
    with pytest.raises(BadInput, match=message) as caught:
        logins({"a.test": {"headers": {"X-Key": "${KEY}"}}}, **environment)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "value", "is_for_seeds"),
    [
        ("X-Api-Key", "k", True),
        ("cookie", "id=1", True),
        ("X-Gate", "Bearer k", True),
        ("X-Bypass-Waf", "1", True),
        ("X-Id", "4f9a1c77d2e0b3865a", True),
        ("X-Team", "crawlers 2026", False),
        ("Accept-Language", "es", False),
    ],
)
def test_which_headers_only_the_seeds_hosts_get(name, value, is_for_seeds):
    assert bool(headers_for_seeds(job(fetch__headers={name: value}))) == is_for_seeds
