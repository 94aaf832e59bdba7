"""A real crawl on Ray. This is the only package that imports Ray.

`run.py`, `recrawl.py` and `extract.py` carry out one command each. `runner.py` has what the first two share, and
`session.py` joins Ray or has `laptop/` start one. `driver/` runs in the command's own process, and `workers/` on the
cluster's nodes. `batch/` has the work over the whole crawl, and `audit.py` checks a run's ending against the output.

No decision about URLs, hosts or retries is made here: those belong in `schedule`. This package may import every other
one except `cli`, `sim`, `analysis` and `preview`.
"""
