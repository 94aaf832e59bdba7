"""Tells what kind of page a page says that it is, in its schema.org and Open Graph markup."""

import re
from enum import Enum, auto

from raycrawl.web.html.selectors import Tree


class PageKind(Enum):
    NEWS = auto()  # Its content is a title and one body of prose.
    ARTICLE = auto()  # Many sites call every page an article, so it may have other parts than its body.
    RECORD = auto()  # It has many short parts, as a recipe, an event or a list of questions does.
    DISCUSSION = auto()  # Its comments are its content.
    OTHER = auto()

    @property
    def is_article(self) -> bool:
        return self in (PageKind.NEWS, PageKind.ARTICLE)


# The first kind that matches any of the page's schema.org types decides.
_BY_TYPE = {
    PageKind.DISCUSSION: re.compile(r"DiscussionForumPosting|QAPage"),
    PageKind.NEWS: re.compile(r"\w*NewsArticle"),
    PageKind.RECORD: re.compile(r"Recipe|HowTo|Event|JobPosting|Course|FAQPage|LiveBlogPosting"),
    PageKind.OTHER: re.compile(r"Product|CollectionPage|TechArticle"),
    PageKind.ARTICLE: re.compile(r"\w*Article|\w*BlogPosting"),
}
_JSON_LD_TYPES = re.compile(r'"@type"\s*:\s*(?:\[\s*)?"(\w*)"').findall
_ARTICLE_MARKUP = 'meta[property="article:published_time"], [itemprop~=articleBody], .hentry.post'
_OPEN_GRAPH_ARTICLE = 'meta[property="og:type"][content=article i]'


def kind_of(tree: Tree) -> PageKind:
    scripts = tree.select('script[type="application/ld+json"]')
    types = {name for script in scripts for name in _JSON_LD_TYPES(script.text())}
    types |= {(item.attributes["itemtype"] or "").rpartition("/")[2] for item in tree.select("[itemtype]")}
    for kind, pattern in _BY_TYPE.items():
        if any(map(pattern.fullmatch, types)):
            return kind
    if tree.select(_ARTICLE_MARKUP) or (tree.select("article h1") and tree.select("article time")):
        return PageKind.ARTICLE
    # Some publishing systems give the Open Graph type `article` to every page, so the type WebPage overrules it.
    return PageKind.ARTICLE if "WebPage" not in types and tree.select(_OPEN_GRAPH_ARTICLE) else PageKind.OTHER
