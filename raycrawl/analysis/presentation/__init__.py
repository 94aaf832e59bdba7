"""The parts from which the analyses build their documents: paragraphs, tables and plots, and the HTML that shows them.

This package knows nothing about crawls or logs, and imports no other folder of `analysis`.
"""
