"""A recrawl of a real manual behind a real nginx."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

import raycrawl
from tests.support.jobs import MANUALS, rows, run
from tests.support.nginx import nginx


def replace(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


@pytest.mark.cluster
def test_changes_holds_exactly_the_files_that_changed_and_the_rest_answer_304(crawl, out, tmp_path):
    if not Path(MANUALS[0]).exists():
        pytest.skip("the PostgreSQL manual is not installed")
    site = shutil.copytree(MANUALS[0], tmp_path / "site")
    with nginx(site, tmp_path) as port:
        pages = crawl(f"http://manual.test:{port}/index.html").pages
        replace(site / "sql-select.html", "retrieves rows", "fetches rows")
        replace(site / "limits.html", "1,600", "1,700")
        replace(site / "sql-abort.html", "</body>", '<a href="added.html">Added</a></body>')
        shutil.copyfile(site / "tutorial-join.html", site / "tutorial-agg.html")
        (site / "added.html").write_text('<title>Added</title><a href="deeper.html">Deeper</a>')
        (site / "deeper.html").write_text("<title>Deeper</title>Only a new page leads here.")
        (site / "sql-vacuum.html").unlink()
        (site / "glossary.html").unlink()
        (site / "sql-insert.html").touch()
        (tmp_path / "access.log").write_text("")
        summary = raycrawl.recrawl(out)
    assert rows(out, "select split_part(url, '/', 4), event, size from changes order by all") == [
        ("added.html", "created", None),
        ("deeper.html", "created", None),
        ("glossary.html", "deleted", None),
        ("limits.html", "updated", "minor"),
        ("sql-abort.html", "updated", "minor"),
        ("sql-select.html", "updated", "minor"),
        ("sql-vacuum.html", "deleted", None),
        ("tutorial-agg.html", "updated", "major"),
    ]
    log = [line.split() for line in (tmp_path / "access.log").read_text().splitlines()]
    statuses = Counter(fields[8] for fields in log if (site / fields[6][1:]).is_file())
    assert pages > 1000
    assert statuses == {"304": pages - 7, "200": 7}
    assert rows(out, "select count(body) from fetches where round = 1") == [(6,)]
    assert rows(out, "select count(*), count(body) from pages") == [(pages, pages)] == [(summary.pages,) * 2]

    report = json.loads(run("report", out, "--format", "json").stdout)
    assert [counts["unchanged"] for counts in report["freshness"]["rounds"]] == [pages - 6]
    assert report["freshness"]["freshness"] > 0.99
    assert rows(out, "select count(*) from urls") == [(report["graphs"]["page"]["nodes"],)]
    assert rows(out, "select count(*) from page_graph") == [(report["graphs"]["page"]["edges"],)]
