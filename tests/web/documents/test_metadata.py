import json

import pytest

from raycrawl.web.documents.metadata import language_tag
from raycrawl.web.documents.pages import Source, read_page

pytestmark = pytest.mark.usefixtures("either_reader")


def metadata(html):
    return read_page(Source("http://a.test/", html.encode())).metadata


def test_description_language_and_json_ld():
    found = metadata(
        '<html lang="PT_br"><meta property="og:description" content="second"><meta name=Description content=" a\n b ">'
        '<meta name=robots content="noarchive"><script type="application/ld+json">[{"a": 1}, 2]</script>'
        '<body><script type="application/ld+json">//<![CDATA[\n{"b": "x\ny"};\n//]]></script>'
        '<script type="application/ld+json">{broken</script><script>{"c": 3}</script>'
    )
    assert found[:3] == (True, "a b", "pt-BR")
    assert json.loads(found.json_ld) == [{"a": 1}, {"b": "x\ny"}]


def test_a_page_that_says_nothing():
    assert metadata("<title>T</title>") == (False, None, None, None)


@pytest.mark.parametrize("script", ['{"a": NaN}', '{"a": "\\ud800"}', "[" * 10**5, '{"a": 1e999}'], ids=range(4))
def test_json_ld_is_strict_json_or_null(script):
    found = metadata(f'<script type="application/ld+json">{script}</script>').json_ld
    assert found in (None, '[{"a":null}]')


@pytest.mark.parametrize(
    ("declared", "tag"), [("en", "en"), ("de, en", "de"), ("zh-hant-tw", "zh-Hant-TW"), ("", None), ("{{lang}}", None)]
)
def test_language_tags(declared, tag):
    assert language_tag(declared) == tag
