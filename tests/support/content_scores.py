"""Scores an extractor's output against manuals, whose markup tells the content, and against labelled articles."""

import gzip
import json
import re
import statistics
from collections import Counter

from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

STRUCTURE = {"headings": "h1, h2, h3, h4, h5, h6", "code blocks": "pre", "table cells": "td, th"}
_COMMONMARK = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def rendered(markdown):
    return LexborHTMLParser(_COMMONMARK.render(markdown)).body


def _letters(text):
    return re.sub(r"[\W_]+", "", text)


def _words(text):
    return Counter(re.findall(r"[^\W_]+", text))


def _texts(element, selector):
    return Counter(text for node in element.css(selector) if (text := _letters(node.text())))


class ManualScore:
    """Adds up the pages of a manual. `shares` has the share that was kept of each kind of structure, and of the menus.

    In plain text a heading, a code block or a cell is kept if its text is there. In Markdown a heading or a code block
    must be one again when the Markdown is parsed. A cell need not, because a Markdown cell cannot hold a code block or
    a list, so the share that are cells again is given apart.
    """

    def __init__(self):
        self._kept, self._all = Counter(), Counter()

    def add(self, html, output, *, is_markdown):
        page = LexborHTMLParser(html)
        page.strip_tags(["script", "style"])
        whole = _words(page.body.text(separator=" "))
        for node in page.css(".navheader, .navfooter"):
            node.decompose()
        content = page.css_first("[role=main]") or page.body
        parsed = rendered(output) if is_markdown else None
        text = parsed.text() if is_markdown else output
        letters = _letters(text)
        for kind, selector in STRUCTURE.items():
            wanted = _texts(content, selector)
            found = Counter({each: count for each, count in wanted.items() if each in letters})
            if is_markdown and kind == "table cells":
                self._count("cells as cells", wanted, _texts(parsed, selector))
            elif is_markdown:
                found = _texts(parsed, selector)
            self._count(kind, wanted, found)
        own = _words(content.text(separator=" "))
        self._count("menus", whole - own, _words(text) - (own | _words(content.text())))

    def _count(self, kind, wanted, found):
        self._kept[kind] += (wanted & found).total()
        self._all[kind] += wanted.total()

    def shares(self):
        return {kind: self._kept[kind] / count for kind, count in self._all.items()}


def labelled_articles(folder):
    """The URL, the source and the true text of each page of the data set real-pages."""
    truth = json.loads(gzip.decompress((folder / "ground-truth.json.gz").read_bytes()))
    for name, page in truth.items():
        yield page["url"], gzip.decompress((folder / f"{name}.html.gz").read_bytes()), page["articleBody"]


def _shingles(text):
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[start : start + 4]) for start in range(max(len(words) - 3, 1)) if words)


def f1_of(pairs):
    """The F1 of the mean precision and recall of runs of four words, over pairs of an output and its true text."""
    counts = [(_shingles(output), _shingles(truth)) for output, truth in pairs]
    precision = statistics.mean((found & true).total() / max(found.total(), 1) for found, true in counts)
    recall = statistics.mean((found & true).total() / max(true.total(), 1) for found, true in counts)
    return 2 * precision * recall / (precision + recall)
