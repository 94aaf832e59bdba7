"""Finding a secret however it is escaped, and putting it back into a URL."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raycrawl.web.http.secrets import Secret, Secrets
from raycrawl.web.urls import normalise, resolve

TOKEN = "4f9a1c77d2e0"
ODD = "p&s/é 0rd<x"


@pytest.mark.parametrize("echo", [ODD, "p&amp;s&#x2F;é 0rd&lt;x", r"p&s\/\u00e9 0rd\u003Cx", "p%26s%2f%C3%A9+0rd%3Cx"])
def test_an_echo_is_masked_however_it_is_escaped(echo):
    assert Secrets([Secret(ODD)]).masked(f"was {echo}.").replace("*", "") == "was ."


def test_a_character_that_json_writes_as_two_escapes_is_masked():
    assert Secrets([Secret("open\U0001f600sesame")]).masked(r'"open\ud83d\uDE00sesame"').replace("*", "") == '""'


@pytest.mark.parametrize(
    ("text", "is_masked"),
    [
        ("Install postgresql today", False),
        ("<a href=/docs/postgresql/install>postgresql</a>", False),
        ('<meta name="keywords" content="postgresql">', False),
        ("A primary key postgresql makes", False),
        ("?q=postgresql", False),
        ("password: postgresql", True),
        ('{"apiKey":"postgresql"}', True),
        ("/login?pwd=postgresql", True),
        ('<input type="password" value="postgresql">', True),
        ("<th>Password</th><td>postgresql</td>", True),
        ("**Password:** `postgresql`", True),
        ("| **Password** | postgresql |", True),
        ("ann:postgresql", True),
        ("Your password is postgresql.", True),
    ],
)
def test_a_plain_word_is_masked_only_where_it_is_given_as_a_credential(text, is_masked):
    masked = Secrets([Secret("postgresql", "PASSWORD", "ann")]).masked(text)
    assert masked == (text.replace("postgresql", "*" * 10) if is_masked else text)


@given(st.text("ab19+/=&% é<#.", min_size=1, max_size=6), st.data())
def test_a_url_comes_back_exactly(rest, data):
    value = "k3y4f9a1" + rest + "z"

    def spelled(sign):
        percents = "".join(f"%{octet:02X}" for octet in sign.encode())
        return sign if sign in "abkyfz1349" else data.draw(st.sampled_from([percents, percents.lower()]))

    secrets, url = Secrets([Secret(value, "KEY")]), normalise(f"http://a.test/?t={''.join(map(spelled, value))}&n=1")
    assert "4f9a1" not in secrets.hidden(url)
    assert secrets.revealed(secrets.hidden(url)) == url


def test_no_page_can_ask_for_a_secret():
    secrets = Secrets([Secret(TOKEN, "KEY")])
    forged = [resolve("http://b.test/", link) for link in ("/<KEY>", "?t=<KEY>", "/%3CKEY%3E")]
    assert [url for url in forged if TOKEN in secrets.revealed(url)] == []
