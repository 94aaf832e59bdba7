from warcio.archiveiterator import ArchiveIterator

from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import StoredVersion
from raycrawl.store.export.filtered import Export
from raycrawl.store.export.warc import write_warc
from raycrawl.store.files.folder import Folder
from tests.support.jobs import begin, column
from tests.support.stored_rows import SHELL, answer, rendered, write

HOME, AWAY = "http://a.test/", "http://b.test/"


def test_link_checks_are_not_archived(out, tmp_path):
    folder = begin(out, [HOME]).folder
    pages = [answer(HOME, links=[AWAY])._replace(body=b"<p>Home"), answer(HOME + "old", 301, links=[HOME])]
    checks = [
        answer(AWAY, 301, links=[AWAY + "new"], kind=Kind.LINK_CHECK),
        answer(AWAY + "new", kind=Kind.LINK_CHECK)._replace(body=b""),
    ]
    write(folder, pages + checks)
    write_warc(Export(folder, keeps_all=False).connection, Folder(tmp_path / "warc"), None, "true")
    [path] = (tmp_path / "warc").iterdir()
    with path.open("rb") as file:
        records = [(record.rec_type, record.rec_headers["WARC-Target-URI"]) for record in ArchiveIterator(file)]
    assert sorted(records) == [("response", HOME), ("response", HOME + "old"), ("warcinfo", None)]


def test_a_rendered_page_is_archived_as_the_server_sent_it(out, tmp_path):
    folder = begin(out, [HOME]).folder
    write(folder, [rendered(HOME + "#/guide", "Tea")])
    [stored] = column(out, "select fetch_id from pages")
    same_dom = answer(HOME + "#/guide", at=2.0, stored_version=StoredVersion(stored))
    write(folder, [same_dom._replace(result=Result(Outcome.UNCHANGED, 200))], final=False, round=1)
    moved = answer(HOME + "moved", links=[HOME])._replace(result=Result(Outcome.REDIRECT, 200), body=SHELL)
    write(folder, [moved, answer(HOME + "app.js", kind=Kind.ASSET)._replace(body=b"1")])
    write(folder, [moved._replace(request=moved.request._replace(url=HOME + "unkept"))], keep_body=False)
    write_warc(Export(folder, keeps_all=False).connection, Folder(tmp_path / "warc"), None, "true")
    [path] = (tmp_path / "warc").iterdir()
    with path.open("rb") as file:
        _, *records = [
            (record.rec_type, record.rec_headers["WARC-Target-URI"], record.content_stream().read())
            for record in ArchiveIterator(file, check_digests="raise")
        ]
    assert sorted(records) == [("response", HOME, SHELL), ("response", HOME + "moved", SHELL)]
