"""The farm: the benchmarks' web server, which serves real pages as many hosts and judges a crawler from its own log.

It is one nginx on a free port. Each host has a name under `.test` and an address of its own in 127.0.0.0/8, all of
which Linux routes to loopback. So it needs no root, no network namespace and no change to /etc.

`sites` prepares the manuals and `real_pages` the pages of the web. `server` runs nginx, `access_log` reads the verdict,
`crawlers` runs each crawler, and `trials` runs them in turn and compares them.
"""
