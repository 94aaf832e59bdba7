"""The analysis behind `raycrawl report`: the figures that document a crawl. docs/report.md lists them.

report.py gathers the figures, text.py and plots.py present them, and outline.py arranges those into sections.
The report's first sections come from `opening`. Of the other folders of `analysis`, this package imports
`coverage` and `presentation`.
"""
