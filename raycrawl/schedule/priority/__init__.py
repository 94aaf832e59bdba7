"""Which URLs go first, and how the limits of a whole crawl are divided among its shards.

order.py and pagerank_order.py rank the waiting URLs. domain_budgets.py limits the requests of each domain, which keeps
spam out. page_quota.py and byte_quota.py hold a shard's share of the limits on pages and bytes. coordinator.py makes
the decisions that need figures from every shard.

Nothing here does I/O or reads a clock. The package may import `web`, `config` and `records`, and the modules below
them. It imports no other part of `schedule`.
"""
