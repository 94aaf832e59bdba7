"""Which pages a recrawl visits again, and how it divides its requests between revisits and new URLs.

planner.py reads the history of each page. It has change_rates.py estimate how often the page changes, and revisits.py
choose the pages that are most worth a visit. turnover.py estimates how many pages are born and die. request_budget.py
says how many revisits and new URLs may be queued, and new URLs wait in pending_urls.py until then. The model follows
Cho and Garcia-Molina (2003), and docs/recrawl.md describes it for users.

Nothing here does I/O or reads a clock. The package may import `schedule.priority`, `web`, `config` and `records`, and
the modules below them.
"""
