"""Writes runs of text as Markdown, such that CommonMark shows the same text and takes none of it for markup.

Only what could be taken for markup is escaped, since people and language models read the Markdown as it is.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from raycrawl.web.link_limit import BaseUrl, LinkLimit
from raycrawl.web.main_content.tree.blocks import Run, Style
from raycrawl.web.urls import absolute

WholeUrl = Callable[[str], str | None]

# The lookahead at the start lets the search pass quickly over ordinary characters.
_MARKUP = re.compile(
    r"(?=[\\`*_<&~\]])(?:`|\\(?![^\W_]| \S)|(?<! )[*~]|[*~](?! )|(?<![^\W_])_|_(?![^\W_])"
    r"|<(?!=? )|&(?=#?\w+;|\Z)|\](?=[(:]))"
)
_MARKUP_IN_LINK = re.compile(rf"[\[\]]|{_MARKUP.pattern}")
# The place that this matches is before the character that would begin a heading, a list, a quote or a rule.
_LINE_MARKUP = re.compile(r"^(?:\d{1,9}(?=[.)](?: |$))|(?=#+(?: |$)|>|[-+](?: |$)|[-=:|][-=:| ]*$))", re.MULTILINE)
_BREAK = re.compile(r" ?\n[ \n]*")
_BACKTICKS = re.compile(r"`+")
_UNSAFE_IN_URL = re.compile(r"[\0- ()<>\\`|]|&(?=#?\w+;)")
_SCHEMES = ("http://", "https://", "mailto:", "tel:", "ftp://")


def whole_urls(base: str, page_size: int) -> WholeUrl:
    """A function that makes a reference absolute. It gives None for a script, and once the page's limit is reached."""
    base_url, limit = BaseUrl(base), LinkLimit(page_size)

    def whole_url(reference: str) -> str | None:
        if reference == "#":  # A script handles such a link.
            return None
        part = base_url.part_kept_by(reference)
        if not limit.spend(len(part) + len(reference)):
            return None
        url = absolute(part, reference)
        return _UNSAFE_IN_URL.sub(_escaped_in_url, url) if url.startswith(_SCHEMES) else None

    return whole_url


def _escaped_in_url(match: re.Match[str]) -> str:
    return f"\\{match[0]}" if match[0] in "()&" else f"%{ord(match[0]):02X}"


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def backticks_for(code: str, at_least: int) -> str:
    """A row of backticks that is longer than any in the code."""
    return "`" * max(at_least, 1 + max(map(len, _BACKTICKS.findall(code)), default=0))


def one_line(runs: Iterable[Run], whole_url: WholeUrl) -> str:
    """The runs for a heading or a table cell, where no line can break."""
    return _joined((run._replace(text=" ") if run.text == "\n" else run for run in runs), whole_url).strip()


def paragraphs(runs: Iterable[Run], whole_url: WholeUrl) -> str:
    """One `<br>` breaks a line, and several in a row end a paragraph."""
    text = _joined(runs, whole_url).strip()
    if "\n" in text:
        text = _BREAK.sub(lambda gap: "\n\n" if gap[0].count("\n") > 1 else "  \n", text)
    return _LINE_MARKUP.sub(r"\g<0>\\", text)


def _joined(runs: Iterable[Run], whole_url: WholeUrl) -> str:
    parts: list[str] = []
    for href, group in groupby(_merged(runs), lambda run: run.style.href):
        url = None if href is None else whole_url(href)
        if url is None:
            _add_runs(parts, list(group), whole_url, _MARKUP)
            continue
        inside: list[str] = []
        _add_runs(inside, list(group), whole_url, _MARKUP_IN_LINK)
        before, label, after = _split_spaces("".join(inside))
        _add(parts, before)
        if label:
            _add(parts, f"[{label.replace(chr(10), ' ')}]({url})", is_link=True)
        _add(parts, after)
    return "".join(parts)


def _merged(runs: Iterable[Run]) -> Iterator[Run]:
    """Join neighbours of one style. Code has no emphasis in it, so that `<code>a<i>b</i></code>` is one span."""

    def key(run: Run) -> tuple[Style, Run | None]:
        if run.image or run.text == "\n":
            return Style(run.style.href), run
        return Style(run.style.href, is_code=True) if run.style.is_code else run.style, None

    for (style, alone), group in groupby(runs, key):
        if alone:
            yield from (run._replace(style=style) for run in group)
        else:
            text = "".join([run.text for run in group])
            yield Run(re.sub("  +", " ", text) if "  " in text else text, style)


def _add_runs(parts: list[str], runs: list[Run], whole_url: WholeUrl, markup: re.Pattern[str]) -> None:
    for number, (text, style, image) in enumerate(runs):
        if image:
            if source := whole_url(image):
                _add(parts, "![" + _MARKUP_IN_LINK.sub(r"\\\g<0>", text) + f"]({source})", is_link=True)
            continue
        before, core, after = _split_spaces(text)
        _add(parts, before)
        if core and style.is_code:
            _add(parts, _code_span(core))
        elif core:
            written = markup.sub(r"\\\g<0>", core)
            if mark := _emphasis(style):
                following = after or (runs[number + 1].text[:1] if number + 1 < len(runs) else "")
                if _can_emphasise(parts[-1][-1] if parts else "", core, following, mark):
                    written = mark + written + mark[::-1]
            _add(parts, written)
        _add(parts, after)


def _add(parts: list[str], part: str, *, is_link: bool = False) -> None:
    """Append a part, and keep it from making markup together with the part before."""
    last = parts[-1][-1] if parts else ""
    if not part or (part == " " and last == " "):
        return
    if last == "]" and part[0] in "(:":
        part = f"\\{part}"
    elif last == "!" and (is_link or part[0] == "["):
        parts[-1] = parts[-1][:-1] + "\\!"
    elif last == "`" == part[0]:
        part = f" {part}"
    parts.append(part)


def _split_spaces(text: str) -> tuple[str, str, str]:
    core = text.strip()
    start = text.find(core) if core else len(text)
    return text[:start], core, text[start + len(core) :]


def _code_span(code: str) -> str:
    if "`" not in code:
        return f"`{code}`"
    fence = backticks_for(code, 1)
    return f"{fence} {code} {fence}"


def _emphasis(style: Style) -> str:
    return ("~~" if style.is_struck else "") + ("**" if style.is_bold else "") + ("*" if style.is_italic else "")


def _can_emphasise(before: str, text: str, after: str, mark: str) -> bool:
    """CommonMark shows the marks as text if they lie between a letter outside and punctuation inside (section 6.2)."""
    is_mixed = mark[0] != mark[-1]
    opens = not before.isalnum() or (text[0].isalnum() and not is_mixed)
    closes = not after.isalnum() or (text[-1].isalnum() and not is_mixed)
    return opens and closes and before not in ("*", "~")
