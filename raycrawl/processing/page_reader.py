"""Reading the body of a page: its title, text, links and metadata, and whether it is really a wall."""

from collections.abc import Callable
from itertools import islice

from raycrawl.config.job import Job
from raycrawl.processing.body_limits import BodyLimits
from raycrawl.processing.inspections import inspected_file, inspected_page
from raycrawl.processing.steps import Steps, finish
from raycrawl.processing.unrendered import as_shell, left_plain
from raycrawl.records.content import Appearance
from raycrawl.records.fetches import Fetch, PageMetadata, Result
from raycrawl.records.forms import TEXT_FOR_WORDS, Form, FormFindings
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import Need, Unrendered
from raycrawl.web.charsets import UTF8
from raycrawl.web.documents import walls
from raycrawl.web.documents.links import anchors_in_headers, with_links_of_file
from raycrawl.web.documents.metadata import language_tag
from raycrawl.web.documents.pages import HtmlPage, Source, TooComplex, read_page
from raycrawl.web.documents.shells import need_of
from raycrawl.web.forms.parser import forms_in
from raycrawl.web.forms.results import MAX_ROWS, rows_of
from raycrawl.web.forms.usage import FormRules
from raycrawl.web.html.markup import Markup
from raycrawl.web.html.xhtml import html_of
from raycrawl.web.http.headers import canonical_link, media_type, retry_after, robots_directives
from raycrawl.web.http.logins import NamedHosts
from raycrawl.web.http.payloads import has_payload
from raycrawl.web.http.validators import is_static_file
from raycrawl.web.media_types import HTML_TYPES, true_type
from raycrawl.web.parameters import LinkCleaner
from raycrawl.web.topics import Topic
from raycrawl.web.urls import resolve


