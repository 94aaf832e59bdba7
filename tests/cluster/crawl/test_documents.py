from tests.support.jobs import rows
from tests.support.pdfs import lines, pdf
from tests.support.server import response


def test_a_corpus_follows_the_links_of_its_documents_and_says_what_it_lacks(crawl, server, out):
    site = {
        "/": response(200, "<title>Home</title><a href=a.pdf>a</a><a href=locked.pdf>b</a><a href=c.png>c</a>"),
        "/a.pdf": response(200, pdf(lines("Price list"), links=["notes.md"]), content_type="application/pdf"),
        "/locked.pdf": response(200, pdf(lines("Secret"), password=b"word"), content_type="application/pdf"),
        "/notes.md": response(200, "# Notes", content_type="text/plain"),
        "/c.png": response(200, b"\x89PNG\r\n", content_type="image/png"),
    }
    server.add("a.test", site)
    summary = crawl(server.url("a.test"), markdown=True)
    assert rows(
        out, "select title, markdown, plugin_error from pages where url similar to '.*(pdf|md)' order by url"
    ) == [
        ("Price list", "Price list", None),
        (None, None, "the PDF is encrypted, and needs a password"),
        ("Notes", "# Notes", None),
    ]
    assert (summary.ended, summary.plugin_errors, summary.bodies_not_kept) == ("finished", 1, {"image/png": 1})
