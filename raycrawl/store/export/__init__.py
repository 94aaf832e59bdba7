"""A crawl in the forms that are handed on to others: views without the pages that opt out, WARC and Markdown files,
and the views for plain DuckDB.

The package changes no row of a crawl. It may import `store.files`, `store.tables`, `store.query` and the layers
below `store`.
"""
