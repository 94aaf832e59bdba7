"""Finds the main content of a page, and writes it as Markdown or as plain text.

tree/ turns the page's HTML into blocks, selection/ chooses among them, and writers.py writes those that were chosen.
So both forms hold the same content. content.py joins the three steps. inline.py writes the Markdown within a line,
text_files.py is for files that are not HTML, and languages.py detects the language of the result.
"""
