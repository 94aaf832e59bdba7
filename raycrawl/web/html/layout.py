"""Measures what a page holds in its main area, and finds the empty places there that a script may fill.

The *main area* is all but the page's surroundings: its header, menus, footer and notices, which are known by their
tags, roles and names. A *mount point* is an element that is named as the root of an application or of the content.
A *slot* is any other container that a script could find by its id or its data attributes, or a custom element.
"""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from raycrawl.web.html.content import raw_attributes_of
from raycrawl.web.html.entities import unescape
from raycrawl.web.html.tokens import Token, tokens_of

MOUNT_ID = (
    r"_{0,3}(?:(?:[a-z]{1,12}[-_])?(?:app|root)(?:[-_]?(?:root|container|mount))?|(?:main[-_]?|page[-_]?)?content"
    r"|main|application|next|nuxt|gatsby|svelte|mount|view|outlet|swagger-ui|redoc(?:-container)?)"
)
_IS_MOUNT_ID = re.compile(MOUNT_ID).fullmatch
_IS_MOUNT_TAG = re.compile(r"main|redoc|[a-z]+-(?:root|app|view|outlet)").fullmatch
_NAMES_ROOT = re.compile("app|root|next|nuxt|gatsby|svelte").search
_MOUNT_ATTRIBUTES = frozenset(["ng-view", "data-ng-view", "ui-view", "data-reactroot", "data-app", "v-cloak"])

_VOID = frozenset("area base br col embed frame hr img input link meta param source track wbr".split())
_CONTAINERS = frozenset("div section article ul ol dl table tbody pre h1".split())
_MEDIA = frozenset("img canvas video audio iframe frame object embed input textarea select".split())
_SURROUNDING_TAGS = frozenset("header nav footer aside dialog template svg button".split())
_SURROUNDING_ROLES = frozenset("banner navigation contentinfo complementary dialog alertdialog search".split())
_NAMES_SURROUNDINGS = re.compile(
    r"(?:^|\s)(?:(?:site|page|main|top|global|app)[-_]?)?"
    r"(?:header|masthead|nav|navbar|navigation|menu|topbar|sidebar|footer|breadcrumbs?)(?:\s|$)"
    r"|cookie[-_]?(?:banner|notice|bar|consent|law|popup)|(?:^|\s)(?:cookies?|consent|gdpr)(?:\s|$)"
).search
_NAMES_PLACEHOLDER = re.compile(r"(?<![a-z])(?:loading|(?:pre)?loader|spinner|splash|skeleton)").search
# These slots are filled after a user's action, or with something that is not the page's own.
_NAMES_WIDGET = re.compile(
    r"(?<![a-z])(?:ads?|gpt|dfp|fb|map|top(?![-_][a-z]{4}))(?![a-z])|advert|banner|search|modal|popup|overlay|toast|tooltip|share|social"
    r"|disqus|captcha|newsletter|clock|portal"
).search
is_placeholder = re.compile(
    r".{0,40}(?:\.\.\.|…)"
    r"|(?=.{0,80}\Z)(?:.*\b)?(?:please wait|one moment|just a moment|(?:is|are) loading)\b.*"
    r"|\W*(?:loading|redirecting|initiali[sz]ing|cargando|carregando|chargement"
    r"|caricamento|laden|lädt|wird geladen|ładowanie"
    r"|yükleniyor|загрузка|加载中|載入中|読み込み中|로딩)(?: \w+){0,3}\W*",
    re.IGNORECASE,
).fullmatch
_EXPRESSION = re.compile(r"\{\{[^{}]*+\}\}")
_HEADINGS = ("h1", "h2", "h3")
_LONGEST_NOTICE = 300
_LONGEST_STAND_IN = 30
_LONGEST_CACHED = 300


@dataclass
class Layout:
    """What a page holds. Text is counted in bytes of UTF-8, which differ less between languages than characters do."""

    text: int = 0  # This is the main area's text, without links and without placeholders such as "Loading…".
    heading_text: int = 0  # This much of `text` is in headings.
    link_text: int = 0
    links: int = 0  # This counts the main area's links.
    media: int = 0  # This counts the main area's pictures, frames and form fields.
    surrounding_text: int = 0
    fallback_text: int = 0  # This is the text within `noscript`, and within elements that are named as placeholders.
    has_empty_mount: bool = False
    has_empty_slot: bool = False


class _Area(Enum):
    MAIN = auto()
    SURROUNDINGS = auto()
    PLACEHOLDER = auto()
    FALLBACK = auto()


class _Meaning(NamedTuple):
    """What a start tag in the main area stands for."""

    area: _Area = _Area.MAIN
    is_mount: bool = False
    is_root: bool = False  # The mount point is named for an application, and not merely for the content.
    is_slot: bool = False
    is_link: bool = False
    is_media: bool = False


_NO_MEANING = _Meaning()


class _OpenElement(NamedTuple):
    name: str
    area: _Area
    meaning: _Meaning
    content_before: int  # The main area had this much content when the element began.


def layout_of(html: bytes, enough_text: int) -> Layout:
    """Measures a page that is in UTF-8. The reading stops early once the main area has `enough_text`."""
    reader = _LayoutReader()
    for token in tokens_of(html.decode(errors="replace")):
        reader.read(token)
        if reader.layout.text >= enough_text:
            return reader.layout
    return reader.finish()


