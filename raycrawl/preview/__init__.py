"""`raycrawl try`: what a job would make of one page, with no Ray and no folder.

local_fetch.py fetches and processes the page in this process, and preview.py says what would be stored and followed.
"""
