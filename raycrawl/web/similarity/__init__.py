"""Says whether content is new: it compares pages with each other, and versions of one page over time.

The guesses about traps, parameters, near-duplicates and edits all rest on it. It may import `web.html`, the modules at
the top of `web`, and what `web` may import.
"""
