"""Tells whether a page is an article, such as a news story or a blog post, and finds an article's body."""

import re

from raycrawl.web.html.selectors import Tree
from raycrawl.web.main_content.blocks import HEADINGS, TEXT, Block
from raycrawl.web.main_content.outline import build_of, sections_of
from raycrawl.web.main_content.prose import PARAGRAPH, dominant_child, has_code_or_data, own_prose

_ARTICLE_MARKUP = (
    'meta[property="article:published_time"], [itemprop~=articleBody], [itemtype*=Article], [itemtype*=BlogPosting],'
    ".hentry.post, article time"
)
_JSON_LD_TYPES = re.compile(r'"@type"\s*:\s*\[?\s*"(\w*)"').findall
_HOST_IN_LINK = re.compile(r"\s*(?:https?:)?//([^/?#:]*)|\s*[a-z]+:|#", re.IGNORECASE).match


def is_article(tree: Tree) -> bool:
    """Some publishing systems give the Open Graph type `article` to every page, so other markup overrules it."""
    scripts = tree.select('script[type="application/ld+json"]')
    types = {name for script in scripts for name in _JSON_LD_TYPES(script.text())}
    if any(name.endswith(("Article", "BlogPosting")) for name in types):
        return True
    if "Product" in types:
        return False
    return bool(
        tree.select(_ARTICLE_MARKUP + ("" if "WebPage" in types else ', meta[property="og:type"][content=article i]'))
    )


def narrow_to_article(root: Block, around_title: list[Block], host: str) -> None:
    """Go down for as long as one child has most of the prose, and keep only those of its siblings that belong."""
    titled = next((block for block in around_title if block.tag == "article" and block.prose > 2 * PARAGRAPH), None)
    towards_titled = around_title[around_title.index(titled) :] if titled else []
    block = root
    while own_prose(block) < 2 * PARAGRAPH:
        best = next((child for child in block.children if child in towards_titled), None) or dominant_child(block)
        if best is None or (best.tag == "article" and not titled and _has_other_articles(block, best)):
            break
        paragraphs = {build_of(child) for child in best.children if child.prose and child.attribute("class")}
        kept = []
        for child in block.children:
            if child is best or _continues(child, best, paragraphs, around_title):
                kept.append(child)
            elif child in around_title:
                kept.append(around_title[0])
        block.children, block = kept, best
    if not _is_reference(block):
        _remove_teasers(block, around_title, host)


def _has_other_articles(block: Block, best: Block) -> bool:
    """A blog's front page has several posts, and none of them is the page's own."""
    return any(child is not best and child.tag == "article" and child.prose for child in block.children)


def _continues(block: Block, body: Block, paragraphs: set[tuple[str, str]], around_title: list[Block]) -> bool:
    """Whether a block beside the body is more of the article. `paragraphs` are the builds of the body's paragraphs."""
    if has_code_or_data(block):
        return True
    if not block.prose or block.is_links or body in around_title:
        return False
    builds = {build_of(each) for each in (block, *block.children)}
    return build_of(block) == build_of(body) or not builds.isdisjoint(paragraphs) or block.tag in ("p", "blockquote")


def _is_reference(body: Block) -> bool:
    """In a manual or an index, links to other pages of the site are content."""
    if body.is_links or any(sections_of(body)):
        return True
    return any(block.tag == "pre" or (block.tag in HEADINGS and "id" in block.attributes) for block in body.walk())


def _remove_teasers(block: Block, around_title: list[Block], host: str) -> None:
    block.children = [child for child in block.children if child in around_title or not _is_teaser(child, host)]
    for child in block.children:
        if child.tag not in HEADINGS and child.tag not in ("table", "ul", "ol"):
            _remove_teasers(child, around_title, host)


def _is_teaser(block: Block, host: str) -> bool:
    """Whether the block is mostly links to other pages of the site."""
    if not block.is_links or block.tag in HEADINGS or block.tag in (TEXT, "table"):
        return False
    runs = (run for leaf in block.walk() for run in leaf.runs if not run.image)
    inward = sum(len(run.text.strip().encode()) for run in runs if _leads_inward(run.style.href, host))
    return inward > 0.7 * block.size


def _leads_inward(href: str | None, host: str) -> bool:
    if href is None:
        return False
    match = _HOST_IN_LINK(href)
    return match is None or (match[1] or "").lower().removeprefix("www.") == host.removeprefix("www.")
