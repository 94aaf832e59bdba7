"""Fills the columns `main_text`, `markdown` and `detected_language`, as far as the job asks for them."""

from raycrawl.config.job import Job
from raycrawl.records.fetches import Extracted
from raycrawl.web.extraction.document import Document
from raycrawl.web.languages import language_of
from raycrawl.web.main_content.content import MainContent


def main_content_of(job: Job, document: Document, text: bytes | None) -> Extracted:
    """`text` is all the text of a page that is not HTML. Such a file has no menus, so all of it is main content."""
    if document.html is None:
        whole = (text or b"").decode() or None
        return Extracted(
            main_text=whole if job.main_text else None,
            markdown=whole if job.markdown else None,
            detected_language=whole and language_of(whole),
        )
    content = MainContent(document.tree, document.url, document.size, job.content)
    is_missing = job.content is not None and not content.is_selected
    return Extracted(
        main_text=content.plain_text() if job.main_text else None,
        markdown=content.markdown() if job.markdown else None,
        detected_language=content.language(),
        error="content: the selector matches nothing, so the main content was found without it" if is_missing else None,
    )
