"""The code that runs in the driver's process during a run. Start with `driver.py`.

It owns the life of the actors and the tasks, and the background work that reads the output. When a run ends is decided
in `engine`. This package may import `cluster.workers` and every layer below `cluster`.
"""
