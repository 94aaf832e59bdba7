"""The warnings for a job that asks for Markdown which the view `pages` will not show."""

import pytest

from raycrawl.store.files.folder import Folder
from raycrawl.store.runs.input_checks import check_input
from raycrawl.store.runs.stored_job import to_store
from tests.support.jobs import job


def warnings_of(out, **settings):
    found = []
    check_input(job(seeds=["http://a.test/"], out=str(out), markdown=True, **settings), found.append)
    return [line for line in found if "markdown" in line]


@pytest.mark.parametrize(
    ("before", "remedies"),
    [
        ({"markdown": True}, []),
        ({}, ["run `raycrawl extract` on the folder afterwards"]),
        ({"store__body": False}, ["crawl into a new folder"]),
    ],
)
def test_turning_markdown_on_says_how_stored_pages_get_it(tmp_path, before, remedies):
    assert warnings_of(tmp_path) == []
    Folder(str(tmp_path)).write_manifest(runs=1, token="a", job=to_store(job(**before)))
    assert [line.rpartition(", ")[2] for line in warnings_of(tmp_path)] == remedies


def test_a_field_that_hides_the_column_is_named(tmp_path):
    [warning] = warnings_of(tmp_path, extract={"Markdown": "h1"})
    assert warning.startswith("extract.markdown hides the column")
