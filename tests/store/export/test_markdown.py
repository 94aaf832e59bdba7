"""`export --markdown`, on folders that are written with no crawl."""

import json
import re
import unicodedata
from pathlib import PurePosixPath, PureWindowsPath

import pytest
import yaml

from raycrawl.records.fetches import Extracted
from raycrawl.store.export.filtered import Export
from raycrawl.store.export.markdown import write_markdown
from raycrawl.store.export.page_paths import page_path
from raycrawl.store.files.folder import Folder
from tests.support.jobs import begin, run
from tests.support.stored_rows import answer, write

HOME = "http://a.test/"
AWKWARD_PATHS = """
    a a/ a// a/b A a.md a.md/b a.html a/index a/index.html a%2Fb a?b a?b=1 a?b=2 a#/b a. a%20 ... .git/config -rf ~
    %2E%2E/%2E%2E/x ..%2F..%2Fx ..%5C..%5Cx C:/x a:b%00%0A*|%22%3C con con/x NUL.txt/x com%C2%B9/x %FF%FE/%FF
    caf%C3%A9 cafe%CC%81 %EF%BC%8F%EF%BC%8E%EF%BC%8E/x api#POST;json;%7B%7D""".split()
LONG_PATHS = [
    "x" * 4000,
    "x" * 4000 + "y",
    "x/" * 2000,
    "%E8%8C%B6" * 400 + "/" + "%E8%8C%B6" * 40,
    "x" * 56 + "/cone/x",
]
ORIGINS = ["https://a.test", "http://a.test:81", "http://a.test.", "http://[::1]:81", "http://[::]", "http://con.test"]
URLS = [HOME + path for path in AWKWARD_PATHS + LONG_PATHS] + [f"{origin}/a" for origin in ORIGINS]
TITLES = [
    None,
    "",
    " x ",
    "null",
    "1e3",
    "0o7",
    "no",
    'a: "b" # \\n',
    "\n---\nurl: x",
    "\0\x1b\x85\u2028\ufeff😀",
    "y " * 999,
]


def page(path, markdown, **more):
    return answer(HOME + path)._replace(title=path, extracted=Extracted(markdown=markdown), **more)


def read(folder):
    """Return each file's title and Markdown, by its URL."""
    parts = (path.read_bytes().decode().split("\n---\n\n", 1) for path in folder.rglob("*.md"))
    return {(head := yaml.safe_load(front))["url"]: (head["title"], markdown) for front, markdown in parts}


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("https://a.test/", "a.test/index"),
        ("https://a.test/Teas/assam.html", "a.test/teas/assam"),
        ("https://a.test:8443/v1.2/list?page=2", "a.test-8443/v1-2/list-page-2"),
        ("https://a.test/%E0%A4%9A%E0%A4%BE%E0%A4%AF", "a.test/चाय"),
    ],
)
def test_a_path_can_be_read(url, words):
    assert re.fullmatch(rf"{words}-[0-9a-f]{{16}}\.md", page_path(url))


def test_paths_are_safe_and_distinct_on_every_file_system():
    paths = [PurePosixPath(unicodedata.normalize("NFD", page_path(url)).casefold()) for url in URLS]
    assert len(set(paths)) == len(URLS)
    assert set(paths).isdisjoint(folder for path in paths for folder in path.parents)
    for path in map(page_path, URLS):
        assert len(path.encode()) <= 205
        for part in path.split("/"):
            assert re.fullmatch(r"\w([\w.-]*\w)?", part)
            assert not PureWindowsPath(part).is_reserved()


def test_every_title_is_read_back_exactly(tmp_path):
    pages = [(url, TITLES[number % len(TITLES)], "---\r\ntext\n") for number, url in enumerate(URLS)]
    assert write_markdown(pages, Folder(tmp_path)) == len(URLS)
    assert read(tmp_path) == {url: (title, markdown) for url, title, markdown in pages}


def test_the_pages_that_are_left_out_are_counted_and_no_earlier_file_is_touched(out, tmp_path):
    hidden = page("hidden", "No")
    hidden = hidden._replace(metadata=hidden.metadata._replace(noarchive=True))
    folder = begin(out, markdown=True, extract={"markdown": "p"}).folder
    write(folder, [page("tea", "Old"), page("other", "No"), page("picture", None), page("blank", ""), hidden])
    write(folder, [page("tea", "# Tea")], run=2, round=1)
    corpus, query = tmp_path / "corpus", "from pages where title <> 'other'"
    done = run("export", out, "--markdown", corpus, "--query", query, "--format", "json")
    assert json.loads(done.stdout) == dict.fromkeys(["files", "withheld", "not_chosen", "without_markdown", "empty"], 1)
    assert done.stderr.count("pages left out") == 4
    again = run("export", out, "--markdown", corpus)
    assert (again.returncode, "is not empty" in again.stderr) == (2, True)
    assert read(corpus) == {HOME + "tea": ("tea", "# Tea\n")}


def test_a_crawl_without_markdown_is_told_how_to_get_it(out, tmp_path):
    write(begin(out).folder, [page("tea", None)])
    done = run("export", out, "--markdown", tmp_path / "corpus")
    assert (done.returncode, "`markdown: true`" in done.stderr, "raycrawl extract" in done.stderr) == (1, True, True)
    assert not (tmp_path / "corpus").exists()


def test_a_field_called_markdown_stands_in_for_the_column(out, tmp_path):
    own = page("tea", None)._replace(extracted=Extracted(fields='{"Markdown":"Mine"}'))
    write(begin(out, extract={"Markdown": "p"}).folder, [own])
    row = json.loads(run("export", out, "--jsonl", "-").stdout)
    assert list(row.items())[-3:] == [("json_ld", None), ("Markdown", "Mine"), ("detected_language", None)]
    run("export", out, "--markdown", tmp_path / "corpus")
    assert read(tmp_path / "corpus") == {HOME + "tea": ("tea", "Mine\n")}


def test_no_join_of_an_export_keeps_the_pages_in_memory(out):
    write(folder := begin(out, markdown=True).folder, [page("tea", "# Tea")])
    export = Export(folder, keeps_all=False)
    [(_, plan)] = export.connection.sql(f"explain (format json) {export.usual_query}").fetchall()
    [step] = json.loads(plan)
    while step["children"]:
        step = step["children"][0]  # A join streams its first input, and holds its second.
    assert "markdown" in step["extra_info"]["Projections"]
