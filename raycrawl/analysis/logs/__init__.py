"""The analysis behind `raycrawl logs`: what crawlers do to a site, as its access logs show. See docs/logs.md.

The steps run in this order, all on one DuckDB connection:

1. reading/ reads the requests, from logs in any format.
2. crawler_names.py says which program each client is, and program_kinds.py whether that is a crawler. verification.py
   checks a crawler's name by reverse DNS.
3. figures.py works out the figures. It uses fits.py, period_search.py, suspects.py and robots_compliance.py.
4. outline.py and plots.py present the figures.

A *client* is an address with a user agent. A *subject* is what a row of figures describes: a crawler, another
program, or all clients. Of the other folders of `analysis`, this package imports only `presentation`.
"""
