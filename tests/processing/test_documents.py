"""PDFs, plain text and Markdown: which are kept, and what is read from them."""

import zlib

import pytest

from raycrawl.processing.documents.pdf import read_pdf
from raycrawl.processing.extraction.extractor import Extractor, needs_extraction
from raycrawl.processing.processing_queue import processors_for
from raycrawl.web.http.masking import Masking
from raycrawl.web.similarity.edits import Version, content_key, size_of_edit
from tests.support.fetched import extracted, fetched
from tests.support.jobs import PDF_MANUAL, job
from tests.support.pdfs import LOGO, WHOLE_PAGE_PICTURE, lines, pdf

PDF = "application/pdf"
LETTER = pdf(lines("Dear reader", "Green tea"), lines("Second page"))
NOTES = "<p>Badge</p>\n\n# Tea *notes*\n\nSee [the list](list.md), `[no](code)` and [this][1].\n\n[1]: http://b.test/\n"


def read(body, content_type=PDF, path="/file", **settings):
    return extracted(body, path, content_type, **{"fetch__content_types": ["*"]} | settings)


def test_a_real_pdf():
    if not PDF_MANUAL.exists():
        pytest.skip(f"there is no manual at {PDF_MANUAL}")
    page = read(PDF_MANUAL.read_bytes(), markdown=True)
    text = page.text.decode()
    assert (page.title, page.extracted.detected_language, page.extracted.error) == ("Libtasn1", "en", None)
    assert "Distinguished Encoding Rules (DER) manipulation" in text  # The last word is hyphenated in the file.
    assert (len(text.split()) > 10_000, text.replace("\n", "").isprintable()) == (True, True)
    assert any("gnu.org" in url or "fsf.org" in url for url in page.links.anchors)


def test_a_pdf_gives_its_title_text_and_links():
    body = pdf(lines("Our shop", "Tea"), title=" Café\r\nmenu", links=["a?utm_source=x", "www.b.test", "mailto:a@b"])
    page = read(body, markdown=True, main_text=True)
    assert (page.title, page.text, page.extracted.error) == ("Café menu", b"Our shop\nTea", None)
    assert page.links.anchors == {"http://a.test/a": "Our shop", "http://www.b.test/": "Our shop"}
    assert page.extracted.markdown == page.extracted.main_text == "Our shop\nTea"


@pytest.mark.parametrize("title", [None, "untitled", "\ud800"])
def test_the_first_line_stands_in_for_a_missing_title(title):
    assert read(pdf(lines("Dear reader", "Tea"), title=title)).title == "Dear reader"


def test_a_hyphen_at_the_end_of_a_line_stays_only_in_a_compound():
    page = read(pdf(lines("A non-free infu-", "sion, a non-", "free tea and a Post-", "Office")))
    assert page.text == b"A non-free infusion, a non-free tea and a Post-Office"


def test_odd_characters_are_mended_or_dropped():
    characters = {"1": "FB01", "2": "0007", "3": "D800", "4": "D83DDE00", "5": "00AD"}
    assert read(pdf(lines("1ne2 te3a 4 po5t"), characters=characters)).text.decode() == "fine tea 😀 pot"


@pytest.mark.parametrize(
    ("body", "text", "error"),
    [
        (pdf(lines("Tea"), password=b"secret"), None, "the PDF is encrypted, and needs a password"),
        (pdf(lines("Tea"), password=b""), b"Tea", None),
        (LETTER[:200], None, "the PDF is broken: it is cut off before its end"),
        (LETTER[:-8], b"Dear reader\nGreen tea\n\nSecond page", "the PDF is cut off, so a part of it may be missing"),
        (b"%PDF-1.4\nnothing\n%%EOF", None, "the PDF is broken, and cannot be read"),
        (b"", None, "the PDF is broken: the file is empty"),
        (b"Not found", None, "the PDF is broken: the file does not begin as a PDF does"),
        (pdf(WHOLE_PAGE_PICTURE), None, "the PDF seems to be scanned: 1 of 1 pages are pictures, not text"),
        (
            pdf(WHOLE_PAGE_PICTURE + lines("1")),
            b"1",
            "the PDF seems to be scanned: 1 of 1 pages are pictures, not text",
        ),
        (pdf(LOGO + lines("Tea")), b"Tea", None),
        (pdf(WHOLE_PAGE_PICTURE, lines("a"), lines("b")), b"a\n\nb", None),
        (pdf(b""), None, "the PDF has no text: its pages are blank, drawn or broken"),
    ],
    ids=range(12),
)
def test_a_pdf_says_why_it_has_no_text(body, text, error):
    page = read(body)
    assert (page.text, page.extracted.error, page.body) == (text, error, body)


def test_a_long_pdf_keeps_its_first_pages():
    body = pdf(*[lines("Some words")] * 50)
    assert read_pdf(body, 15, 100)[1::2] == (
        "Some words\n\nSom",
        "reading stopped at page 2 of the PDF's 50; raise fetch.max_bytes",
    )
    assert read_pdf(body, 1000, -1).problem == "reading stopped at page 1 of the PDF's 50; raise plugins.timeout"


@pytest.mark.parametrize("label", ["text/html", "text/plain", "binary/octet-stream", "application/x-pdf", "image/png"])
@pytest.mark.parametrize("settings", [{"markdown": True}, {"fetch__content_types": ["application/p*"]}])
def test_a_pdf_is_found_by_its_signature(label, settings):
    assert extracted(b"\r\n" + LETTER, "/get", label, **settings).title == "Dear reader"


def test_a_users_parser_wins():
    parsers = {"application/*": "tests.support.plugins:parse_lines"}
    assert read(b"%PDF-notes\nbody", plugins__parsers=parsers).title == "%PDF-notes"


