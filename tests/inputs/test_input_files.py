"""A user's file is read whatever its compression, encoding and line endings, and a table's rows come back whole."""

import bz2
import csv
import gzip
import io
import lzma
import os
import random
from itertools import islice

import pytest
import zstandard

from raycrawl.errors import BadInput
from raycrawl.inputs.files import MAX_LINE, read_lines
from raycrawl.inputs.tables import SAMPLE_LINES, Table

COMPRESSIONS = {"none": bytes, "gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstandard.compress}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_the_content_decides_in_a_file_and_in_a_pipe(compression, encoding, tmp_path, monkeypatch):
    text = ("\ufeff" if "16" in encoding else "") + "één\r\n\r\ntwo\rthree\nfour"
    compress, raw = COMPRESSIONS[compression], text.encode(encoding)
    content = compress(raw[:9]) + compress(raw[9:])
    (tmp_path / "list.gz").write_bytes(content)
    reader, writer = os.pipe()
    os.write(writer, content)
    os.close(writer)
    with os.fdopen(reader) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        for name in ("-", tmp_path / "list.gz"):
            assert list(read_lines(name, "the list")) == ["één", "", "two", "three", "four"]


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz", "zst"])
def test_a_file_that_is_cut_short_is_an_error(compression, tmp_path):
    (tmp_path / "list").write_bytes(COMPRESSIONS[compression](b"a.test\n" * 99)[:-6])
    with pytest.raises(BadInput, match="cannot read the list"):
        list(read_lines(tmp_path / "list", "the list"))


def test_an_endless_line_is_refused(tmp_path):
    (tmp_path / "list").write_bytes(zstandard.compress(b"x" * (MAX_LINE + 1)))
    with pytest.raises(BadInput, match="over 16 MiB"):
        list(read_lines(tmp_path / "list", "the list"))


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_rows_come_back_as_they_were_written_with_their_line_numbers(delimiter, tmp_path):
    choose, text, written, number = random.Random(1).choices, io.StringIO(), [], 1
    for _ in range(SAMPLE_LINES):  # Some rows take several lines, so the rows cross the end of the sample.
        cells = ["x" + "".join(choose('a#,;\t|"\n', k=3)) + "x" for _ in range(3)]
        csv.writer(text, delimiter=delimiter).writerow(cells)
        written.append((number, cells))
        number += 1 + "".join(cells).count("\n")
    (tmp_path / "table").write_bytes(text.getvalue().encode())
    assert [(row.line, row.cells) for row in Table(tmp_path / "table", "the table").rows(delimiter)] == written


def test_a_stray_quote_swallows_no_row(tmp_path):
    (tmp_path / "table").write_text('1,"a\n2,b\n3,"c\nd"\n4,"e\n5,f\n')
    rows = [(row.line, row.cells) for row in Table(tmp_path / "table", "the table").rows(",")]
    assert rows == [(1, ["1", '"a']), (2, ["2", "b"]), (3, ["3", "c\nd"]), (5, ["4", '"e']), (6, ["5", "f"])]


def test_a_table_is_streamed(monkeypatch):
    source = io.BytesIO(b"1,a.test\n" * 1_000_000)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(source))
    assert len(list(islice(Table("-", "the table").rows(","), 2 * SAMPLE_LINES))) == 2 * SAMPLE_LINES
    assert source.tell() < 1_000_000
