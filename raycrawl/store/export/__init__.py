"""A crawl in the forms that are handed on to others: views without the pages that opt out, WARC and Markdown files,
and the views for plain DuckDB.

The package changes no row of a crawl. Of the rest of store, it imports files/, formats/, tables/ and query/.
"""
