"""The plain words with which `raycrawl report` and `raycrawl coverage` both begin. docs/report.md describes them.

facts.py reads the crawl, and sections.py arranges the answers to four questions: whether the crawl is complete
(verdict.py), what was left out and what failed (losses.py), and what to do next (next_steps.py).
Of the other folders of `analysis`, this package imports `coverage` and `presentation`.
"""
