"""Every query of docs/recipes.md, on the site with planted faults."""

import re

import pytest

from tests.support.jobs import ROOT, begin, rows
from tests.support.stored_rows import answer, write

RECIPES = dict(re.findall(r"^## (.+?)\n.*?```sql\n(.+?)```", (ROOT / "docs/recipes.md").read_text(), re.M | re.S))


@pytest.mark.cluster
def test_each_recipe_answers_its_question(faulty):
    out, server = faulty
    home, recipes = server.url("a.test"), dict(RECIPES)

    def result(title):
        return rows(out, recipes.pop(title))

    assert result("Why URLs were not fetched")[0] == ("waiting", None, 5)
    assert (server.url("filler.b.test"), "k", home + "missing", home + "missing", "HTTP 404") in result(
        "Broken links, with the pages to mend"
    )
    assert result("Redirects") == [(home + "moved", 301, "/landed")]
    assert result("The most linked pages")[:2] == [(home, 2), (home + "missing", 2)]
    assert result("Pages that only a sitemap lists") == [(home + "listed",)]
    kept = {url for url, _, _ in result("Text without the copies")}
    assert home + "landed" in kept
    assert len(kept & {home + "copy", home + "original"}) == 1
    assert result("Other sites worth adding as seeds") == [("other.example", 1, 1), ("outside.example", 1, 2)]
    assert result("The least complete hosts")[0] == ("busy.b.test", 0, 1, 0, 0.0)
    assert result("The discovery curve")[-1][::3] == (1.0, 26)
    assert result("The size of each graph") == [("page", 30), ("host", 17), ("domain", 6), ("tld", 2)]
    assert recipes == {}


def test_a_redirect_is_listed_once_and_only_while_it_lasts(out):
    folder, moved, back = begin(out).folder, "http://a.test/moved", "http://a.test/back"
    write(folder, [answer(moved, 302), answer(moved, 302), answer(back, 302)])
    write(folder, [answer(moved, 301), answer(back)], run=2, round=1)
    assert [row[:2] for row in rows(out, RECIPES["Redirects"])] == [(moved, 301)]