class _LayoutReader:
    """Follows the nesting of a page's elements. An end tag also closes whatever was left open within its element."""

    def __init__(self) -> None:
        self.layout = Layout()
        self._stack = [_OpenElement("", _Area.MAIN, _NO_MEANING, 0)]
        self._open: Counter[str] = Counter()

    def read(self, token: Token) -> None:
        if token.is_end:
            if self._open[token.name]:
                while self._close() != token.name:
                    pass
        elif token.name:
            self._start(token)
        if not token.is_raw and (text := token.text.strip()):
            self._add_text(text)

    def finish(self) -> Layout:
        while len(self._stack) > 1:
            self._close()
        return self.layout

    def _content(self) -> int:
        return self.layout.text + self.layout.links + self.layout.media

    def _start(self, token: Token) -> None:
        name, area, meaning = token.name, self._stack[-1].area, _NO_MEANING
        if name in ("html", "head", "body"):  # Their classes describe the whole page, as `loading` may.
            return
        # A wrapper of the whole page may have a class such as `sidebar`, so `main` begins the main area anew.
        if area is _Area.MAIN or (name == "main" and not (self._open["template"] or self._open["noscript"])):
            read = _cached_meaning if len(token.attributes) <= _LONGEST_CACHED else _meaning_of
            meaning = read(name, token.attributes)
            area = meaning.area
            if meaning.is_link:
                self.layout.links += 1
            elif meaning.is_media:
                self.layout.media += 1
            elif (area is _Area.PLACEHOLDER and name not in _VOID) or (name == "script" and _writes_here(token.text)):
                self.layout.has_empty_slot = True
        if name not in _VOID and not (name == "svg" and token.attributes.endswith("/")):
            self._stack.append(_OpenElement(name, area, meaning, self._content()))
            self._open[name] += 1

    def _close(self) -> str:
        element = self._stack.pop()
        self._open[element.name] -= 1
        if element.content_before == self._content():
            self.layout.has_empty_mount |= element.meaning.is_mount
            self.layout.has_empty_slot |= element.meaning.is_slot
        return element.name

    def _add_text(self, written: str) -> None:
        element = self._stack[-1]
        if element.area is _Area.SURROUNDINGS:
            self.layout.surrounding_text += len(written.encode())
        elif element.area is not _Area.MAIN:
            self.layout.fallback_text += len(written.encode())
        if element.area is not _Area.MAIN:
            return
        text, expressions = _EXPRESSION.subn("", " ".join(unescape(written).split()))
        if self._open["a"]:
            self.layout.link_text += len(text.encode())
        elif is_placeholder(text) or (expressions and not text.strip()):
            self.layout.has_empty_slot = True
        elif any(map(self._open.get, _HEADINGS)):
            self.layout.text += len(text.encode())
            self.layout.heading_text += len(text.encode())
        elif not _stands_in(text, element):
            self.layout.text += len(text.encode())


def may_be_filled(name: str, attributes: str) -> bool:
    """Whether this start tag, in the main area, begins a mount point, a slot or a placeholder."""
    meaning = _meaning_of(name, attributes)
    return meaning.is_mount or meaning.is_slot or meaning.area is _Area.PLACEHOLDER


def _meaning_of(name: str, written: str) -> _Meaning:
    attributes = dict(raw_attributes_of(written.lower()))
    if _is_mount(name, attributes):
        return _Meaning(is_mount=True, is_root=bool(_NAMES_ROOT(f"{name} {attributes.get('id', '')}")))
    if (area := _area_of(name, attributes)) is not _Area.MAIN:
        return _Meaning(area)
    if name == "a":
        return _Meaning(is_link=not attributes.get("href", "#").startswith(("#", "javascript:")))
    if name in _MEDIA:
        is_unseen = attributes.get("type") == "hidden" or attributes.get("width") in ("0", "1")
        is_decoration = _NAMES_PLACEHOLDER(attributes.get("src", "")) or "logo" in written.lower()
        return _Meaning(is_media=not (is_unseen or is_decoration))
    return _Meaning(is_slot=_is_slot(name, attributes))


# Most tags belong to a site's template, and so recur on each of its pages.
_cached_meaning = lru_cache(maxsize=8192)(_meaning_of)


def _stands_in(text: str, parent: _OpenElement) -> bool:
    """Whether the text only stands in for content, in whatever language.

    A short text that names JavaScript asks the reader to turn it on. A few bare words in an application's root say that
    it is loading.
    """
    if len(text) <= _LONGEST_NOTICE and "javascript" in text.lower():
        return True
    return parent.meaning.is_root and len(text) <= _LONGEST_STAND_IN and not any(map(str.isdigit, text))


def _writes_here(code: str) -> bool:
    """Whether a script writes into the page at its own place, other than to load another script."""
    return "document.write" in code and "<scr" not in code.lower()


def _is_mount(name: str, attributes: dict[str, str]) -> bool:
    if _IS_MOUNT_TAG(name) or attributes.get("role") == "main" or not _MOUNT_ATTRIBUTES.isdisjoint(attributes):
        return True
    element_id = attributes.get("id", "")
    return name in ("div", "section", "article") and bool(_IS_MOUNT_ID(element_id)) and not _NAMES_WIDGET(element_id)


def _is_slot(name: str, attributes: dict[str, str]) -> bool:
    if _NAMES_WIDGET(f"{name} {attributes.get('id', '')} {attributes.get('class', '')}"):
        return False
    has_hook = "id" in attributes or any(key.startswith(("data-", "hx-", "x-", "v-", "ng-")) for key in attributes)
    return "-" in name or name in ("tbody", "article") or (name in _CONTAINERS and has_hook)


def _area_of(name: str, attributes: dict[str, str]) -> _Area:
    if name == "noscript":
        return _Area.FALLBACK
    names = f"{attributes.get('id', '')} {attributes.get('class', '')}"
    if name in _SURROUNDING_TAGS or attributes.get("role") in _SURROUNDING_ROLES or _NAMES_SURROUNDINGS(names):
        return _Area.SURROUNDINGS
    return _Area.PLACEHOLDER if _NAMES_PLACEHOLDER(names) else _Area.MAIN
