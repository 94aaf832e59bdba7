import json

import pytest

from raycrawl.errors import BadInput, CrawlError
from raycrawl.inputs.job_file import make_job
from raycrawl.records.decisions import Skipped
from raycrawl.store.runs.input_checks import check_input
from raycrawl.store.runs.stored_job import stored_settings
from raycrawl.store.tables.writer import DecisionWriter
from tests.support.jobs import begin, rows


def test_a_file_appears_whole_or_not_at_all(tmp_path, monkeypatch):
    out = tmp_path / "it's [an] odd*name=1"
    monkeypatch.setattr("raycrawl.store.tables.writer.GROUP_BYTES", 1)
    writer = DecisionWriter(begin(out).folder, 1, "test")
    writer.record([Skipped(f"http://a.test/{n}", "robots") for n in range(9)])
    assert rows(out, "select count(*) from skipped") == [(0,)]
    writer.flush()
    assert rows(out, "select count(*) from skipped") == [(9,)]


def test_a_failed_write_names_the_folder_and_nothing_after_it_is_committed(out):
    writer = DecisionWriter(begin(out).folder, 1, "test")
    (out / "decisions" / ".00001-test-1.parquet.partial").mkdir()
    for _ in range(2):
        writer.record([Skipped("http://a.test/", "robots")])
        with pytest.raises(CrawlError, match=f"cannot write to {out}"):
            writer.flush()
    assert writer.committed == 0


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("notes.txt", "", "not empty"),
        ("crawl.json", "[]", "not one of ours"),
        ("crawl.json", '{"format": 99}', "newer"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_untouched(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(BadInput, match=cause):
        begin(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, content)]


def test_the_job_is_stored_without_its_secrets(out):
    begin(
        out, fetch__headers={"Authorization": "hunter2", "Accept-Language": "es"}, fetch__proxy="http://u:hunter2@p:1"
    )
    text = (out / "crawl.json").read_text()
    assert "hunter2" not in text
    assert json.loads(text)["job"]["fetch"]["headers"]["Accept-Language"] == "es"
    with pytest.raises(BadInput, match=r"fetch\.headers\.Authorization, fetch\.proxy"):
        check_input(make_job(stored_settings(str(out)) | {"out": str(out)}), print)
