"""Seeds with a method and a body, from a job file to their URLs."""

import pytest

from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import assign, make_job, read_job_file
from raycrawl.inputs.lists.seed_lists import read_lists, seeds_in
from raycrawl.inputs.seeds import parse_seed
from raycrawl.web.http.masking import Masking
from raycrawl.web.http.payloads import FORM_TYPE, Payload, payload_of
from tests.support.jobs import begin, job

JSON = "application/json"


def seed_urls(given):
    return list(dict.fromkeys(seed.url for seed in seeds_in(read_lists(given, Masking(given), print))))


@pytest.fixture
def payloads(tmp_path):
    def read(text, *assignments):
        (tmp_path / "job.yaml").write_text(text)
        settings = read_job_file(tmp_path / "job.yaml")
        for assignment in assignments:
            assign(settings, assignment)
        return list(map(payload_of, seed_urls(make_job(settings))))

    return read


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("", None),
        ("method: get", None),
        ("method: post", Payload("POST", FORM_TYPE, b"")),
        ("body: a=1&b=2", Payload("POST", FORM_TYPE, b"a=1&b=2")),
        ("body: {q: é &, n: 010, t: [a, b], e: }", Payload("POST", FORM_TYPE, b"q=%C3%A9+%26&n=010&t=a&t=b&e=")),
        ("method: PUT, json: []", Payload("PUT", JSON, b"[]")),
        ("""json: '{"a": 1}'""", Payload("POST", JSON, b'{"a": 1}')),
        (
            "json: {n: 1, s: '1', f: [-1.5, true, null], zip: 010, land: no, day: 2026-03-01, 7: '#'}",
            Payload(
                "POST", JSON, b'{"n":1,"s":"1","f":[-1.5,true,null],"zip":"010","land":"no","day":"2026-03-01","7":"#"}'
            ),
        ),
    ],
)
def test_what_is_sent(payloads, keys, expected):
    assert payloads(f"seeds: [{{url: 'http://a.test/api#Top', {keys}}}]") == [expected]


def test_the_jobs_content_type_is_used(payloads):
    text = "fetch.headers: {content-type: text/xml}\nseeds: [{url: a.test, body: <a/>}, {url: a.test, json: 1}]"
    assert payloads(text) == [Payload("POST", "text/xml", b"<a/>"), Payload("POST", JSON, b"1")]


def test_set_keeps_the_types_of_json(payloads):
    assert payloads("seeds: {url: a.test, json: {page: 1}}", "seeds.0.json.page=2")[0].body == b'{"page":2}'
    assert payloads("seeds: a.test", "seeds.0.json={all: true}")[0].body == b'{"all":true}'
    assert payloads("out: x", "seeds=[{url: a.test, json: [1]}]")[0].body == b"[1]"


@pytest.mark.parametrize(
    ("seed", "message"),
    [
        ("{url: a.test, body: hunter2, json: [hunter2]}", "^seeds.0: give `body` or `json`, not both$"),
        ("{url: a.test, method: GET, body: hunter2}", "^seeds.0: a GET has no body"),
        ("{url: a.test, method: DELETE}", "^seeds.0.method: .*'POST', 'PUT'"),
        ("{url: a.test, bdoy: hunter2}", "^unknown job key seeds.0.bdoy; .*did you mean body"),
        ("{body: hunter2}", "^seeds.0.url: this key is required$"),
        ("{url: a.test, body: {a: {b: hunter2}}}", "^seeds.0.body: the form field a needs text"),
        ("{url: 'a.test/#/app', body: hunter2}", "route"),
        ("{url: 'ftp://a.test', body: hunter2}", "not an HTTP"),
        ("{url: a.test, json: [1e999]}", "infinity"),
        ("{url: a.test, json: &self [*self]}", "endless"),
        pytest.param(f"{{url: a.test, body: {'hunter2' * 10_000}}}", "70,000 bytes; the limit is 65,536", id="large"),
    ],
)
def test_a_mistake_is_named_and_the_body_is_not_repeated(payloads, seed, message):
    with pytest.raises(BadInput, match=message) as error:
        payloads(f"seeds: [{seed}]")
    assert "hunter2" not in str(error.value)


def test_one_url_with_two_bodies_is_two_seeds():
    seeds = [{"url": "a.test", "json": {"page": page}} for page in (1, 2, 2)]
    assert len(seed_urls(job(seeds=seeds))) == 2


@pytest.mark.parametrize("fragment", ["#Top", "#POST;text/plain;x", "#POST-form;;"])
def test_text_cannot_make_a_payload(fragment):
    assert parse_seed(f"http://a.test/{fragment}").url == "http://a.test/"


def test_a_resume_needs_the_variables_of_earlier_seeds(out, monkeypatch):
    monkeypatch.setenv("API_KEY", "first")
    begin(out, [{"url": "a.test", "body": {"key": "${API_KEY}"}}])
    monkeypatch.setenv("API_KEY", "second")
    assert [secret.value for secret in begin(out, []).logins.secrets] == ["second"]
    monkeypatch.delenv("API_KEY")
    with pytest.raises(BadInput, match="needs the environment variable API_KEY"):
        begin(out, [])
