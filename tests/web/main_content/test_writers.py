"""What the content looks like as Markdown and as plain text. The selector `body` keeps the whole page."""

import random
from html import escape

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from tests.support.main_content import content_of

COMMONMARK = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def markdown_of(html):
    return content_of(html, "body").markdown()


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<h1>One</h1><p>a\n  b<h3><b>Three</b> #</h3>", "# One\n\na b\n\n### Three \\#"),
        ('<h2 id=x><a href="#x">Use</a><a class=headerlink href="#x">¶</a></h2>', "## Use"),
        ("<h2><button aria-expanded=false>Why?</button></h2><button>Copy</button>", "## Why?"),
        ("<p><b>bold </b>and<i> it</i>, <del>old</del> a<i>(b)</i>c", "**bold** and *it*, ~~old~~ a(b)c"),
        ("<p>a<br>b<br><br>c", "a  \nb\n\nc"),
        ("<p>10<sup>6</sup> on the 1<sup>st</sup>", "10^6 on the 1st"),
        ("<p><code>a<em>b</em></code> <code>`</code>", "`ab` `` ` ``"),
        ("<p>snake_case, 2 * 3, a < b, [1], C:\\Temp, R&D.", "snake_case, 2 * 3, a < b, [1], C:\\Temp, R&D."),
        (
            "<p>__init__ &lt;script> *a* [x](y)<p>1. a<p># b",
            "\\_\\_init\\_\\_ \\<script> \\*a\\* [x\\](y)\n\n1\\. a\n\n\\# b",
        ),
        ("<blockquote><p>a<p>b</blockquote>", "> a\n>\n> b"),
        ("<dl><dt>term<dd>meaning</dl>", "term\n\nmeaning"),
        ("<ul><li>a<ul><li>b</ul><li></li><li>c</ul>", "- a\n  - b\n- c"),
        ("<ul><li>a</li><ul><li>b</ul></ul>", "- a\n  - b"),
        ("<ol start=9><li>a<li>b<pre>c\n\nd</pre></ol>", "9. a\n10. b\n\n    ```\n    c\n\n    d\n    ```"),
        ("<math alttext='x^2'><mi>x</mi></math>", "`x^2`"),
        ("<p>a<span hidden>b</span><script>c</script><svg><text>d</text></svg><div style='display: none'>e</div>", "a"),
        ("<p><span class=sr-only>5 dollars</span><span aria-hidden=true>$5</span>", "$5"),
        ("<span>$</span><span>19</span><sup>99</sup>", "$19.99"),
        ("<span>Price</span><span>$5</span> <span>un</span><span>do</span>", "Price $5 undo"),
        ("<input type=radio><label>npm</label><input type=radio><label>yarn</label>", "npm yarn"),
        ("<h1>Cell<button>Copy path</button></h1><div role=heading aria-level=3>a</div>", "# Cell\n\n### a"),
        ("<ul><li><input type=checkbox disabled checked>a<li><input type=checkbox disabled>b", "- [x] a\n- [ ] b"),
        ("a <script type=math/tex>x^2</script>", "a `x^2`"),
        ("<span hidden><math alttext=x></math></span><img src=x.svg aria-hidden=true>", "`x`"),
    ],
)
def test_text_and_lists(html, markdown):
    assert markdown_of(html) == markdown


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ('<a href="../a b(1).html#s">x</a>', "[x](https://site.test/a%20b\\(1\\).html#s)"),
        ('<base href="//cdn.test/d/"><a href="?q=é"> x </a>', "[x](https://cdn.test/d/?q=%C3%A9)"),
        ('<a href="#part">[1]</a>', "[\\[1\\]](https://site.test/guide/page.html#part)"),
        ('<a href=" JavaScript:go()">x</a> <a href="mailto:a@b.test">y</a>', "x [y](mailto:a@b.test)"),
        ('<a href="#">x</a>', "x"),
        ("2020<sup><a href=/n>1</a></sup>", "2020^[1](https://site.test/n)"),
        ("Look!<a href=/a>x</a>", "Look\\![x](https://site.test/a)"),
        ("<a href=/a><h2>Card</h2>text</a>", "## [Card](https://site.test/a)\n\n[text](https://site.test/a)"),
        (
            '<img src="data:image/gif;base64,R0lG" data-src=p.png alt="A cat">',
            "![A cat](https://site.test/guide/p.png)",
        ),
        ("a<img src=/pixel.gif width=1 height=1><img src='data:image/png;base64,AAAA'>", "a"),
    ],
)
def test_links_and_pictures_have_whole_urls(html, markdown):
    assert markdown_of(html) == markdown


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<pre>\n\n  if a &lt; *b*:\n\t<a href=x>c</a> <b>d</b>\n</pre>", "```\n  if a < *b*:\n\tc d\n```"),
        ("<pre>```\nx\n```</pre>", "````\n```\nx\n```\n````"),
        ('<div class="highlight-python3"><div><pre>x</pre></div></div>', "```python3\nx\n```"),
        ('<pre><code class="hljs language-c++">x</code><button>Copy</button></pre>', "```c++\nx\n```"),
        ("<pre><div>a</div><div> b</div><span>c<br></span>d</pre>", "```\na\n b\nc\nd\n```"),
        ("<div class=fragment><div class=line>a</div>\n<div class=line> b</div>\n</div>", "```\na\n b\n```"),
        ("<pre><span class=linenos>1</span>a\n<span class=linenos>2</span>b</pre>", "```\na\nb\n```"),
        ("<table><tr><td class=gutter><pre>1\n2</pre><td><pre>a\nb</pre></table>", "```\na\nb\n```"),
    ],
)
def test_code_is_fenced_and_kept_as_it_is(html, markdown):
    assert markdown_of(html) == markdown


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<tr><th>a<th>b<tr><td><code>x||y</code><td><p>p<p>q", "| a | b |\n| --- | --- |\n| `x\\|\\|y` | p q |"),
        ("<caption>Sizes</caption><tr><td>a<td>b", "Sizes\n\n|  |  |\n| --- | --- |\n| a | b |"),
        (
            "<tr><th colspan=2>a<th>b<tr><td rowspan=2>c<td>d<td>e<tr><td>f<td>g",
            "| a |  | b |\n| --- | --- | --- |\n| c | d | e |\n|  | f | g |",
        ),
        (
            "<tr><th>a<th>b<tr><td>1<td>2<tr><td>3<td><pre>x\ny</pre><tr><td>5<td>6",
            "| a | b |\n| --- | --- |\n| 1 | 2 |\n\n3\n\n```\nx\ny\n```\n\n| a | b |\n| --- | --- |\n| 5 | 6 |",
        ),
        ("<tr><td>side<td><h1>Title</h1><table><tr><th>a<tr><td>1</table>", "side\n\n# Title\n\n| a |\n| --- |\n| 1 |"),
        (
            "<tr><th>a<th>b<tr><td><svg aria-label=Yes></svg><td><i></i><span class=sr-only>No</span>",
            "| a | b |\n| --- | --- |\n| Yes | No |",
        ),
        ("<tr><td>a<tr><td>b", "|  |\n| --- |\n| a |\n| b |"),
        ("<tr><td><h1>a</h1><tr><td>b", "# a\n\nb"),
        ("<tr><td><p>a<p>b", "a\n\nb"),
    ],
)
def test_tables(html, markdown):
    assert markdown_of(f"<table>{html}</table>") == markdown


