"""A page as a tree of blocks. reader.py makes the tree from HTML."""