class PageReader:
    """Reads a body that came with a 2xx status. HTML is parsed with `parse`, and other types are only described."""

    def __init__(self, job: Job, limits: BodyLimits, parse: Callable[[bytes], Markup]) -> None:
        self._limits, self._parse, self._checks_links = limits, parse, job.check_links
        self._hosts = NamedHosts(job)
        self._cleaner = LinkCleaner(job.parameters)
        self.topic = Topic(job.focus.keywords) if job.focus.keywords else None
        self._render_mode = job.render_mode
        self._form_rules, self._submits_forms = FormRules(job), job.forms.submit

    def read(self, fetch: Fetch, headers: dict[str, str], body: bytes) -> Steps[Fetch]:
        """A page that may need rendering gets `unrendered`, and is complete as a plain page all the same."""
        url = fetch.request.url
        content_type = true_type(fetch.content_type, body, url)
        is_json = self._limits.is_wanted_json(fetch.request, fetch.content_type, body)
        kept = body if is_json or self._limits.keeps_body(fetch.content_type, content_type) else None
        if is_json or content_type not in HTML_TYPES:
            fetch = with_links_of_file(fetch)
            directives, canonical = _said_in_headers(url, headers)
            fetch = fetch._replace(body=kept, canonical=canonical, links=self._cleaner.links(fetch.links))
            return as_file(described_by_headers(fetch, headers, directives), headers, body)
        html, encoding = html_of(body, headers.get("content-type", ""), url)
        page, parsed = yield from self._read_html(fetch, html, encoding, kept, None)
        if parsed is None or has_payload(url):  # A page that waits for a browser may have to be requested again.
            return page
        # The server does not see a route, so whatever it sent, only scripts can make this page's own content.
        need = Need.SHELL if "#" in url and parsed.scripts else need_of(parsed, html)
        stored = fetch.request.stored_version
        is_wanted = need is not Need.NONE or self._render_mode == "always" or (stored and stored.needs_browser)
        if not is_wanted or page.result.outcome is not Outcome.OK:
            return page
        if self._render_mode == "never":
            is_needed = need is Need.SHELL or (need is Need.UNCLEAR and stored is not None and stored.needs_browser)
            return left_plain(page, "render.mode is never; set it to auto", is_needed=True) if is_needed else page
        page = as_shell(page) if need is Need.SHELL else page
        if not fetch.request.rules.is_rendered:
            return page
        result = page.result._replace(wants_browser=True)
        return page._replace(result=result, unrendered=Unrendered(need, body, encoding))

    def read_dom(self, fetch: Fetch, dom: bytes, encoding: str = UTF8) -> Fetch:
        """`encoding` is the one that the page came in, which a browser also uses for the queries of its links.

        Parameter rules learn nothing from a rendered page, since the probes that check them see its shell.
        """
        page, _ = finish(self._read_html(fetch, dom, encoding, fetch.body, dom))
        return page._replace(result=page.result._replace(hashes=None))

    def _read_html(
        self, fetch: Fetch, html: bytes, encoding: str, kept: bytes | None, dom: bytes | None
    ) -> Steps[tuple[Fetch, HtmlPage | None]]:
        """`html` is in UTF-8, and is the same as `dom` if the page was rendered. `kept` is the body to store.

        The parsed page is None if the response is a wall, or is too complex.
        """
        request, result, url = fetch.request, fetch.result, fetch.request.url
        headers = fetch.headers or {}
        directives, canonical = _said_in_headers(url, headers)
        yield len(html)
        try:
            markup = self._parse(html)
        except TooComplex as error:
            result = result._replace(outcome=Outcome.TOO_COMPLEX, error=str(error))
            return fetch._replace(result=result, body=kept), None
        yield len(html)
        source = Source(
            url,
            html,
            encoding,
            directives,
            anchors_in_headers(headers),
            has_login=self._hosts.has_login(url),
            wants_assets=self._checks_links and request.rules.is_page,
            is_rendered=dom is not None,
        )
        page = read_page(source, markup)
        if sign := walls.wall_in_page(page.title, page.text, html):
            return as_wall(fetch, sign), None
        if self._hosts.has_own_login(url) and (sign := walls.login_form(url, page.title, page.text, html)):
            return as_wall(fetch, sign), None
        links = self._cleaner.links(page.links)
        result = inspected_page(request, result, page.title, html)
        if dom is None and is_static_file(headers):
            result = result._replace(is_static=True)
        if not page.soft_404 and (
            appearance := walls.appearance_of_page(url, page.title, page.text, html, links.anchors)
        ):
            result = result._replace(appearance=appearance)
        metadata = page.metadata
        if "content-language" in headers and not metadata.language:
            metadata = metadata._replace(language=language_tag(headers["content-language"]))
        fetch = fetch._replace(
            result=result,
            body=kept,
            dom=dom,
            title=page.title,
            text=page.text,
            noindex=page.noindex,
            links=links,
            canonical=page.canonical or canonical,
            soft_404=page.soft_404,
            relevance=self.topic.of_page(page.title, page.text.decode()) if self.topic else None,
            link_count=page.link_count,
            metadata=metadata,
        )
        return self._with_forms(fetch, forms_in(url, html, encoding, markup.forms), html), page

    def _with_forms(self, fetch: Fetch, forms: list[Form], html: bytes) -> Fetch:
        """Add the page's forms. If the job submits forms, also add what the shard's searches need of the page."""
        request = fetch.request
        if forms:
            default_refusal = None if self._submits_forms else "not_enabled"
            forms = [form._replace(refusal=self._form_rules.refusal(form) or default_refusal) for form in forms]
            fetch = fetch._replace(forms=forms)
        if not self._submits_forms:
            return fetch
        if request.inspection and request.inspection.submission:
            barred = fetch.links.unsafe | (set() if self._hosts.is_own(request.url) else fetch.links.nofollow)
            allowed = ((url, text) for url, text in fetch.links.anchors.items() if url not in barred)
            links = tuple(islice(allowed, MAX_ROWS))
            findings = FormFindings(links=links, rows=rows_of(html.decode(errors="replace")))
        else:
            text = (fetch.text or b"")[:TEXT_FOR_WORDS].decode(errors="ignore")
            findings = FormFindings(tuple(form for form in forms if not form.refusal), text)
        return fetch._replace(result=fetch.result._replace(form_findings=findings))


def _said_in_headers(url: str, headers: dict[str, str]) -> tuple[set[str], str | None]:
    """The robots directives and the canonical URL."""
    directives = robots_directives(headers["x-robots-tag"]) if "x-robots-tag" in headers else set()
    canonical = canonical_link(headers["link"]) if "link" in headers else None
    return directives, canonical and resolve(url, canonical)


def described_by_headers(fetch: Fetch, headers: dict[str, str], directives: set[str]) -> Fetch:
    """For a response that is no HTML page, so that only its headers say anything about it."""
    metadata = PageMetadata("noarchive" in directives, language=language_tag(headers.get("content-language")))
    return fetch._replace(noindex="noindex" in directives, metadata=metadata)


def as_file(fetch: Fetch, headers: dict[str, str], body: bytes | None) -> Fetch:
    return fetch._replace(result=inspected_file(fetch.request, fetch.result, headers, body))


def as_wall(fetch: Fetch, sign: str) -> Fetch:
    """Mark a response as a wall that is known by sight. Nothing of a wall is kept or followed."""
    old = fetch.result
    headers = fetch.headers or {}
    result = Result(
        Outcome.WALL,
        old.status,
        old.duration,
        error=sign,
        retry_after=retry_after(headers, fetch.started + old.duration),
        appearance=Appearance(sign, "known"),
        size=old.size,
    )
    return fetch._replace(result=result, body=None, content_type=media_type(headers))
