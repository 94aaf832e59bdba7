"""Recognises walls: responses that stand in front of a page, such as a bot challenge or a request to log in again.

Some walls are known by their headers or their title. Any other shows only when many URLs suddenly look the same. So
each short response also gets an `Appearance`, which the scheduler compares with those of the origin's other responses.
"""

import re
from collections.abc import Iterable, Mapping

from raycrawl.records.content import Appearance
from raycrawl.web.http.headers import TEMPORARY_REDIRECTS
from raycrawl.web.similarity.sketches import are_far, are_near, sketch_of
from raycrawl.web.urls import after_origin, fingerprint, origin_of, path_of, route_as_path

LONGEST_STUB = 2048  # A page with more bytes of text than this gets no appearance.
_LONGEST_CHALLENGE = 8192
REFUSALS = (401, 403)
_HEADERS = {
    "x-amzn-waf-action": ("challenge", "captcha"),
    "cf-mitigated": ("challenge",),
    "x-vercel-mitigated": ("challenge",),
    "sg-captcha": ("challenge",),
}
_IS_CHALLENGE_TITLE = re.compile(
    r"(?:just a moment|one moment,? please|attention required|checking your browser|ddos-guard|human verification"
    r"|making sure you.re not a bot|pardon our interruption|(?:are you|verify(?:ing)? (?:that )?you are) (?:a )?"
    r"(?:human|robot)|robot check|bot verification|vercel security checkpoint)\W*(?:cloudflare)?",
    re.IGNORECASE,
).fullmatch
_SPEAKS_OF_A_CHECK = re.compile(
    rb"browser|javascript|cookies|captcha|verif|security|robot|\bbots?\b|human|blocked|challenge", re.IGNORECASE
).search
_IS_LOGIN = re.compile(
    r"(?i)[/_=-](?:log[-_]?[io]n|sign[-_]?[io]n|sso|o?auth(?:orize|enticate)?|anmelden|sessions?/new)(?:[/.?&]|$)"
).search
_HAS_DIGIT = re.compile(rb"\d").search
# This matches an id, an address or a time. The look-behind keeps the search linear.
_RANDOM = re.compile(r"(?<![\w.:-])(?=[\w.:-]{6})[\w.:-]*?\d[\w.:-]*+", re.ASCII)
_PICTURES = re.compile(rb"""<img\s[^<>]{0,500}?src=["']?([^\s"'<>]++)""", re.IGNORECASE).findall
_PASSWORD_FIELDS = re.compile(rb"""type=["']?password\b""", re.IGNORECASE).findall
_HEADINGS = re.compile(rb"<h1[^<>]*+>([^<]*+)", re.IGNORECASE).findall
_ASKS_TO_LOG_IN = re.compile(r"\b(?:log|sign)[ -]?[io]n\b|anmeld|connexion|iniciar sesi", re.IGNORECASE).search


def wall_in_headers(headers: Mapping[str, str]) -> str | None:
    """Says in words which header shows the response to be a bot challenge. Returns None if none does."""
    for name, values in _HEADERS.items():
        if name in headers and (value := headers[name].strip().lower()) in values:
            return f"a bot challenge ({name}: {value})"
    return None


def wall_in_page(title: str | None, text: bytes, html: bytes) -> str | None:
    """Says in words that the page is a known bot challenge, or returns None.

    A poem may be called "Just a moment", so the page must also be short and speak of a check.
    """
    if title and len(text) <= _LONGEST_CHALLENGE and _IS_CHALLENGE_TITLE(title) and _SPEAKS_OF_A_CHECK(text or html):
        return f"a bot challenge ({title})"
    return None


def looks_like_login(url: str) -> bool:
    return _IS_LOGIN(after_origin(url)) is not None


def lost_login(url: str, status: int, location: str | None) -> str | None:
    """Says in words that a request with a login was refused or sent to a login page, or returns None."""
    if status == 401:
        return "the login was refused (HTTP 401)"
    if location and looks_like_login(location) and not looks_like_login(url):
        return f"the login was lost (a redirect to {location.partition('?')[0][:200]})"
    return None


def login_form(url: str, title: str | None, text: bytes, html: bytes) -> str | None:
    """Says in words that a request with a login got a login form in place of its page, or returns None.

    A form for changing one's password does not count. It has several password fields.
    """
    if len(text) > LONGEST_STUB or len(_PASSWORD_FIELDS(html)) != 1 or looks_like_login(url):
        return None
    headings = [title or "", *(heading.decode(errors="replace") for heading in _HEADINGS(html))]
    return "the login was lost (a login form in place of the page)" if any(map(_ASKS_TO_LOG_IN, headings)) else None


def appearance_of_refusal(status: int, location: str | None) -> Appearance | None:
    """The appearance of a 401, a 403 or a temporary redirect. Other responses without a page have none."""
    if status in REFUSALS:
        return Appearance(f"HTTP {status}", "refusal")
    if status in TEMPORARY_REDIRECTS and location:
        path = path_of(route_as_path(location))[:200]
        return Appearance(f"a redirect to {origin_of(location)}{_without_ids(path)}", "refusal")
    return None


def appearance_of_page(
    url: str, title: str | None, text: bytes, html: bytes, links: Iterable[str]
) -> Appearance | None:
    """The appearance of a short page, leaving out its numbers and its own URL. A long page has none."""
    if len(text) > LONGEST_STUB:
        return None
    paths = {route_as_path(link).partition("?")[0] for link in links} - {route_as_path(url).partition("?")[0]}
    pictures = b" ".join(_PICTURES(html)).decode(errors="replace")
    references = fingerprint(_without_ids(" ".join([*sorted(map(after_origin, paths)), pictures.replace(".", "/")])))
    own_path = after_origin(url).encode()
    words = (text if own_path == b"/" else text.replace(own_path, b"0")).split(b" ")
    without_numbers = b" ".join([word if word.isalpha() or not _HAS_DIGIT(word) else b"#" for word in words])
    appearance = appearance_of_stored(title, sketch_of(without_numbers))
    leads_on = any(path.startswith(origin_of(url) + "/") for path in paths)
    return appearance._replace(kind="page" if leads_on else "stub", references=references)


def appearance_of_stored(title: str | None, sketch: bytes | None) -> Appearance:
    """The appearance of a page of which only the stored title and sketch are known."""
    return Appearance(f'one page, titled "{_without_ids((title or "")[:200])}"', "page", sketch)


def are_alike(one: Appearance | None, other: Appearance | None) -> bool:
    """Whether two responses look the same, apart from a random id or the URL that was asked for.

    A text of a few words has no sketch, so two such texts are alike if their labels and references are.
    """
    if one is None or other is None or one.label != other.label or one.references != other.references:
        return False
    return are_near(one.sketch, other.sketch) if one.sketch and other.sketch else one.sketch == other.sketch


def are_unlike(page: Appearance | None, other: Appearance) -> bool:
    """Whether they differ by so much that a clock or an advertisement could not turn the page into the other."""
    if page is None or page.label != other.label:
        return True
    return page.kind != other.kind and are_far(page.sketch, other.sketch)


def _without_ids(text: str) -> str:
    """The text with `#` in place of each id, address or time, which may differ between two responses."""
    return _RANDOM.sub("#", text)
