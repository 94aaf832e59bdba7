"""Finds the main content of a page, and writes it as Markdown or as plain text.

reader.py turns the page's HTML into blocks, selection.py chooses among them, and writers.py writes those that were
chosen. So both forms hold the same content.
"""
