"""The first run in a folder of an older format withdraws that format's unchecked guesses, and does so once."""

import shutil

import pytest

from raycrawl.records.decisions import Skipped
from raycrawl.store.files.folder import Folder
from raycrawl.store.runs.stored_job import stored_settings
from raycrawl.web.kept_types import kept_types
from tests.support.jobs import ROOT, begin, column, job
from tests.support.stored_rows import write

TRAPPED = "http://a.test/calendar"


@pytest.mark.parametrize("is_extracted_first", [False, True])
def test_an_old_trap_is_queued_again_but_a_new_one_stands(out, is_extracted_first):
    shutil.copytree(ROOT / "tests/data/format-4", out)
    folder, query = Folder(out), "select url from skipped where reason = 'trap'"
    write(folder, decisions=[Skipped(TRAPPED, "trap")])
    if is_extracted_first:  # `raycrawl extract` writes the manifest in this way, and begins no run.
        manifest = folder.manifest()
        folder.write_manifest(runs=manifest["runs"], token=manifest["token"], job=manifest["job"])
    run = begin(out)
    assert column(out, query) == []
    write(folder, decisions=[Skipped(TRAPPED, "trap")], run=run.number)
    begin(out)
    assert column(out, query) == [TRAPPED]


def test_the_default_content_types_of_an_older_crawl_follow_the_job(tmp_path):
    html = ["text/html", "application/xhtml+xml"]
    assert "application/pdf" in kept_types(job(**stored_settings(ROOT / "tests/data/format-7") | {"markdown": True}))
    begin(tmp_path, fetch__content_types=html)
    assert list(kept_types(job(**stored_settings(tmp_path) | {"markdown": True}))) == html
