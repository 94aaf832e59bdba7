import pytest

from raycrawl.records.fetches import Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request, StoredVersion
from raycrawl.web.http.validators import conditions_from, replaces_stored_state, version_hash_of

EARLY, LATE = "Tue, 31 Mar 2026 09:58:00 GMT", "Wed, 01 Apr 2026 10:03:00 GMT"


@pytest.mark.parametrize(
    ("headers", "conditions"),
    [
        (
            {"etag": 'W/"x"', "last-modified": EARLY, "date": LATE},
            {"If-None-Match": 'W/"x"', "If-Modified-Since": EARLY},
        ),
        ({"etag": "unquoted\nsecond"}, {"If-None-Match": "unquoted"}),
        ({"last-modified": LATE, "date": EARLY}, {}),
        ({"last-modified": LATE, "date": LATE}, {}),
        ({"last-modified": "0", "etag": ""}, {}),
        ({"etag": '"x"\rCookie: stolen'}, {}),
        ({"etag": "é"}, {}),
        ({"etag": "x" * 5000}, {}),
    ],
)
def test_only_sound_validators_are_sent_back(headers, conditions):
    assert dict(conditions_from(headers)) == conditions


def test_a_body_is_known_by_its_digest_and_its_robots_tag():
    assert (
        version_hash_of("d", {"etag": "1"})
        == version_hash_of("d", {"etag": "2"})
        != version_hash_of("d", {"x-robots-tag": "noindex"})
    )
    assert version_hash_of(None, {"etag": "1"}) != version_hash_of(None, {"etag": "2"})


@pytest.mark.parametrize(
    ("outcome", "status", "once", "twice"),
    [
        (Outcome.HTTP_ERROR, 404, True, True),
        (Outcome.HTTP_ERROR, 403, False, False),
        (Outcome.HTTP_ERROR, 503, False, False),
        (Outcome.TIMEOUT, None, False, False),
        (Outcome.INCOMPLETE, 200, False, False),
        (Outcome.REDIRECT, 308, True, True),
        (Outcome.REDIRECT, 307, False, True),
    ],
)
def test_what_ends_a_page(outcome, status, once, twice):
    result = Result(outcome, status, location="http://a.test/gate")
    revisits = [
        Request("http://a.test/", stored_version=StoredVersion("1", is_long_redirected=before))
        for before in (False, True)
    ]
    assert [replaces_stored_state(request, result) for request in revisits] == [once, twice]


def test_a_cookie_gate_does_not_end_the_page_behind_it():
    request = Request(
        "http://a.test/", via="http://a.test/gate", hops=2, stored_version=StoredVersion("1", is_long_redirected=True)
    )
    assert not replaces_stored_state(request, Result(Outcome.REDIRECT, 302, location="http://a.test/gate"))
