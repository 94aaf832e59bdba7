"""Answers questions about single HTML elements, for reader.py."""

import re
from collections.abc import Mapping

from selectolax.lexbor import LexborNode

Attributes = Mapping[str, str | None]

# These classes mark text that is not shown, or that is a control: a heading's edit link, or the name of an icon.
_NAMES_UNSEEN = re.compile(
    r"(?:^|\s)(?:sr-only|visually-?hidden|screen-?reader[\w-]*|(?:\w+-)?editsection|skip-?link|material-icons"
    r"|material-symbols-\w+|(?:\w+-)?off-?screen|katex-html)(?:\s|$)"
).search
_NAMES_LINE_NUMBERS = re.compile(r"line-?n(?:o|um)|\blnt?\b|(?<!-)gutter\b").search
_HIDES = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE).search
_PERMALINK_SIGNS = "#¶§⚓🔗◆↩\u200b\ufe0e\ufe0f\uf0c1 \t\n"
_QUESTION_MARKS = ("?", "\N{FULLWIDTH QUESTION MARK}", "\N{ARABIC QUESTION MARK}")
_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original", "src")
_LABELLED = ".sr-only, .visually-hidden, svg title, [aria-label], :not(img, a)[title]"


def is_hidden(attributes: Attributes) -> bool:
    if attributes.get("hidden", "until-found") != "until-found":
        return True
    return "style" in attributes and bool(_HIDES(attributes["style"] or ""))


def is_unseen_inline(element: LexborNode, attributes: Attributes) -> bool:
    """A formula is often shown as a picture, with its MathML hidden beside it. That is its only text, so it counts."""
    if not is_hidden(attributes) and not _NAMES_UNSEEN(attributes.get("class") or ""):
        return False
    return (first := element.first_child) is None or first.tag != "math"


def is_line_numbers(element: LexborNode, tag: str, attributes: Attributes) -> bool:
    if not _NAMES_LINE_NUMBERS(attributes.get("class") or "") or tag in ("pre", "code"):
        return False
    return "".join(element.text().split()).isdecimal()


def is_permalink(link: LexborNode, href: str) -> bool:
    return "#" in href and bool(text := link.text()) and not text.strip(_PERMALINK_SIGNS)


def opens_panel(button: LexborNode, attributes: Attributes) -> bool:
    """Whether the button's text is the name of a tab or of a folded section, or a question."""
    text = button.text().rstrip(" \t\n+")
    if attributes.get("role") == "tab" or text.endswith(_QUESTION_MARKS):
        return True
    return "aria-expanded" in attributes and "aria-haspopup" not in attributes and "menu" not in text.lower()


def image_source(attributes: Attributes) -> str | None:
    """None for a picture that only decorates the page, or counts its visitors."""
    if {attributes.get("width"), attributes.get("height")} & {"0", "1"} or attributes.get("aria-hidden") == "true":
        return None
    sources = ((attributes.get(name) or "").strip() for name in _LAZY_SOURCES)
    return next((each for each in sources if each and not each.startswith("data:")), None)


def icon_label(cell: LexborNode) -> str:
    """What a screen reader says for a table cell that shows only an icon, such as a tick."""
    icon = cell.css_first(_LABELLED)
    return (icon.attributes.get("aria-label") or icon.attributes.get("title") or icon.text()) if icon else ""


def tex_of(element: LexborNode, tag: str, attributes: Attributes) -> str | None:
    """The source of the formula in a `math` or `script` element."""
    if tag == "script":
        return element.text() if (attributes.get("type") or "").startswith("math/tex") else None
    annotation = element.css_first("annotation")
    return annotation.text() if annotation else attributes.get("alttext")
