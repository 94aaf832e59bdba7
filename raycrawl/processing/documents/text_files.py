"""Reading plain text and Markdown. The text of a Markdown file is its source."""

from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from raycrawl.processing.documents.content import DocumentContent
from raycrawl.web.charsets import decode_text
from raycrawl.web.main_content.text_files import split_front_matter
from raycrawl.web.media_types import SNIFFED_BYTES

_MAX_PARSED = 1_000_000  # The parser is in Python, and more characters could use up a page's time limit.
_MARKDOWN = MarkdownIt("commonmark").enable("table")


def read_text(body: bytes, content_type: str, url: str) -> DocumentContent:
    """`content_type` is the whole header."""
    text = decode_text(body, content_type, url)
    if "\0" in text[:SNIFFED_BYTES]:  # Many servers call every unknown file plain text.
        return DocumentContent(problem="the file is labelled as text, but it holds binary data")
    return DocumentContent(text=text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "") or None)


def read_markdown(body: bytes, content_type: str, url: str) -> DocumentContent:
    """The title is that of the front matter, or else the first heading. One of the top level is preferred."""
    content = read_text(body, content_type, url)
    settings, source = split_front_matter(content.text or "")
    if len(source) > _MAX_PARSED:
        source = source[:_MAX_PARSED].rpartition("\n")[0]
        content = content._replace(problem=f"links were read only from the first {_MAX_PARSED:,} characters")
    tree = LexborHTMLParser(_MARKDOWN.render(source))
    title = settings.get("title")
    if not isinstance(title, str):
        heading = tree.css_first("h1") or tree.css_first("h2, h3, h4, h5, h6")
        title = heading.text() if heading else ""
    links = [(a.attributes["href"] or "", a.attributes.get("rel") or "", a.text()) for a in tree.css("a[href]")]
    return content._replace(title=" ".join(title.split()) or None, anchors=links)
