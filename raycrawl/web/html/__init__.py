"""Reads HTML and XHTML: text, anchors, assets, content for comparison, and CSS selectors.

No page, however hostile, may yield a result that is out of proportion to its size. This package may import `web.http`,
the modules at the top of `web`, and what `web` may import.
"""
