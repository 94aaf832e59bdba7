"""Every query of docs/recipes.md, on the site with planted faults."""

import re

import pytest

from tests.support.jobs import ROOT, rows

RECIPES = dict(re.findall(r"^## (.+?)\n.*?```sql\n(.+?)```", (ROOT / "docs/recipes.md").read_text(), re.M | re.S))


@pytest.mark.cluster
def test_each_recipe_answers_its_question(faulty):
    out, server = faulty
    home, recipes = server.url("a.test"), dict(RECIPES)

    def answer(title):
        return rows(out, recipes.pop(title))

    assert answer("Why URLs were not fetched")[0] == ("waiting", None, 5)
    assert (server.url("filler.b.test"), "k", home + "missing", home + "missing", "HTTP 404") in answer(
        "Broken links, with the pages to mend"
    )
    assert answer("Redirects") == [(home + "moved", 301, "/landed")]
    assert answer("The most linked pages")[:2] == [(home, 2), (home + "missing", 2)]
    assert answer("Pages that only a sitemap lists") == [(home + "listed",)]
    kept = {url for url, _, _ in answer("Text without the copies")}
    assert home + "landed" in kept
    assert len(kept & {home + "copy", home + "original"}) == 1
    assert answer("Other sites worth adding as seeds") == [("other.example", 1, 1), ("outside.example", 1, 2)]
    assert answer("The least complete hosts")[0] == ("busy.b.test", 0, 1, 0, 0.0)
    assert answer("The discovery curve")[-1][::3] == (1.0, 26)
    assert answer("The size of each graph") == [("page", 30), ("host", 17), ("domain", 6), ("tld", 2)]
    assert recipes == {}
