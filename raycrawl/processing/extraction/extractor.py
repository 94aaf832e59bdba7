"""What a job's selectors and plug-ins make of a page. A step that raises marks the page, and the others still run."""

import json
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from pydantic_core import to_json

from raycrawl.config import plugins
from raycrawl.config.fields import MAX_COLUMNS, checked_field_name, kind_of
from raycrawl.config.job import Job
from raycrawl.config.plugins import Page, Parsed
from raycrawl.processing.body_limits import reads_json
from raycrawl.processing.documents.content import DocumentContent, with_content
from raycrawl.processing.documents.reader import PDF_MEMORY_BYTES, read_document
from raycrawl.records.fetches import Extracted, Fetch
from raycrawl.records.links import Links
from raycrawl.records.outcomes import Outcome
from raycrawl.web.extraction.checks import check_selections
from raycrawl.web.extraction.document import Document
from raycrawl.web.extraction.fields import FieldReader, Row
from raycrawl.web.extraction.follow import Follower, limits_links
from raycrawl.web.extraction.json_values import json_of_body
from raycrawl.web.html.xhtml import html_of
from raycrawl.web.media_types import DOCUMENT_TYPES, HTML_TYPES, MARKDOWN, PDF, is_json, true_type
from raycrawl.web.parameters import LinkCleaner
from raycrawl.web.similarity.features import with_fields, with_records

_MAX_FIELDS_BYTES = 64 * 2**20


def check_extraction(job: Job) -> None:
    """Raise BadInput if the job's selectors or plug-ins cannot work on this machine."""
    check_selections(job)
    plugins.check(job.import_paths, job.plugins.path)


def has_content(fetch: Fetch) -> bool:
    """Whether the fetch is a page with a body, which is what extraction works on."""
    return fetch.body is not None and fetch.request.rules.is_page and fetch.result.outcome is Outcome.OK


def needs_extraction(job: Job, fetch: Fetch) -> bool:
    """A page that came only in part gets no fields, but `follow` must still limit the links that were read from it."""
    if not job.extracts:
        return has_content(fetch) and _type_of(fetch) in DOCUMENT_TYPES
    is_part = fetch.body is not None and fetch.request.rules.is_page and bool(fetch.link_count.found)
    return has_content(fetch) or (is_part and limits_links(job, fetch.request.url))


def without_extraction(job: Job, fetch: Fetch, error: str) -> Fetch:
    """The page as it is stored if extraction crashed. If `follow` would have limited its links, it keeps none."""
    if _type_of(fetch) == PDF:
        error += f"; the PDF may be broken, or too complex to read in time and in {PDF_MEMORY_BYTES >> 20} MiB"
    return _without_limited_links(job, fetch)._replace(extracted=Extracted(error=error))


def _type_of(fetch: Fetch) -> str | None:
    return true_type(fetch.content_type, fetch.body or b"", fetch.request.url)


def _without_limited_links(job: Job, fetch: Fetch) -> Fetch:
    is_limited = fetch.link_count.found and limits_links(job, fetch.request.url)
    return fetch._replace(links=Links(assets=fetch.links.assets)) if is_limited else fetch


