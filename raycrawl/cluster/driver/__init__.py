"""The code that runs in the driver's process during a run. Start with `driver.py`.

It owns the life of the actors and the fetch tasks. When a run ends, and where its shards should be, is decided in
`engine`. This package may import `cluster.batch`, `cluster.workers` and every layer below `cluster`.
"""
