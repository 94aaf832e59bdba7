"""Turning `focus.examples` into keywords. An example is a file, or a URL whose page the crawl has fetched."""

import math
from collections.abc import Callable
from pathlib import Path

from raycrawl.config.job import Job, Scope
from raycrawl.errors import BadInput
from raycrawl.inputs.files import UnreadableFile, open_input
from raycrawl.store.files.folder import Folder, Run
from raycrawl.store.query.reader import Reader
from raycrawl.web import charsets
from raycrawl.web.documents.pages import Source, read_page
from raycrawl.web.media_types import HTML_TYPES, true_type
from raycrawl.web.topics import keywords_of
from raycrawl.web.urls import normalise_route

_MAX_BYTES = 256 * 1024
_OTHERS = 20  # The examples are contrasted with at most this many ordinary pages.
_MAX_HOPS = 10

Text = tuple[str, str]  # These are a title and a text.


def example_urls(job: Job) -> list[str]:
    return [url for url in map(normalise_route, job.focus.examples) if url]


def read_example_file(name: str) -> Text:
    """The file is a saved page, so it is decoded as a fetched page is, by the charset that it declares."""
    try:
        with open_input(Path(name), "the example") as file:
            body = file.read(_MAX_BYTES)
    except UnreadableFile as error:
        raise BadInput(
            f"focus.examples: {name[:200]} is no HTTP(S) URL, and cannot be read as a file: {error.cause}"
        ) from None
    text = charsets.decode(body).utf8
    kind = true_type(None, body)
    if kind in HTML_TYPES:
        page = read_page(Source("http://example.test/", text))
        return page.title or "", page.text.decode()
    if kind or b"\0" in text:
        raise BadInput(f"focus.examples: {name} is neither HTML nor text")
    return "", text.decode(errors="replace")


class ExampleReader(Reader):
    """Finds out which examples a crawl still has to fetch, and reads the texts of those that it has."""

    def run_for_examples(self, run: Run) -> Run | None:
        """Return a short run that fetches the examples, or None if they are already stored.

        They need a run of their own, because no link can be scored before the topic is known.
        """
        job = run.job
        urls = example_urls(run.job)
        unsettled = "select unnest(?) except select url from _settled where state <> 'skipped' or reason = 'robots'"
        if not (urls and self._rows(unsettled, urls)):
            return None
        limits = job.limits.model_copy(update={"max_depth": None})
        changes = {"order": "bfs", "scope": Scope(mode="any"), "limits": limits, "budgets": False, "sitemaps": False}
        return run._replace(job=job.model_copy(update=changes), only=frozenset(urls))

    def run_for_contrast(self, run: Run) -> Run | None:
        """Return a short run that fetches some ordinary pages, or None if enough are stored.

        Those pages show which words are common on the site, and so are no keywords.
        """
        job = run.job
        urls = example_urls(run.job)
        most = job.limits.max_pages or math.inf
        wanted = min(len(urls) + int(min(_OTHERS, most / 10)), most)
        limits = job.limits.model_copy(update={"max_pages": wanted})
        is_due = self.value("select count(*) from _pages") < wanted
        return run._replace(job=job.model_copy(update={"order": "bfs", "limits": limits})) if is_due else None

    def texts(self, urls: list[str]) -> tuple[list[Text], list[str]]:
        """Return the texts of the examples, wherever they redirect to, and those of the crawl's first other pages."""
        urls = urls or [""]
        for _ in range(_MAX_HOPS):
            query = "select url, links[1].target from _current where outcome = 'redirect' and url in ?"
            if not (moved := dict(self._rows(query, urls))):
                break
            urls = [moved.get(url, url) for url in urls]
        others = f"""
            select text from _pages where fetch_id in (
                select fetch_id from _pages where url not in ? order by run, fetched_at limit {_OTHERS}
            ) and text is not null"""
        examples = self._rows("select coalesce(title, ''), text from _pages where text <> '' and url in ?", urls)
        return examples, [text for (text,) in self._rows(others, urls)]


def with_examples_read(job: Job, crawl: Folder | None, notify: Callable[[str], None]) -> Job:
    """Return the job with the keywords that its examples give added to `focus.keywords`."""
    if not job.focus.examples:
        return job
    urls = example_urls(job)
    fetched, others = ExampleReader(crawl).texts(urls) if crawl else ([], [])
    files = [read_example_file(name) for name in job.focus.examples if not normalise_route(name)]
    if len(fetched) < len(set(urls)):
        notify(f"focus.examples: only {len(fetched)} of the {len(set(urls))} URLs gave a page with text")
    learned = keywords_of(fetched + files, others)
    if not (keywords := list(dict.fromkeys(job.focus.keywords + learned))):
        raise BadInput("focus.examples gave no words to go by; `raycrawl why` tells what became of a URL")
    notify(f"the topic's keywords: {', '.join(keywords)}")
    return job.model_copy(update={"focus": job.focus.model_copy(update={"keywords": keywords})})
