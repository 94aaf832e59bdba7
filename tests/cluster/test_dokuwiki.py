import pytest

from tests.support import dokuwiki
from tests.support.jobs import rows
from tests.support.paper_crawl import prose

# The index leads to the orphan. Without `own`, the wiki's nofollow on pages that are new would end the crawl at once.
PAGES = {
    "start": f"====== Start ======\n[[handbook:tea]]\n\nThe editor wrote {prose('start')}",
    "orphan": f"====== Orphan ======\n{prose('orphan')}",
    "handbook:tea": f"====== Tea ======\n{prose('tea')}",
}


@pytest.mark.cluster
@pytest.mark.skipif(not dokuwiki.IS_INSTALLED, reason="needs Debian's dokuwiki, php-cli and php-xml")
def test_a_closed_wiki_is_crawled_whole_and_is_not_changed(crawl, out, tmp_path, monkeypatch):
    wiki = dokuwiki.DokuWiki(tmp_path / "wiki", PAGES)
    before = wiki.contents()
    monkeypatch.setenv("WIKI_PASSWORD", dokuwiki.PASSWORD)
    form = {"url": "/doku.php?do=login", "fields": {"u": dokuwiki.USER, "p": "${WIKI_PASSWORD}"}, "success": ".logout"}
    with wiki.serving() as origin:
        summary = crawl(f"{origin}/doku.php", fetch__hosts={origin: {"form": form, "own": True}})
        requests = wiki.requests()

    assert (summary.ended, summary.waiting, summary.failed) == ("finished", 0, {})
    texts = dict(rows(out, "select url, text from pages"))
    for page, source in PAGES.items():
        assert source.rpartition("\n")[2] in texts[f"{origin}/doku.php?id={page}"]
    assert not any("Permission Denied" in text for text in texts.values())
    assert [path for method, path in requests if method != "GET"] == ["/doku.php?id=start"]
    assert not any("do=logout" in path for _, path in requests)
    assert wiki.contents() == before
    assert not rows(out, "from _fetches row where row::varchar like '%w1ki%'")
