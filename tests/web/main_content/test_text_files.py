"""Plain text as Markdown."""

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from raycrawl.web.main_content.text_files import markdown_of_text


@pytest.mark.parametrize(
    "text",
    [
        "Notes\n=====\n\nIf a < b & c > d, then 2 * 3 is snake_case [1].\nSee http://a.test/a_b?c=1&d=2, C# and #5.\n",
        "- one\n  * two\n\n1. First\n2) Second\n\n*****\n_____\n-----",
        "    if a:\n        b()\n\n\n \nC:\\Users",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert markdown_of_text(text) == text


@pytest.mark.parametrize(
    "before", ["", "Text\n", "  ", "\t", "Text\n\n    ", "- ", "1. Item\n\n    ", "1. Item\n   - "]
)
@pytest.mark.parametrize(
    "markup",
    [
        "<script>alert(1)</script>",
        "<!-- note -->",
        "# apt install tea",
        ">>> print(1)",
        "![a](http://b.test/c.png) [a](b)",
        "[1]: http://b.test/",
        "```",
        "~~~",
        "***_***",
        "__init__ *.txt *a* `b` &amp; \\* <a@b.test>",
        "a | b\n--|--\n1 | 2 | 3",
        "x\n=",
    ],
)
def test_markup_is_shown_as_it_was_written(before, markup):
    html = MarkdownIt("commonmark").enable("table").render(markdown_of_text(before + markup))
    shown = LexborHTMLParser(html).body
    assert " ".join(markup.split()) in " ".join(shown.text().split())
    assert {node.tag for node in shown.traverse()} <= {"body", "p", "ul", "ol", "li", "pre", "code"}
