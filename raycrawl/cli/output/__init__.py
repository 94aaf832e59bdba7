"""What the commands print: tables, JSON and CSV, documents, a crawl's progress, and its closing summary.

Results go to stdout and messages go to stderr. This package never imports a command, nor `cluster`.
"""
