"""The reading of the CSV file that `report --base` takes."""

import gzip

import pytest

from raycrawl.analysis.report.tld_counts import MOST_LINES, read_tld_counts
from raycrawl.errors import BadInput

CLEAN = "tld,count\ncom,12345\nuk,900\nxn--p1ai,7\n"
SAVED = {
    "clean": CLEAN.encode(),
    "no headings": b"com,12345\nuk,900\nxn--p1ai,7",
    "excel": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "european": "Pages by TLD;\n;\nTLD;Pages\n.COM;12.345\n.uk;900\n.рф;7\nTotal;13.252\n".encode(),
    "quoted": b'"rank","hosts","tld","pages"\n1,3,"com","12,345"\n2,2,"uk","900"\n3,1,"xn--p1ai","7"\n',
    "notes": b'tld,pages,note\ncom,12345,"one;\ntwo"\nuk,900,caf\xe9\nxn--p1ai,7,a;b\n',
    "suffixes": b"# mine\ncom 12,345\nco.uk 800\n\nuk 100\nxn--p1ai 7.0\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(name, tmp_path):
    (path := tmp_path / "base.csv").write_bytes(SAVED[name])
    assert read_tld_counts(str(path)) == {"com": 12345, "uk": 900, "xn--p1ai": 7}


@pytest.mark.parametrize("text", ["com,45.125\norg,4.5\n", "tld;share\ncom;45,125 %\norg;4,500 %\n"])
def test_shares_keep_their_decimals(text, tmp_path):
    (path := tmp_path / "base.csv").write_text(text)
    assert read_tld_counts(str(path)) == {"com": 45.125, "org": 4.5}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no count"),
        ("tld,count\ncom,0\n", "holds no count"),
        ("com,5\norg,many\n", "line 2"),
        ("com,5\norg,-3\n", "line 2"),
        ("tld,count\n<b>,3\n", "line 2"),
        pytest.param("com,1\n" * (MOST_LINES + 1), "no list of TLDs", id="long"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(text, cause, tmp_path):
    (path := tmp_path / "base.csv").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_tld_counts(str(path))
