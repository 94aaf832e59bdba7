"""Fills the columns `main_text`, `markdown` and `detected_language`, as far as the job asks for them."""

from raycrawl.config.job import Job
from raycrawl.records.fetches import Extracted
from raycrawl.web.extraction.document import Document
from raycrawl.web.main_content.content import MainContent
from raycrawl.web.main_content.languages import language_of
from raycrawl.web.main_content.text_files import markdown_of_text, split_front_matter


def main_content_of(job: Job, document: Document, text: bytes | None, is_markdown: bool) -> Extracted:
    """`text` and `is_markdown` describe a page that is not HTML."""
    return _of_file(job, (text or b"").decode(), is_markdown) if document.html is None else _of_html(job, document)


def _of_file(job: Job, text: str, is_markdown: bool) -> Extracted:
    """A file that is not HTML has no menus, so all of its text is main content."""
    if is_markdown:
        _, text = split_front_matter(text)
    if not text.strip():
        return Extracted()
    markdown = markdown_of_text(text) if job.markdown and not is_markdown else text
    return Extracted(
        main_text=text if job.main_text else None,
        markdown=markdown if job.markdown else None,
        detected_language=language_of(text),
    )


def _of_html(job: Job, document: Document) -> Extracted:
    content = MainContent(document.tree, document.url, document.size, job.content)
    is_missing = job.content is not None and not content.is_selected
    return Extracted(
        main_text=content.plain_text() if job.main_text else None,
        markdown=content.markdown() if job.markdown else None,
        detected_language=content.language(),
        error="content: the selector matches nothing, so the main content was found without it" if is_missing else None,
    )
