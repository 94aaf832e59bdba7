"""The three state machines of a crawl, and the messages between them.

- `visit.py` makes the requests of one lease.
- `shard.py` answers the calls of fetch tasks, with a `Scheduler` inside it.
- `run_loop.py` polls the shards, shares the limits between them, and says when and how the run ends.

The messages are in `calls.py` and `messages.py`. `recorder.py` serves the visits, and `early_links.py` the shard.
`load.py` judges how many CPUs a crawl could use, and `placement.py` on which nodes its shards run.

Nothing here does I/O or reads a clock. The caller passes the time, and carries the messages. `cluster` is the
caller in a real crawl, and `sim` is the caller in the simulator and in the tests that need no network.

This package may import `schedule`, `processing` and the layers below them. It may not import `net`, `store` or Ray.
"""
