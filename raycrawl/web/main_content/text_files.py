"""The Markdown of a document: a Markdown file's own, or plain text that is written so that it stays text."""

import re

import yaml

from raycrawl.web.main_content.inline import backticks_for, escaped

_MAX_FRONT_MATTER = 100_000
_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:.*\n){1,200}?)(?:---|\.\.\.)[ \t]*(?:\n+|\Z)").match
_PARAGRAPH = re.compile(r"^[ \t]*+[^ \t\n].*(?:\n[ \t]*+[^ \t\n].*)*+", re.MULTILINE)
_IS_INDENTED = re.compile(r" {0,3}\t| {4}").match
# A list item's marks, a rule and a title's underline mean the same in plain text, so they are left alone.
_LINE = re.compile(r"^([ \t]*+(?:\*{3,}+$|_{3,}+$|(?:[-+*]|\d{1,9}[.)])[ \t]++)*+)(.*)", re.MULTILINE)
# This is the start of a heading, a quote, a short underline or the line below a table's header.
_IS_BLOCK_MARKUP = re.compile(r"#{1,6}(?:[ \t]|$)|>|[-=]{1,2}[ \t]*$|(?=.*[|:])[-:|][-:| \t]*$").match


def split_front_matter(source: str) -> tuple[dict[str, object], str]:
    """Return the settings in a Markdown file's YAML front matter, and the rest of the file."""
    if not (match := _FRONT_MATTER(source, 0, _MAX_FRONT_MATTER)):
        return {}, source
    try:
        settings = yaml.load(match[1], yaml.BaseLoader)  # This loader makes nothing but strings, lists and dicts.
    except (yaml.YAMLError, RecursionError, ValueError):
        return {}, source
    return (settings, source[match.end() :]) if isinstance(settings, dict) else ({}, source)


def markdown_of_text(text: str) -> str:
    """Escape only what CommonMark would take for markup, so that ordinary text is unchanged."""
    return _PARAGRAPH.sub(_paragraph, text)


def _paragraph(match: re.Match[str]) -> str:
    """An indented paragraph may be code, where a backslash would show, or a part of a list. A fence suits both."""
    text = match[0]
    written = _LINE.sub(_line, text)
    if written == text or not _IS_INDENTED(text):
        return written
    fence = backticks_for(text, 3)
    return f"{fence}\n{text}\n{fence}"


def _line(match: re.Match[str]) -> str:
    marks, text = match.groups()
    return marks + ("\\" if _IS_BLOCK_MARKUP(text) else "") + escaped(text)