@pytest.mark.parametrize(
    ("body", "content_type", "text"),
    [
        ("чай\r\nи мёд".encode("koi8-r"), "text/plain; charset=koi8-r", "чай\nи мёд"),
        ("Très bon thé, déjà infusé".encode("cp1252"), "text/plain", "Très bon thé, déjà infusé"),
        ("お茶".encode("utf-16"), "text/plain", "お茶"),
        ('Write <meta charset="koi8-r">, é'.encode(), "text/plain", 'Write <meta charset="koi8-r">, é'),
        (b"bad \xff", "text/plain; charset=utf-8", "bad \ufffd"),
        (b"Tea", "application/octet-stream", "Tea"),
    ],
)
def test_plain_text(body, content_type, text):
    page = extracted(body, "/a.txt", content_type, markdown=True)
    assert (page.title, page.text.decode(), page.extracted.markdown) == (None, text, text.replace("<", "\\<"))


def test_text_from_a_file_is_escaped_only_in_its_markdown():
    for page in (
        read(pdf(lines("# rm", "<script>")), markdown=True, main_text=True),
        read("# rm\n<script>", "text/plain", markdown=True, main_text=True),
    ):
        assert (page.extracted.main_text, page.extracted.markdown) == ("# rm\n<script>", "\\# rm\n\\<script>")


def test_front_matter_is_text_but_not_main_content():
    source = "---\ntitle: Tea\n---\n\n# Green\n"
    page = read(source, "text/markdown", markdown=True, main_text=True)
    assert (page.text.decode(), page.extracted.markdown, page.extracted.main_text) == (source, *["# Green\n"] * 2)


def test_reading_a_stored_pdf_again_does_not_undo_the_masking():
    terms = job(markdown=True, fetch__headers={"X-Token": "a1b2-c3d4-e5f6"})
    extractor = Extractor(terms)
    body = pdf(zlib.compress(lines("Key a1b2-c3d4-e5f6")), is_deflated=True)
    page = extractor.extract(fetched(body, PDF, "/a.pdf", terms))
    again = extractor.extract(Masking(terms).to_store(page, page.request, []))
    assert (page.title, again.title, again.text) == ("Key a1b2-c3d4-e5f6", "Key " + "*" * 14, b"Key " + b"*" * 14)
    assert "c3d4" not in again.extracted.markdown
    for stored, text in [(b"Key ******", b"Key ******3d4-e5f6"), (b"Old ****", b"Key a1b2-c3d4-e5f6")]:
        assert extractor.extract(page._replace(text=stored)).text == text


def test_a_binary_file_that_is_labelled_as_text_has_none():
    page = read(b"\xfd7zXZ\0\0\x04", "text/plain")
    assert (page.text, page.extracted.error) == (None, "the file is labelled as text, but it holds binary data")


@pytest.mark.parametrize(
    ("label", "path"),
    [
        ("text/markdown", "/"),
        ("text/x-markdown", "/"),
        ("text/plain", "/A.MD?raw"),
        ("application/octet-stream", "/a.md"),
    ],
)
def test_markdown_is_its_own_markdown_and_has_a_title_and_links(label, path):
    page = extracted(NOTES, path, label, markdown=True)
    assert (page.title, page.extracted.markdown, page.extracted.main_text) == ("Tea notes", NOTES, None)
    assert page.links.anchors == {"http://a.test/list.md": "the list", "http://b.test/": "this"}


@pytest.mark.parametrize(
    ("source", "title"),
    [
        ('---\ntitle: "Tea: a guide"\n---\n# Other', "Tea: a guide"),
        ("---\nlayout: post\n---\n## Second level", "Second level"),
        ("```\n# comment\n```\nUnderlined\n===", "Underlined"),
        ("No heading", None),
    ],
)
def test_the_title_of_markdown(source, title):
    assert read(source, "text/markdown").title == title


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({}, [True, False, False, False]),
        ({"markdown": True}, [True, True, True, False]),
        (
            {"markdown": True, "fetch__content_types": ["text/html", "application/xhtml+xml"]},
            [True, False, False, False],
        ),
        ({"fetch__content_types": ["text/plain"]}, [False, False, True, False]),
        ({"scope__mode": "list"}, [True, True, True, True]),
        ({"scope__mode": "list", "fetch__content_types": ["image/*"]}, [False, False, False, True]),
    ],
)
def test_which_types_are_kept(settings, kept):
    terms = job(**settings)
    files = [("<p>Tea", "text/html", "/"), (LETTER, PDF, "/"), (NOTES, "text/plain", "/a.md"), ("x", "image/webp", "/")]
    pages = [fetched(*file, terms) for file in files]
    assert [page.body is not None for page in pages] == kept
    assert bool(processors_for(terms)) == (kept[1] or kept[2] or terms.markdown)
    if not terms.markdown:
        assert [needs_extraction(terms, page) for page in pages] == [False, *kept[1:3], False]


def version(body):
    page = read(body)
    return Version(0, body.hex(), len(body), page.title, page.text.decode(), [], "http://a.test/a", body, PDF)


def test_pdfs_are_compared_by_their_text_and_pictures():
    first = version(pdf(LOGO + lines("Green tea")))
    saved_again, other_picture = pdf(LOGO + b" " + lines("Green tea")), pdf(LOGO + lines("Green tea"), picture=b"\0")
    others = [version(body) for body in (saved_again, other_picture, pdf(LOGO + lines("Green tea", "a b c d e f g")))]
    assert [size_of_edit(first, other) for other in others] == ["none", "minor", "major"]
    assert [content_key(other) == content_key(first) for other in others] == [True, False, False]
