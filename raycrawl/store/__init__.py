"""Everything that a crawl keeps: its folder, and the state that a shard spills to local disk.

- files/ has the folder, on a local disk or on S3, and a run's claim on it.
- formats/ declares the columns, and hides the differences between the stored formats.
- tables/ writes and merges the two tables, `fetches` and `decisions`.
- query/ reads them through DuckDB.
- checkpoints/ keeps a copy of the journal's facts that is sorted by partition.
- resume/ reads what a run has to know of the runs before it.
- runs/ does the work on a folder that comes before and after the fetching.
- export/ writes a crawl in other formats.
- local/ has a shard's files on its own machine.

It may import engine, schedule, processing and the packages below them. It never imports Ray, net or cluster.
"""
