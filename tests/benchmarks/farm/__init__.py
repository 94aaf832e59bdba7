"""The farm: the benchmarks' web server, which serves real manuals as many hosts and judges a crawler from its own log.

It is one nginx on a free port. Each host has a name under `.test` and an address of its own in 127.0.0.0/8, all of
which Linux routes to loopback. So it needs no root, no network namespace and no change to /etc.

`sites` prepares the pages, `server` runs nginx, `access_log` reads the verdict, and `crawlers` runs each crawler.
"""
