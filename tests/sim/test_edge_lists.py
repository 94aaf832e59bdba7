"""Edge lists are read as people save them."""

import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raycrawl.errors import BadInput
from raycrawl.sim.edge_lists import EdgeList
from raycrawl.web.pagerank import pagerank


def edges_in(path, content=None):
    if content is not None:
        path.write_bytes(content)
    listed = EdgeList(path, None)
    names = {url: name for name, url in listed.url_of.items()}
    urls, sources, targets = listed.graph
    return [(names[urls[a]], names[urls[b]]) for a, b in zip(sources, targets, strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        b"1 10\n1 2\n2 1\n1 2",
        b"# FromNodeId\tToNodeId\n1\t10\n\n1\t2\n2\t1\n",
        b'\xef\xbb\xbf"Target","weight","Source"\r\n10,5,1\r\n2,5,1\r\n1,5,2\r\n,,\r\n',
        "sep=;\nfrom;to\n1; 10\n1; 2\n2; 1\n".encode("utf-16"),
        b"Links of the site\n\nsource,target\n1.0,1.0E+01\n1,2.00\n2,1\n",
        b'source,target,note\n1,10,"two\nlines"\n1,2,caf\xe9\n2,1,\n',
        b"1;10;0,5\n1;2;0,5\n2;1;1,5\n",
        b"1 10 {'a': 1, 'b': 2}\n1 2 {'a': 1, 'b': 2}\n2 1 {'a': 1, 'b': 2}\n",
        gzip.compress(b"2, 1\n1, 10\n1, 2\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    assert edges_in(tmp_path / "edges", content) == [("1", "10"), ("1", "2"), ("2", "1")]


@pytest.mark.parametrize(
    ("content", "edge"),
    [
        (b"1.000;1\n", ("1.000", "1")),
        (b"Page A,Page B\n", ("Page A", "Page B")),
        (b"http://a.test/x,y http://b.test/\n", ("http://a.test/x,y", "http://b.test/")),
        (b"http://a.test/x;y,http://b.test/\n", ("http://a.test/x;y", "http://b.test/")),
    ],
)
def test_a_name_may_hold_another_delimiter(tmp_path, content, edge):
    assert edges_in(tmp_path / "edges", content) == [edge]


def test_names_in_another_encoding_are_not_merged(tmp_path):
    with pytest.raises(BadInput, match="line 2 is in another encoding"):
        edges_in(tmp_path / "edges", "a b\nид ил\n".encode("cp1251"))


def test_parquet_and_urls(tmp_path):
    pq.write_table(pa.table({"a": ["http://a.test/x,y", None], "b": ["HTTP://B.test", "c"]}), tmp_path / "edges")
    assert EdgeList(tmp_path / "edges", None).graph.urls == ["http://b.test/", "http://a.test/x,y"]


@pytest.mark.parametrize(("content", "cause"), [(b"", "no edge"), (b"1 2\n3\n", "line 2"), (b"PAR1", "cannot read")])
def test_bad_files(tmp_path, content, cause):
    with pytest.raises(BadInput, match=cause):
        edges_in(tmp_path / "edges", content)


def test_pagerank_solves_the_usual_equations():
    sources, targets = np.array([(0, 1), (0, 2), (1, 2), (2, 0), (2, 3)], np.int32).T
    walk = np.array([[0, 0.5, 0.5, 0], [0, 0, 1, 0], [0.5, 0, 0, 0.5], [0.25] * 4])
    ranks = pagerank(sources, targets, 4)
    assert ranks / ranks.sum() == pytest.approx(np.linalg.solve(np.eye(4) - 0.85 * walk.T, [0.15 / 4] * 4), abs=1e-5)
