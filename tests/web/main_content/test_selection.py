"""Which parts of a page are its main content. In these pages, text that must stay says KEEP, and the rest says DROP."""

import pytest

from tests.support.main_content import content_of

ARTICLE = '<meta property="og:type" content="article">'
TITLE = "<title>KEEP the title - Site</title>"
H1 = "<h1>KEEP the title</h1>"


def prose(word, paragraphs=3):
    return f"<p>{word} {'is a word in a sentence that goes on for long enough to be prose. ' * 3}</p>" * paragraphs


def links(word, count=5):
    return "<ul>" + "".join(f"<li><a href=/{n}>{word} page {n}</a>" for n in range(count)) + "</ul>"


def typed(*names):
    items = ", ".join(f'{{"@type": "{name}"}}' for name in names)
    return f'<script type="application/ld+json">[{items}]</script>'


def part(name, inside="KEEP"):
    return f"<div class={name}><h2>KEEP</h2>{inside}</div>"


TEXT = prose("KEEP")
BODY = f"<div class=body>{TEXT * 2}</div>"
ITEMS = "<ul><li>KEEP<li>KEEP</ul>"
PAGES = {
    "landmarks": f"<header>DROP</header><nav>DROP</nav>{H1}{TEXT}<aside>DROP</aside><footer>DROP</footer>",
    "main area": f"<div>{prose('DROP', 1)}</div><div role=main>{H1}{TEXT}{links('KEEP')}</div>",
    "main area that holds only a part": f"<main>{H1}</main><div>{prose('KEEP', 9)}</div>",
    "title before the main area": f"<div>{H1}</div><main>{TEXT}</main>",
    "names": f"<div class=siteNav>{links('DROP')}</div>{H1}{TEXT}<div id=cookie-bar>{prose('DROP')}</div>",
    "unnamed menus": f"<div><img src=logo.png>DROP</div>{links('DROP')}<div>{H1}{TEXT}</div><div>{links('DROP')}</div>",
    "layout table": f"<table><tr><td>{links('DROP')}<td>{H1}{TEXT}</table>",
    "links to the next page": f"<p>DROP: <a rel=next href=/b>DROP</a></p>{H1}{TEXT}",
    "short page with a long footer": f"{H1}<p>KEEP</p><div class=footer>{prose('DROP', 9)}</div>",
    "misnamed wrapper": f"<div class=sidebar-layout><div>{TEXT}</div><div class=sidebar>DROP</div></div>",
    "unclosed nav": f"<nav><div class=menu>{links('DROP')}</div><div>{H1}{TEXT}</div>",
    "content for crawlers alone": f"<noscript><div>{H1}{TEXT}</div></noscript><footer>DROP</footer>",
    "sections named like boilerplate": f"<main><section>{H1}{TEXT}"
    + "".join(f"<section id={name}><h2>KEEP</h2>KEEP</section>" for name in ("comments", "cookies", "sharing-state"))
    + "</section></main>",
    "a short section beside a long one": f"<div>{H1}<div class=s><h2>KEEP</h2>{TEXT}</div>"
    f"<div class=s><h2>KEEP</h2>{links('KEEP', 1)}</div></div>",
    "table of contents": f"<div><div>{H1}{TEXT}</div><div>{links('KEEP', 90)}</div></div>",
    "notes and boxes": f"<main>{H1}{TEXT}<aside class=footnote>KEEP</aside><div class=sidebar>{prose('KEEP', 1)}</div>"
    "<div class=warning><h3>KEEP</h3>KEEP</div><blockquote>KEEP<footer>KEEP</footer></blockquote></main>",
    "tabs and folded answers": f"{H1}{TEXT}<div role=tabpanel hidden>KEEP</div><div hidden>DROP</div>"
    "<div class=accordion-body style=display:none>KEEP</div><details><summary>KEEP</summary>KEEP</details>",
    "columns named like boilerplate": f"{ARTICLE}{H1}{TEXT}<table><tr><th>KEEP<th>KEEP<tr><td class=date>KEEP"
    "<td class=comment>KEEP</table>",
    "product": f'{ARTICLE}<script type="application/ld+json">{{"@type": "Product"}}</script><main><div>{H1}'
    f"<div class=meta>KEEP 9.99</div></div><div>{TEXT}</div><div class=related-products>{links('DROP')}</div></main>",
    "classified ads": H1 + "".join(f"<div class=ad>KEEP {n}<div class=card-footer>KEEP {n}</div></div>" for n in "123"),
    "restaurant": f"{H1}<div id=menu>KEEP the soup of the day, 5.50</div><div class=menu>{links('DROP')}</div>",
    "discussion": H1
    + f"<div class=comment>{TEXT}</div>" * 2
    + f"<div class=comment>KEEP</div><nav>{links('DROP')}</nav>",
    "blog's front page": f"{ARTICLE}<article><h2>KEEP</h2>{TEXT * 3}</article><article>{TEXT}</article>",
    "article": f"{ARTICLE}<div><div>{H1}<div>DROP on Monday</div></div><div>{TEXT}<p class=byline>DROP</p>"
    f"<div class=share>DROP</div><div>{links('DROP')}</div><h2><a href=/x>KEEP</a></h2>{TEXT}"
    f"<p><a href=//source.test/>KEEP</a></p></div><div class=more>{prose('DROP', 1)}</div></div>",
    "article with more comments than text": f"{ARTICLE}{H1}{TEXT}<div id=comments>{prose('DROP', 30)}</div>",
    "article in two parts": f"{ARTICLE}{H1}<div class=part>{TEXT * 3}</div><div class=part>{TEXT}</div>",
    "article before longer ones": f"{ARTICLE}<article>{H1}{TEXT}</article><article>{prose('DROP', 9)}</article>",
    "manual that calls itself an article": f"{ARTICLE}{H1}{TEXT}<pre>KEEP</pre><h2>KEEP</h2>{links('KEEP')}",
    "article with parts beside its body": f"{ARTICLE}<article>{H1}<div>{prose('KEEP', 1)}</div>{part('needs', ITEMS)}"
    f"{BODY}{ITEMS}<div class=warning>KEEP</div><div>KEEP $5</div><footer class=footnotes>{ITEMS}</footer></article>",
    "news with parts beside its body": f"{typed('NewsArticle')}{H1}{BODY}{part('facts')}"
    f"<div><a href=/report.pdf>KEEP</a></div><div><h2>DROP</h2><form>DROP</form></div>",
    "links in an article": f"{ARTICLE}{H1}{TEXT}<p><a href=/apply>KEEP</a></p>{links('KEEP')}"
    "<ul><li><a href=/other><h3>DROP</h3></a></ul>",
    "links in news": f"{typed('NewsArticle')}{H1}{TEXT}<p><a href=/other>DROP</a></p>{links('DROP')}",
    "boxes and captions in an article": f"{ARTICLE}<main>{H1}{TEXT}<aside>KEEP</aside><figure><pre>KEEP</pre>"
    "<figcaption>KEEP</figure><figure><img src=a.png><figcaption class=credit>DROP</figure>"
    "<figure><img src=a.png><figcaption>KEEP</figure>",
    "recipe": f"{typed('Article', 'Recipe')}{H1}<div class=prep-time>KEEP</div>{BODY}"
    f"<div id=comments>{prose('DROP', 30)}</div>",
    "product in microdata": f"{ARTICLE}<div itemtype=https://schema.org/Product><div>{H1}KEEP</div>{BODY}</div>",
    "question with short answers": f"{typed('QAPage')}{ARTICLE}{H1}{BODY}<div class=comment>KEEP</div>",
    "thread with short replies": f"{ARTICLE}{H1}<div><article>{TEXT}</article></div><div><article>KEEP</article></div>",
    "list of dated posts": f"{H1}{TEXT}" + "<article><a href=/a><h2>KEEP</h2></a><time>KEEP</time></article>" * 3,
    "cards beside a text": f"<div>{H1}{TEXT}</div><div>{'<a href=/a><h3>KEEP</h3></a>' * 3}</div>",
    "prices with misleading names": f"<main>{H1}<div class='plan popular'>KEEP $9</div><aside>KEEP 5 €</aside>"
    "<div class=card-footer>KEEP</div><div class=promo hidden>DROP $1</div></main>",
    "price that a screen reader gets apart": f"{H1}<span class=sr-only>DROP</span><div aria-hidden=true>KEEP $5</div>",
    "questions in buttons": f"{H1}<button aria-expanded=false>KEEP</button><div hidden>KEEP</div><button>KEEP?</button>"
    "<div style=display:none>KEEP</div><button>DROP</button><div hidden>DROP</div>",
    "names of tabs": f"{H1}<ul class=nav role=tablist><li><button role=tab>KEEP</button></ul><div class=tab>KEEP</div>"
    "<div id=tab-sizes hidden>KEEP</div>",
    "parts that React sends late": f"<main>{H1}{TEXT}<template id=B:0></template></main>"
    "<div hidden id=S:0>KEEP<template id=P:1></template></div><div hidden id=S:1>KEEP</div>",
    "headings named like boilerplate": f"{H1}<h2 class=anchorWithStickyNavbar>KEEP</h2><h2 id=a class=share>KEEP</h2>"
    "<div><header><h2>KEEP</h2></header></div><div id=keep-related><h2>KEEP related</h2>KEEP</div>",
    "lead before the main area": f"<div>{H1}<p>KEEP</p></div><main><h2>KEEP</h2>{TEXT}</main>",
    "two main areas": f"<main>{H1}{TEXT}</main><main>{TEXT}</main>",
    "index in a nav": f"<main>{H1}<nav>{links('KEEP', 30)}</nav></main>",
    "title that is no heading": f"<div>{links('DROP')}<div class=title>KEEP the title</div></div><div>{TEXT}</div>",
    "unnamed footer and notice": f"<div>{H1}KEEP</div><div>KEEP our cookies</div><div>{links('DROP')}© DROP</div>"
    "<div><p>DROP: this site uses cookies.</div>",
    "notice that outweighs the page": f"<p>KEEP</p><div id=cookiebanner>{prose('DROP')}</div>",
    "thread of divs": f"{ARTICLE}{H1}<div class='post odd'><div class=text>{TEXT}</div></div>"
    "<div class='post even'><div class=text>KEEP</div></div>",
    "short question with comments": f"{H1}{prose('KEEP', 1)}<div class=comment>KEEP</div>",
    "short post with comments": f"<article>{H1}{prose('KEEP', 1)}</article><div class=comment>DROP</div>",
    "short lines beside the body": f"{ARTICLE}{H1}{BODY}<div>{ITEMS}</div><div>{'KEEP<div></div>' * 60}</div>",
    "categories named like boilerplate": f"{H1}<div class='product product_cat-cookies'>KEEP</div>",
    "misnamed wrappers of a short page": "<body class=modal-open><div class=right-sidebar>KEEP</div>",
    "sections on cookies and copyright": f"{H1}{part('s')}{part('s', 'KEEP this site uses cookies')}"
    + part("s", "KEEP ©"),
    "title beside a menu": f"<header>{H1}{links('DROP')}</header><button aria-expanded>DROP menu</button>{TEXT}",
    "links to the page's own headings": f"<main>{H1}{TEXT}<div class=doc-toc><a href=#a>DROP</a></div>"
    f"<div class=toc>{links('KEEP')}</div></main>",
    "table of cookies": f"<main>{H1}{TEXT}<div class=cookie-list><table><tr><th>KEEP<tr><td>KEEP</table></div></main>",
}


