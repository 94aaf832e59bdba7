"""A list's rows keep all that the user wrote but the secrets, and the quick readers agree with the careful ones."""

import datetime
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raycrawl.errors import BadInput
from raycrawl.inputs.lists import row_batches
from raycrawl.inputs.lists.plain_seeds import plain_seeds
from raycrawl.inputs.lists.seed_lists import read_lists
from raycrawl.inputs.lists.seed_rows import own_names, seed_in_cell
from raycrawl.inputs.tables import PADDING, Table
from raycrawl.records.requests import Request
from raycrawl.web.http.masking import Masking
from tests.support.jobs import job

A, B = "https://a.test/", "https://b.test/"


def read(path, *columns, warn=print, **settings):
    given = job(seeds_file=str(path), **settings)
    [listed] = read_lists(given, Masking(given), warn)
    table = pa.Table.from_batches(listed.batches())
    return [tuple(row.values()) for row in table.select(columns).to_pylist()] if columns else table


def saved(folder, text):
    (folder / "list.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / "list.csv"


def test_a_plain_seed_is_parsed_as_any_other():
    starts = ["http://", "https://", "https://", "", "", "HTTP://", "//", "http://u:p@"]
    hosts = [
        "a.test",
        "www.a-b.test",
        "A.test",
        "a.test.",
        "xn--a.test",
        "ü.test",
        "1.2.3.4",
        "1.2.3.04",
        "a.1",
        "a.0x1",
    ]
    ports = ["", "", "", "", ":80", ":443", ":8080", ":080", ":65536"]
    pieces = [
        *"////??#.a1_-~%&=+,;:@!$'()*[]|^`{\\\" <ü日😀\u3000\u201d\ufffd\xa0",
        "..",
        "%2e",
        "#/",
        "#!",
        "%41",
        "www.",
    ]
    rng = random.Random(0)
    cells = [
        "".join(
            [*map(rng.choice, (starts, hosts[:2] * 4 + hosts, ports, ["/", "/", ""])), *rng.choices(pieces, k=n % 6)]
        )
        for n in range(10_000)
    ]
    urls, bare = plain_seeds(pa.array([*cells, None]))
    plain = [each for each in zip(cells, urls.to_pylist(), bare.to_pylist(), strict=False) if each[1]]
    assert len(plain) > 500
    for cell, url, is_bare in plain:
        assert seed_in_cell(cell, 0) == seed_in_cell(cell, None) == Request(url, bare=is_bare), cell


@pytest.mark.parametrize("delimiter", [",", "\t", " ", None])
def test_batches_have_the_rows_of_the_table_wherever_they_are_cut(tmp_path, monkeypatch, delimiter):
    monkeypatch.setattr(row_batches, "_BATCH_LINES", 20)
    monkeypatch.setattr(row_batches, "_LINES_AT_ONCE", 20)
    cells = [
        "a",
        "a",
        "a",
        "007",
        "ü",
        "",
        " b",
        "#c",
        '"d,e"',
        '"f""g"',
        'h"i',
        '"j\nk,l,m\n\nn"',
        '"open',
        '""',
        "NA",
    ]
    rng = random.Random(1)
    lines = [(delimiter or ",").join(rng.choices(cells, k=rng.choice([3, 3, 3, 3, 0, 2, 4]))) for _ in range(400)]
    path = saved(tmp_path, "\n".join(lines))

    def trimmed(cells):
        return "|".join(cell.strip(PADDING) for cell in cells).rstrip("|")

    batches = row_batches.row_batches(Table(path, ""), delimiter, 3 if delimiter else 1)
    found = [(row["line"], trimmed(row_batches.cells_of(row))) for batch in batches for row in batch.to_pylist()]
    assert found == [(row.line, trimmed(row.cells)) for row in Table(path, "").rows(delimiter)]


def test_each_row_has_its_line_and_its_cells_as_they_were_written(tmp_path):
    text = f'Title\n\nid,url,note\n007, {A}#x ,"two\n\n  lines"\n# note\n008,,1.50\n'
    text += "009,mailto:me@a.test\nid,url,note\n010,b.test,NA,more\n"
    assert read(saved(tmp_path, text), "line", "input", "url", "reason", "id", "note", "extra_cells") == [
        (4, f" {A}#x ", A, None, "007", "two\n\n  lines", None),
        (8, None, None, "no_url", "008", "1.50", None),
        (9, "mailto:me@a.test", None, "invalid_url", "009", None, None),
        (11, "b.test", B, None, "010", "NA", ["more"]),
    ]


def test_a_quote_after_a_space_counts_on_any_line_of_a_row(tmp_path):
    path = saved(tmp_path, f'title, tags, url\n"two\nlines", "a,b", {A}\n')
    assert read(path, "title", "tags", "url") == [("two\nlines", "a,b", A)]


def test_a_cell_in_another_encoding_is_reported(tmp_path):
    warnings = []
    assert read(saved(tmp_path, b"url,name\na.test,caf\xe9\n"), "name", warn=warnings.append) == [("caf\ufffd",)]
    assert [warning.split(": ")[1][:43] for warning in warnings] == ["line 2 has a cell that is in another encodi"]


def test_every_column_gets_a_name_of_its_own():
    headings = ["website", "URL", "status", "input_status", "", "name", "Name", "name_2", 'a "b"']
    names = ["input_URL", "input_status_2", "input_status", "column_5", "name", "Name_3", "name_2", 'a "b"']
    assert list(own_names(headings, 0).values()) == names


def test_no_password_or_secret_is_kept_or_shown(tmp_path):
    token, warnings = "hunter2-0123456789", []
    logins = ["https://u:hunter2@a.test/", "https://hunter2@a.test/", "https://u:x@hunter2@a.test/", "u:hunter2@a.test"]
    logins += [
        "ftp://u:hunter2@a.test/",
        "https://u:hunter2/x@a.test/",
        "https://u:hunter2 x@a.test/",
        f"{A}?k={token}",
    ]
    lines = [f"{url},{logins[0]},me@a.test" for url in logins] + [f"{A}@me,{token},,{logins[0]}", f",{token},"]
    path = saved(tmp_path, "\n".join(["url,other,mail", *lines, f"{A}@me:x@y,,"]))
    table = read(path, warn=warnings.append, fetch__headers={"X-Api-Key": token})
    assert "hunter2" not in str(table.to_pylist()) + str(warnings)
    assert (table["input"][0].as_py(), table["mail"][0].as_py()) == ("https://***@a.test/", "me@a.test")
    assert table["input"][-1].as_py() == table["url"][-1].as_py() == f"{A}@me:x@y"


def test_parquet_keeps_its_types_and_has_its_column_chosen_as_text_has(tmp_path):
    own = {"id": pa.array([7, 8, 9], pa.int16()), "day": [datetime.date(2020, 1, 2)] * 3, "tags": [["x"], None, []]}
    urls = {"website": pa.array([A + "é", None, "b.test"]).dictionary_encode(), "linkedin_url": [B.encode()] * 3}
    pq.write_table(pa.table(own | urls), path := tmp_path / "list")
    assert read(path, "line", "url", "reason") == [(1, A + "%C3%A9", None), (2, None, "no_url"), (3, B, None)]
    assert read(path).select(list(own)) == pa.table(own)
    assert read(path, "url", seeds_column="LinkedIn URL") == read(path, "url", seeds_column=5) == [(B,)] * 3
    with pytest.raises(BadInput, match="The headings are 'id, day, tags"):
        read(path, seeds_column="link")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(BadInput, match="cannot read the seed file"):
        read(path)


def test_a_folder_of_parquet_parts_is_one_list(tmp_path):
    for name, columns in {
        "lang=de/1": {"url": [A]},
        "lang=en/1": {"n": [5], "url": [B]},
        "_temporary/1": {"x": [1]},
    }.items():
        (tmp_path / name).parent.mkdir()
        pq.write_table(pa.table(columns), tmp_path / f"{name}.parquet")
    assert read(tmp_path, "line", "url", "lang", "n") == [(1, A, "de", None), (2, B, "en", 5)]
