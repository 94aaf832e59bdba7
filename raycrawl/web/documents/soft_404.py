"""Recognises soft 404s: pages that answer with status 200 and say that they do not exist."""

import re

from raycrawl.web.html.content import content_of
from raycrawl.web.html.entities import unescape

_NOT_FOUND = (
    r"(?:(?:the|this|that) )?(?:requested )?(?:(?:page|file|article|product|item|content|post|document|url) )?"
    r"(?:you (?:requested|(?:are|were) looking for) )?"
    r"(?:(?:was |is )?not found|(?:could|can) ?(?:not|n.?t|.t) be found|does ?n.?t exist|no longer exists)"
    r"|(?:we )?(?:could|can) ?(?:not|n.?t|.t) find (?:the|this|that) page|nothing found|no such page"
    r"|(?:página )?(?:no|não) encontrada|page (?:introuvable|non trouvée)|(?:seite )?nicht gefunden"
    r"|pagina (?:non trovata|niet gevonden)|nie znaleziono strony|страница не найдена|sayfa bulunamad."
    r"|(?:お探しの)?ページ[がは]見つかりません(?:でした)?|页面(?:不存在|未找到)|找不到(?:页面|網頁)"
    r"|페이지를 찾을 수 없습니다"
)
_CODE = r"(?:(?:http )?(?:error|erreur|fehler|erro|errore) )?404(?: error)?"
_SAYING = rf"\W*(?:(?:oops|sorry|error)\W+)*(?:{_CODE}\W*)?(?:{_NOT_FOUND})"
_IS_SAYING = re.compile(rf"{_SAYING}(?:\W*{_CODE})?\W*|\W*(?:error 404|404 error)\W*", re.IGNORECASE).fullmatch
_BEGINS_SAYING = re.compile(rf"{_SAYING}\b", re.IGNORECASE).match
_TITLE_PARTS = re.compile(r"\s[-|:/\u2013\u2014·•«»]+\s").split
_HEADING = re.compile(rb"<h1[^<>]*>(?:\s*<[^<>/]*>)*([^<]{3,100})<")
_AROUND_THE_CONTENT = re.compile(r"<(a|nav|header|footer|aside|select)[\s>](?:[^<]++|<(?!/\1\s*>))*+", re.IGNORECASE)
_WORDS = re.compile(r"[\u0e00-\u0eff\u2e80-\u9fff]{1,2}|\w+").findall
_SHORT_TEXT = 300
_TEMPLATE_TEXT = 4096  # A page with more bytes of text than this is more likely an article about the error.
_MOST_OWN_WORDS = 60  # An apology and some advice take fewer distinct words than this.


def says_not_found(title: str | None, text: bytes, html: bytes) -> bool:
    """Whether the page is a soft 404.

    An article about the error has the same phrases, so the page must also have few words of its own.
    """
    return _has_the_phrase(title, text, html) and _own_words(html) <= _MOST_OWN_WORDS


def _own_words(html: bytes) -> int:
    """The number of distinct words outside the page's links, menus, header and footer."""
    content = content_of(_AROUND_THE_CONTENT.sub("", html.decode(errors="replace")))
    return len(set(_WORDS(" ".join(content.text).lower())))


def _has_the_phrase(title: str | None, text: bytes, html: bytes) -> bool:
    if len(text) > _TEMPLATE_TEXT:
        return title is not None and "404" in title and _title_says_so(title)
    if title and _title_says_so(title):
        return True
    if len(text) <= _SHORT_TEXT and _BEGINS_SAYING(text.decode()):
        return True
    heading = _HEADING.match(html, start) if (start := html.find(b"<h1")) >= 0 else None
    return bool(heading and _IS_SAYING(" ".join(unescape(heading[1].decode(errors="replace")).split())))


def _title_says_so(title: str) -> bool:
    return any(map(_IS_SAYING, _TITLE_PARTS(title[:200])))
