import gzip

import pytest

from raycrawl.errors import BadInput
from raycrawl.store.seed_files import read_seed_file

CLEAN = "a.test\nhttp://b.test/x,y\n"
EXPECTED = [("https://a.test/", True), ("http://b.test/x,y", False)]


@pytest.fixture
def read(tmp_path):
    def read_saved(content):
        warnings, path = [], tmp_path / "seeds"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [(seed.url, seed.bare) for seed in read_seed_file(str(path), warnings.append)], warnings

    return read_saved


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode("utf-8-sig")),
        b"# caf\xe9\n\n  A.TEST  # mine\n\t\nhttp://b.test/x,y#top",
        '1,a.test\n2,"http://b.test/x,y"\n',
        'Rank,Domain,Share\n1,a.test,0.5\n,,\n2,"http://b.test/x,y",0.25\n',
        'rank,domain\n#N/A,a.test\n#DIV/0!,"http://b.test/x,y"\n',
        "sep=;\nrank;domain\n1;a.test\n2;http://b.test/x,y\n",
        "rank\tsite\n1\ta.test\n2\thttp://b.test/x,y\n",
        "1 a.test\n2 http://b.test/x,y\n",
        'name,start_url\nNode.js,a.test\nB,"http://b.test/x,y"\n',
        'url\n"a.test"\n"http://b.test/x,y"\n',
    ],
)
def test_lists_as_people_save_them(read, content):
    assert read(content) == (EXPECTED, [])


@pytest.mark.parametrize(
    "line", ["ftp://c.test/", "see c.test for more", "17", "3.5", "me@c.test", "http://", "word", "c.test" * 20_000]
)
def test_a_bad_line_is_named_and_skipped(read, line):
    seeds, (warning,) = read(f"a.test\n\n{line}\nhttp://b.test/x,y")
    assert seeds == EXPECTED
    assert "line 3 " in warning


def test_addresses_ports_and_paths_need_no_scheme(read):
    seeds, _ = read("127.0.0.1:8000\nlocalhost:81/x\n[::1]\nmünchen.test/p")
    expected = ["127.0.0.1:8000/", "localhost:81/x", "[::1]/", "xn--mnchen-3ya.test/p"]
    assert seeds == [(f"https://{rest}", True) for rest in expected]


@pytest.mark.parametrize(
    ("content", "cause"), [(gzip.compress(CLEAN.encode())[:-9], "cannot read"), (b"PK\x03\x04...", "zip archive")]
)
def test_a_file_that_is_no_list(read, content, cause):
    with pytest.raises(BadInput, match=cause):
        read(content)
