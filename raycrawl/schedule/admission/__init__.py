"""Whether a URL enters the crawl: the scope, the learned parameters and the seen test.

It may import `evidence`, `queues` and `failures` of this package, and knows nothing of hosts.
"""
