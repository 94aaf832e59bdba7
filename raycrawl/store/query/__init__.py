"""Reading a crawl with DuckDB: the SQL views in sql/, and the readers that raycrawl's own code uses.

views.py opens a connection. journal.py reads what a run resumes from, summary.py what the runs add up to, and
history.py what a recrawl plans from. Of the rest of store, this package imports files/, formats/ and tables/.
"""
