"""Reads a form's result page: its rows of text, and which of its links only show the results in another way."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote_plus

from raycrawl.records.forms import Form
from raycrawl.web.forms.usage import may_be_secret
from raycrawl.web.html.content import attributes_of
from raycrawl.web.html.entities import unescape
from raycrawl.web.html.tags import BLOCKS
from raycrawl.web.html.tokens import tokens_of
from raycrawl.web.parameters import parameters_of, without

MAX_ROWS, _LONGEST_ROW = 2000, 500

_CELLS = ("td", "th")
_ROW_TAGS = (BLOCKS - set(_CELLS)) | {"tr"}
_ORDINAL = re.compile(r"^\d+[.)] ")
_PAGE = r"p|pg|pn|page[ds]?|page_?(?:no|num|number|index)|\w+_page|start|offset|from|first|skip|cursor|after|before"
_NAMES_PAGE = re.compile(_PAGE, re.I).fullmatch
_NAMES_VIEW = re.compile(r".*(?:sort|order).*|dir|direction|per_?page|limit|size|rows|layout", re.I).fullmatch
_NAMES_RECORD = re.compile(r"id|rec|show|detail|slug|(?:item|record|doc|product|article)(?:_?id)?", re.I).fullmatch
_NAMES_POSITION = re.compile(r"pos|position|rank|back|return|hl|highlight", re.I).fullmatch
_PAGE_IN_PATH = re.compile(r"/(?:page|seite|pagina)[/-]?(\d{1,9})/?$")
_SAYS_NEXT = re.compile(
    r"\W*(?:next|more|older|(?:show|load) more|weiter|nächste|suivante?"
    r"|siguiente|successiva|próxima|volgende|далее|次へ|下一页)"
    r"(?: (?:page|results?|seite|\d+))*\W*|[>\u203a\u2192]",
    re.I,
).fullmatch


def rows_of(html: str) -> tuple[tuple[str, str], ...]:
    """The text of each block, with the block's tag and first class. A row of a table is one block."""
    rows: list[tuple[str, str]] = []
    block, parts, is_in_control = "", [""], False
    for token in tokens_of(html + "<p>"):
        if token.name in _ROW_TAGS and token.name != "br":
            if text := " ".join(unescape("".join(parts)).split()):
                rows.append((block, _ORDINAL.sub("", text)[:_LONGEST_ROW]))
                if len(rows) == MAX_ROWS:
                    break
            classes = dict(attributes_of(f" {token.attributes}")).get("class", "").split()
            # Classes such as `odd` and `row-3` differ from one record to the next.
            kind = re.sub(r"\d+|odd|even", "", classes[0])[:40] if classes and token.name not in ("tr", "li") else ""
            block = f"{'/' if token.is_end else ''}{token.name}.{kind}"
            parts = []
        if token.name == "select":
            is_in_control = not token.is_end
        if not (token.is_raw or is_in_control):
            parts.append(f" {token.text}" if token.name in (*_CELLS, "br") else token.text)
    return tuple(rows)


class ResultLinks(NamedTuple):
    """Tells the links of one form's result pages apart, by their URLs.

    *Navigation* is a link to more or other results of the form: a pager, a sort order or a facet. A site may serve its
    records from the same path, as in `index.php?id=7`, so the path alone does not decide.
    """

    path: str
    fields: frozenset[str]  # A visitor can change these.
    constants: frozenset[tuple[str, str]]  # These hidden fields select the search among the pages of its path.

    @staticmethod
    def of(form: Form) -> "ResultLinks":
        shown = frozenset(each.name for each in form.controls if each.kind not in ("hidden", "submit"))
        hidden = [each for each in form.controls if each.kind == "hidden" and not may_be_secret(each)]
        constants = (
            (each.name, value) for each in hidden for value in each.defaults if _selects_page(each.name, value)
        )
        return ResultLinks(_path_of(form.action), shown, frozenset(constants))

    def is_query(self, url: str) -> bool:
        """Whether the form could have made the URL, pages and facets aside."""
        return (
            _path_of(url) == self.path and not self.fields.isdisjoint(_values_of(url)) and self.is_navigation(url, url)
        )

    def is_navigation(self, page: str, url: str) -> bool:
        if _path_of(url) not in (self.path, _path_of(page)):
            return False
        values, constants = _values_of(url), dict(self.constants)
        if any(values.get(name, value) != value for name, value in self.constants):
            return False
        if any(_NAMES_RECORD(name) for name in values.keys() - self.fields - constants.keys()):
            return False
        if not self.fields.isdisjoint(values) or _PAGE_IN_PATH.search(url.partition("?")[0]):
            return True
        # The server may keep the query. But without the query, `?p=7` is how some sites name an article.
        return any(name != "p" and (_NAMES_PAGE(name) or _NAMES_VIEW(name)) for name in values)

    def record_of(self, page: str, url: str) -> str:
        """A record's link without what only says how it was found: its rank, and what it repeats of the query."""
        if "=" not in url:
            return url
        asked, values = _values_of(page), _values_of(url)
        repeated = {name for name in self.fields if name in values and values[name] == asked.get(name)}
        return without(url, lambda name, _: unquote_plus(name) in repeated or bool(_NAMES_POSITION(name)))

    def next_page(self, page: str, links: Iterable[tuple[str, str]]) -> str | None:
        """The link to the page after `page`. It has the least greater page number or offset, or else it says so."""
        here, numbered, labelled = _values_of(page), [], None
        for url, text in links:
            if url == page:
                continue
            if _SAYS_NEXT(text.strip()) and url.startswith((self.path, _path_of(page))):
                labelled = labelled or url
            elif self.is_navigation(page, url) and (number := self._later_number(page, here, url, text.strip())):
                numbered.append((number, url))
        return labelled or (min(numbered)[1] if numbered else None)

    def _later_number(self, page: str, here: dict[str, str], url: str, text: str) -> int | None:
        """The link's page number or offset, if it is greater than that of `page` and the query is the same."""
        values = _values_of(url)
        changed = [name for name, value in values.items() if value != here.get(name, "")]
        pagers = [
            name
            for name in changed
            if _NAMES_PAGE(name) or (text.isdecimal() and not (name in self.fields or _NAMES_VIEW(name)))
        ]
        pagers = [name for name in pagers if values[name].isdecimal() and len(values[name]) < 10]
        # A pager may spell out defaults that the page's own URL lacks. It neither drops nor changes a value.
        if "#" not in page and any(
            value and values.get(name) != value for name, value in here.items() if name in self.fields
        ):
            return None
        if any(name in here and name not in pagers and _NAMES_VIEW(name) for name in changed):
            return None
        if in_path := _PAGE_IN_PATH.search(url.partition("?")[0]):
            before = _PAGE_IN_PATH.search(page.partition("?")[0])
            return int(in_path[1]) if int(in_path[1]) > (int(before[1]) if before else 1) else None
        if not pagers:
            return None
        number = int(values[pagers[0]])
        present = here.get(pagers[0], "")
        if present.isdecimal() and len(present) < 10:
            return number if number > int(present) else None
        # This is the first page, whose number may be 0 or 1.
        return number if number > 1 or (number == 1 and text == "2") else None


def _selects_page(name: str, value: str) -> bool:
    return bool(value) and not (value.isdecimal() or _NAMES_VIEW(name))


def _path_of(url: str) -> str:
    return _PAGE_IN_PATH.sub("", url.partition("#")[0].partition("?")[0]).rstrip("/")


def _values_of(url: str) -> dict[str, str]:
    return {unquote_plus(name): unquote_plus(value) for name, value in parameters_of(url.partition("#")[0])}
