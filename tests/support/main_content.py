"""Finds the main content of a page's source."""

from raycrawl.web.html.selectors import Tree
from raycrawl.web.main_content.content import MainContent

URL = "https://site.test/guide/page.html"


def content_of(html, selector=None, url=URL):
    source = html.encode() if isinstance(html, str) else html
    return MainContent(Tree(url, source), url, len(source), selector)
