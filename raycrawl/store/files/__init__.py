"""A crawl's folder as plain files: local and S3 storage, the claim that admits one crawl at a time, scratch folders.

Files appear whole or not at all. This package does not know what the tables hold. It is the lowest part of `store`, so
it imports no other part of it, only the layers below `store`.
"""
