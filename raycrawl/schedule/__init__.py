"""What to fetch, and when. Everything here is plain Python with no I/O and no clock: the caller passes the time.

`scheduler.Scheduler` is the entry point for one shard. Its parts are in these folders, each of which may import those
below it:

    leases/      making a lease, and acting on its results
    guesses/     acting on the guesses about content: walls, traps, noise and parameters
    hosts/       the hosts, their states, and the table that owns them
    admission/   whether a URL enters the crawl: the scope and the seen test
    recrawl/     which pages to visit again
    evidence/    what a host's pages have shown, on which the guesses rest
    queues/      the waiting requests, in memory and spilled to disk, and the random draws from them
    failures/    what a failed request or a lost task costs
    priority/    crawl orders, domain budgets, and the limits that shards share
    tables.py    mappings and sets that spill to disk

This package may import `inputs`, `web`, `config` and `records`.
"""
