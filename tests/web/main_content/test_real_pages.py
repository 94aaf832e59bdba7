"""The main content of real pages. tests/benchmarks/main_text.py scores every page of the manuals."""

import random
from pathlib import Path

import pytest

from tests.support.content_scores import STRUCTURE, ManualScore, f1_of, labelled_articles, rendered
from tests.support.jobs import MANUALS, shared_data
from tests.support.main_content import content_of

POSTGRESQL, PYTHON = map(Path, MANUALS)
needs_manuals = pytest.mark.skipif(
    not (POSTGRESQL.is_dir() and PYTHON.is_dir()), reason="the manuals are not installed"
)


@needs_manuals
@pytest.mark.parametrize(("manual", "count"), [(POSTGRESQL, 40), (PYTHON, 10)], ids=["PostgreSQL", "Python"])
def test_a_manual_keeps_its_structure_and_loses_its_menus(manual, count):
    in_text, in_markdown = ManualScore(), ManualScore()
    for path in random.Random(2).sample(sorted(manual.rglob("*.html")), count):
        html = path.read_text()
        content = content_of(html)
        in_text.add(html, content.plain_text(), is_markdown=False)
        in_markdown.add(html, content.markdown(), is_markdown=True)
    for shares in (in_text.shares(), in_markdown.shares()):
        assert min(shares[kind] for kind in STRUCTURE) >= 0.99
        assert shares["menus"] <= 0.05


@needs_manuals
def test_a_warning_keeps_its_label():
    pages = (path.read_text() for path in sorted(POSTGRESQL.glob("sql-*.html")))
    html = next(html for html in pages if '<div class="warning">' in html)
    assert "\n### Warning\n" in content_of(html).markdown()


def test_articles_have_the_text_that_people_labelled():
    pages = [(content_of(html, url=url), truth) for url, html, truth in labelled_articles(shared_data("real-pages"))]
    assert f1_of((content.plain_text(), truth) for content, truth in pages) >= 0.95
    assert f1_of((rendered(content.markdown()).text(), truth) for content, truth in pages) >= 0.95
