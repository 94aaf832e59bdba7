"""Reading a crawl with DuckDB: the SQL views in sql/, and the readers that raycrawl's own code uses.

- views.py opens a connection. table_views.py, stored_seeds.py and s3_files.py tell it which files to read, and
  functions.py gives it the Python functions that the views call. items.py adds the views of a job's items.
- reader.py has the classes that run queries, and pieces.py narrows one of them to a part of the crawl.
- summary.py, findings.py and extraction_counts.py read what a run's summary says.
- history.py reads what a recrawl plans from, link_graph.py the graph for PageRank, and snapshot.py what a report needs.

Of the rest of store, this package imports files/, formats/ and tables/.
"""
