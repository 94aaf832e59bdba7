"""What a whole response holds: a page's text, links and metadata, a sitemap's entries, or a wall in their place.

This is the top of `web`. It may import every other part of `web`, and what `web` may import.
"""
