from warcio.archiveiterator import ArchiveIterator

from raycrawl.records.kinds import Kind
from raycrawl.store.export.filtered import Export
from raycrawl.store.export.warc import write_warc
from raycrawl.store.files.folder import Folder
from tests.support.jobs import begin
from tests.support.stored_rows import answer, write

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