@pytest.mark.parametrize("name", PAGES)
def test_the_content_is_kept_and_the_rest_is_dropped(name):
    content = content_of(TITLE + PAGES[name])
    for text in (content.plain_text(), content.markdown()):
        assert (text.count("KEEP"), text.count("DROP")) == (PAGES[name].count("KEEP"), 0)


@pytest.mark.parametrize("html", ["", "<nav><a href=/>Home</a></nav><div id=app></div>", "<frameset></frameset>"])
def test_a_page_without_content_has_none(html):
    content = content_of(html)
    assert (content.plain_text(), content.markdown(), content.language()) == (None, None, None)


def test_a_selector_keeps_each_match_once_and_whole():
    html = f"<main>{TEXT}</main><aside class=c>a<nav class=c>b</nav><p hidden>x</aside><span class=c>c</span>"
    assert content_of(html, ".c").markdown() == "a\n\nb\n\nc"


@pytest.mark.parametrize(
    ("html", "language"),
    [
        ("<html lang=en><p>Der schnelle braune Fuchs springt über den faulen Hund.", "de"),
        ("<p>これは短い文です。<pre>" + "print('the quick brown fox jumps over the lazy dog')\n" * 20, "ja"),
        (f"<nav>{TEXT}</nav><h1>Le chat</h1>Le chat dort sur le canapé pendant que la pluie tombe.", "fr"),
        ("<p>זה משפט קצר בעברית.", "he"),
        ("<p>這是一個簡短的句子。", "zh"),
        ("<p>Это короткое\x01\x85\ufffe\U0005ffff предложение.", "ru"),
        ("<p>12 345", None),
    ],
)
def test_the_language_is_that_of_the_contents_words(html, language):
    assert content_of(html).language() == language
