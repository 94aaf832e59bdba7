"""What a whole response holds: a page's text, links and metadata, a sitemap's entries, or a wall in their place.

It may import `web.html`, `web.http`, `web.similarity`, the modules at the top of `web`, and what `web` may import.
"""