class Extractor:
    """Runs a job's `extract`, `items`, `follow`, main content and page plug-ins on one page at a time.

    HTML, or the DOM of a rendered page, gets the selectors and the search for its content. JSON gets the JMESPath
    expressions. All but HTML gets the user's parser for its type, or else the built-in reader of documents. The
    processor runs last, and sees the fields so far. The results and any errors go into `Fetch.extracted`, and `follow`
    changes `Fetch.links`.

    Making an Extractor imports the user's code, and nothing here limits its time, so a crawl uses it only inside a
    `PluginProcess`.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._cleaner = LinkCleaner(job.parameters)
        self._plugins = {
            key: plugins.load(path, key, job.plugins.path)
            for key, path in job.import_paths.items()
            if key.startswith(("plugins.processor", "plugins.parsers"))
        }
        self._main_content_of: Callable[..., Extracted] | None = None
        if job.finds_main_content:  # The import takes 50 ms, which the driver and the fetch tasks need not spend.
            from raycrawl.processing.extraction.main_content import main_content_of

            self._main_content_of = main_content_of
        self._follower = Follower(job)
        self._reads_json = reads_json(job)
        self._errors: list[str] = []
        self._fields: dict[str, Any] = {}

    def extract(self, fetch: Fetch) -> Fetch:
        url = fetch.request.url
        headers = fetch.headers or {}
        body = fetch.body or b""
        content_type, html = _type_of(fetch), ""
        self._errors, self._fields = [], {}

        def page() -> Page:
            return Page(
                url=url,
                status=fetch.result.status or 0,
                headers=headers,
                content_type=content_type,
                body=body,
                html=html,
                title=fetch.title,
                text=None if fetch.text is None else fetch.text.decode(),
                json_ld=json.loads(fetch.metadata.json_ld or "[]"),
                fields=dict(self._fields),
            )

        document = self._document_of(fetch, content_type)
        if fetch.result.outcome is not Outcome.OK:
            return self._follow(fetch, document)
        reader = FieldReader(document)
        if self._job.extract and (document.html is not None or document.json is not None):
            self._fields |= self._attempt("extract", reader.fields, self._job.extract) or {}
        items = {
            name: rows
            for name, item in self._job.items.items()
            if (rows := self._attempt(f"items.{name}", reader.items, name, item)) is not None
        }
        parser = self._parser_of(content_type, fetch.content_type)
        if document.html is not None:
            html = document.html.decode(errors="replace")
        elif parser:
            fetch = self._attempt(parser, self._parse, parser, page(), fetch) or fetch
        elif content_type in DOCUMENT_TYPES and document.json is None:
            fetch = self._attempt("document", self._read_document, fetch, content_type) or fetch
        # A user's parser may write Markdown, so its text is not escaped.
        extracted = self._main_content(fetch, document, is_markdown=content_type == MARKDOWN or bool(parser))
        fetch = self._follow(fetch, document)
        if processor := self._plugins.get("plugins.processor"):
            self._attempt("plugins.processor", lambda: self._add_fields(processor(page())))
        fetch = fetch._replace(extracted=extracted._replace(unconverted=tuple(reader.unconverted.items())))
        return self._with_results(fetch, items, is_json=document.json is not None)

    def _with_results(self, fetch: Fetch, items: Mapping[str, list[Row]], *, is_json: bool) -> Fetch:
        """Add the fields, items and errors to the page. Fields and items also count when pages are compared."""
        columns = tuple((name, kind_of(value)) for name, value in self._fields.items()) + self._columns_of(items)
        fields = to_json(self._fields).decode() if self._fields else None
        items_text = self._attempt("items", _as_json, items) if items else None
        if (fields or items_text) and (fetch.result.features or fetch.result.hashes):
            fetch = fetch._replace(
                result=with_fields(fetch.request.url, fetch.result, (fields or "") + (items_text or ""))
            )
        if items_text and any(rows and self._job.items[name].selector != "html" for name, rows in items.items()):
            fetch = fetch._replace(result=with_records(fetch.result, items_text, is_json=is_json))
        error = "; ".join(self._errors) or None
        extracted = fetch.extracted._replace(fields=fields, items=items_text, columns=columns, error=error)
        return fetch._replace(extracted=extracted)

    def _main_content(self, fetch: Fetch, document: Document, *, is_markdown: bool) -> Extracted:
        if self._main_content_of is None:
            return Extracted()
        key = "markdown" if self._job.markdown else "main_text"
        found = self._attempt(key, self._main_content_of, self._job, document, fetch.text, is_markdown) or Extracted()
        self._errors += [found.error] if found.error else []
        return found

    def _document_of(self, fetch: Fetch, content_type: str | None) -> Document:
        url = fetch.request.url
        body = fetch.body or b""
        language = fetch.metadata.language
        label = (fetch.headers or {}).get("content-type", "")
        if fetch.dom is not None:
            return Document(url, len(fetch.dom), html=fetch.dom, language=language)
        if self._reads_json and is_json(fetch.content_type, body):
            try:
                return Document(url, len(body), json=json_of_body(body, label, url), language=language)
            except ValueError as error:
                self._errors.append(f"json: {error}")
                return Document(url, len(body))
        html = html_of(body, label, url).utf8 if content_type in HTML_TYPES else None
        return Document(url, len(html or b""), html=html, language=language)

    def _follow(self, fetch: Fetch, document: Document) -> Fetch:
        if not self._job.follow:
            return fetch
        followed: Fetch | None = self._attempt("follow", self._follower.follow, fetch, document, self._errors.append)
        return followed or _without_limited_links(self._job, fetch)

    def _columns_of(self, items: Mapping[str, list[Row]]) -> tuple[tuple[str, str], ...]:
        """The kinds of the item fields that come from JSON and have no `type`. Only their values can tell."""
        columns = {
            (f"{name}\0{column}", kind_of(row[column]))
            for name, rows in items.items()
            for column, field in self._job.items[name].fields.items()
            if field.json_path and field.type is None
            for row in rows
        }
        return tuple(sorted(columns))

    def _parser_of(self, *content_types: str | None) -> str | None:
        """Return the job key of the parser for any of the types. A pattern with fewer wildcards wins."""
        patterns = sorted(self._job.plugins.parsers, key=lambda pattern: pattern.count("*"))
        matching = (p for p in patterns for name in content_types if name and fnmatchcase(name, p))
        return next((f"plugins.parsers.{pattern}" for pattern in matching), None)

    def _attempt(self, key: str, step: Callable[..., Any], *arguments: Any) -> Any:
        """Run a step. If it raises, note the error under the job key `key`, and return None."""
        try:
            return step(*arguments)
        except BaseException as error:  # This includes a plug-in's call of sys.exit.
            self._errors.append(plugins.describe_error(key, error))
            return None

    def _parse(self, key: str, page: Page, fetch: Fetch) -> Fetch:
        parsed = self._plugins[key](page)
        if not isinstance(parsed, Parsed):
            raise TypeError(f"a parser returns a raycrawl.Parsed, not {type(parsed).__name__}")
        are_strings = isinstance(parsed.title, str | None) and isinstance(parsed.text, str | None)
        if isinstance(parsed.links, str) or not are_strings:
            raise TypeError("title and text are strings, and links is a list of them")
        content = DocumentContent(parsed.title, parsed.text, ((link, "", "") for link in parsed.links))
        fetch = with_content(fetch, content, self._cleaner)
        self._add_fields(parsed.fields)
        return fetch

    def _read_document(self, fetch: Fetch, content_type: str) -> Fetch:
        content = read_document(self._job, fetch, content_type)
        if content.problem:
            self._errors.append(content.problem)
        return with_content(fetch, content, self._cleaner)

    def _add_fields(self, fields: object) -> None:
        """Keep what a plug-in returned, as JSON values. A bad name raises, but only after the others are kept."""
        if fields is None:
            return
        if not isinstance(fields, Mapping):
            raise TypeError(f"fields are a dict, not {type(fields).__name__}")
        text = to_json(dict(fields), inf_nan_mode="null", fallback=_from_numpy)
        if len(fields) > MAX_COLUMNS or len(text) > _MAX_FIELDS_BYTES:
            raise ValueError(f"a page may have {MAX_COLUMNS} fields, of {_MAX_FIELDS_BYTES >> 20} MiB in all")
        refusal = None
        for name, value in json.loads(text).items():
            try:
                self._fields[checked_field_name(name)] = value
            except ValueError as error:
                refusal = refusal or error
        if refusal:
            raise refusal


def _as_json(items: Mapping[str, list[Row]]) -> str:
    if len(text := to_json(items)) > _MAX_FIELDS_BYTES:
        raise ValueError(f"a page's items may take {_MAX_FIELDS_BYTES >> 20} MiB in all")
    return text.decode()


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a field cannot hold a {type(value).__name__}")
    return value.tolist()
