"""Work over the whole crawl: checkpoints, merges, comparisons of bodies, PageRank and a recrawl's plans.

The driver starts it on a thread (`background.py`), and Ray tasks do it (`batch_tasks.py`). This package may import
`cluster.workers` and every layer below `cluster`.
"""
