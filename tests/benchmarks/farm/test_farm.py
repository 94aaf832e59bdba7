import re
import sys

import pytest
from selectolax.lexbor import LexborHTMLParser

from tests.benchmarks.farm.real_pages import bent
from tests.benchmarks.farm.server import Farm
from tests.benchmarks.farm.sites import copy_site
from tests.benchmarks.support.prerequisites import data_set, find_program, require_program

# It fetches each seed twice, a tenth of a second apart, and then robots.txt, a second page and a missing page.
CRAWLER = """
import gzip, pathlib, sys, time, urllib3
pool = urllib3.PoolManager(ca_certs=sys.argv[2] or None, headers={"Accept-Encoding": "gzip"})
for path in ("index.html", "index.html", "robots.txt", "part/next.html", "missing.html"):
    for seed in pathlib.Path(sys.argv[1]).read_text().split():
        reply = pool.request("GET", seed.replace("index.html", path), decode_content=False)
        if path == "index.html":
            assert b"next.html" in gzip.decompress(reply.data)
    time.sleep(0.1)
"""


@pytest.mark.skipif(not find_program("nginx"), reason="nginx is not installed")
@pytest.mark.parametrize("tls", [False, True])
def test_the_farm_judges_a_crawler_from_its_own_log(tmp_path, tls):
    (tmp_path / "manual/part").mkdir(parents=True)
    (tmp_path / "manual/index.html").write_text('<a href="part/next.html#top">Next</a> <a href="missing.html">?</a>')
    (tmp_path / "manual/part/next.html").write_text('<a href="../index.html">Home</a>')
    (tmp_path / "manual/orphan.html").write_text("No page links here.")
    with Farm([copy_site(tmp_path / "manual", tmp_path / "site")], hosts=3, tls=tls) as farm:
        figures = farm.measure([sys.executable, "-c", CRAWLER, farm.seeds(by_address=True), farm.ca_file or ""])
    assert (figures["exit"], figures["pages"], figures["repeats"], farm.pages()) == (0, 6, 3, 6)
    assert figures["least_gap_s"] >= 0.05
    assert figures["requests"] == 15
    assert figures["to_first_request_s"] + figures["after_last_request_s"] < figures["wall_s"]


def test_the_links_of_a_real_page_are_bent_into_the_farm():
    page = b"""<head><base href="https://news.test/"><meta name=robots content=nofollow></head><body class=x>
        <a href=story>1</a> <A class="a" HREF='https://news.test/a?b'>2</A> <a href="//news.test/c">3</a>
        <iframe src="https://other.test/d"></iframe> <a href="#top">4</a> <a href="mailto:a@news.test">5</a>"""
    tree = LexborHTMLParser(bent(page, ["/only.html"], "/next.html"))
    targets = [node.attrs.get("href") or node.attrs.get("src") for node in tree.css("a, iframe, base, meta")]
    assert targets[:4] + targets[5:] == ["/next.html", *3 * ["/only.html"], "#top", "mailto:a@news.test"]
    assert re.fullmatch(r"https://outside-\w+\.test/d", targets[4])


def test_what_is_missing_is_named(tmp_path, monkeypatch, capsys):
    with pytest.raises(SystemExit, match="Install the Debian package its-package"):
        require_program("no-such-program", "its-package")
    monkeypatch.setenv("SHARED", str(tmp_path))
    assert data_set("graph/edges.parquet") is None
    assert "Skipped graph/edges.parquet" in capsys.readouterr().out
