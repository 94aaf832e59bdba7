import pytest

from raycrawl.errors import BadInput
from raycrawl.processing.extraction.extractor import check_extraction
from raycrawl.records.fetches import Extracted, Fetch, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.store.runs.stored_job import to_store
from raycrawl.web.documents.unsafe_links import unsafe_reason_of
from raycrawl.web.http.logins import Logins
from raycrawl.web.http.masking import Masking
from tests.support.jobs import job


def with_form(**form):
    return job(fetch__hosts={"https://a.test": {"form": {"url": "/login", "fields": {"p": "x"}} | form}})


def masking(**fields):
    settings = with_form(fields=fields)
    return Masking(settings, Logins(settings.fetch.hosts, {"WORD": "postgresql"}))


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"fields": {"p": "${UNSET}"}}, "a.test.form: the environment variable UNSET is not set"),
        ({"url": "mailto:me"}, "form.url is not an HTTP"),
        ({"url": "https://b.test/login"}, "whose cookies cannot reach a.test"),
        ({"url": "http://a.test/login"}, "for HTTPS alone"),
    ],
)
def test_a_form_that_cannot_work_is_refused_before_the_crawl(form, message):
    with pytest.raises(BadInput, match=message):
        Logins(with_form(**form).fetch.hosts, {})


def test_a_password_keeps_its_spaces_but_not_the_end_of_its_line():
    (form,) = Logins(with_form(fields={"p": "${WORD}"}).fetch.hosts, {"WORD": " open sesame \r\n"}).forms
    assert form.fields == {"p": " open sesame "}


def test_words_and_settings_do_not_damage_pages():
    masks = masking(user="administrator", p="${WORD}", next="/products/all", remember="true")
    text = 'The administrator runs postgresql at /products/all, key: administrator {"session": true}'
    assert masks.masked(text) == text
    assert masks.hidden_url("https://a.test/postgresql?p=postgresql") == "https://a.test/postgresql?p=<WORD>"


def test_other_values_are_masked_wherever_they_are():
    masks, page = masking(email="me@b.test", kennwort="Ge he&1m!"), Request("https://a.test/")
    items = Extracted(items='{"users": [{"name": "me@b.test", "word": "Ge he&amp;1m!"}]}')
    stored = masks.to_store(Fetch(page, Result(Outcome.OK), 0.0, extracted=items), page, ())
    assert stored.extracted.items == '{"users": [{"name": "*********", "word": "*************"}]}'


def test_the_stored_job_has_variables_but_no_values():
    stored = to_store(with_form(fields={"u": "alice", "p": "${WORD}"}))["fetch"]["hosts"]["https://a.test"]
    assert stored["form"]["fields"] == {"u": "<not stored>", "p": "${WORD}"}


def test_a_wikis_editor_is_not_opened():
    assert "may lock the page" in unsafe_reason_of("https://a.test/doku.php?id=start&do=edit")
    assert unsafe_reason_of("https://a.test/doku.php?id=edit") is None


def test_a_variable_in_the_query_of_the_login_page_is_a_secret():
    settings = with_form(url="/login?gate=${GATE}")
    masks = Masking(settings, Logins(settings.fetch.hosts, {"GATE": "k3y-of-the-gate"}))
    assert masks.hidden_url("https://a.test/login?gate=k3y-of-the-gate") == "https://a.test/login?gate=<GATE>"


def test_a_bad_selector_is_refused_before_the_crawl():
    with pytest.raises(BadInput, match=r"form\.success: .* is not a CSS selector"):
        check_extraction(with_form(success="//a"))
