"""A crawl in the forms that are handed on to others: views without the pages that opt out, and WARC files.

The package only reads a crawl. It may import `store.files`, `store.tables`, `store.query` and the layers below `store`.
"""