def test_plain_text_has_a_line_for_each_block_and_no_markup():
    html = (
        "<h1>A *b*</h1><p>See <a href=/x><b>this</b></a>.<img src=p.png alt=p><ol><li>one<li>two</ol>"
        "<pre>if a:\n  b</pre><table><tr><th>k<th>v<tr><td>x<td><img src=1.png alt=1></table>"
    )
    assert content_of(html, "body").plain_text() == "A *b*\nSee this.\n1. one\n2. two\nif a:\n  b\nk | v\nx | 1"


@pytest.mark.parametrize("opening", ["<div>", "<ul><li>", "<blockquote>", "<table><tr><td>", "<font>", "<h2><div>"])
def test_text_is_kept_however_deep_it_lies(opening):
    markdown = content_of(opening * 1500 + "<p>first<p>last").markdown()
    assert markdown.split()[-1] == "last"
    assert "first" in markdown


@pytest.mark.parametrize(
    "html",
    [
        f"<base href=/{'a' * 50_000}/>" + "<p><a href=b>c</a>" * 500,
        f"<a href=/{'a' * 50_000}>" + "<div>b</div>" * 500,
        "<table>" + "<tr><td colspan=99999 rowspan=99999>a<td>b" * 500,
        f"<table><tr><th>{'a' * 50_000}" + "<tr><td>a<tr><td><h2>b</h2>" * 500,
    ],
    ids=["long base", "long link", "spans", "long header"],
)
def test_markdown_stays_in_proportion_to_the_page(html):
    assert len(markdown_of(html)) < 1_000_000


WORDS = [*"ab1 *_`~[]()<>&#!\\|-+=.:é", "&amp;", "<b>", "](x)", "1. "]
FRAMES = ["<p>{}", "<h2>{}</h2>", "<ul><li>{}</ul>", "<blockquote>{}</blockquote>", "<table><tr><th>{}<th>z</table>"]


def random_inline(chance, depth=0):
    if depth > 2 or chance.random() < 0.5:
        return escape("".join(chance.choices(WORDS, k=chance.randrange(5)))) or "<br>"
    tag = chance.choice(["b", "i", "s", "code", "a href=/x", "span"])
    inside = "".join(random_inline(chance, depth + 1) for _ in range(chance.randrange(3)))
    return f"<{tag}>{inside}</{tag.split()[0]}>"


def shown(html):
    return "".join(LexborHTMLParser(html).body.text().split())


@pytest.mark.parametrize("frame", FRAMES)
def test_a_markdown_parser_shows_the_text_of_the_page(frame):
    chance = random.Random(1)
    for _ in range(200):
        html = frame.format("".join(random_inline(chance) for _ in range(4)))
        assert shown(COMMONMARK.render(markdown_of(html) or "")) == shown(html), html
