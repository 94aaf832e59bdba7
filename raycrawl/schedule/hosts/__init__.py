"""The hosts of a shard, their states, and the `HostTable` that owns them.

It may import `admission`, `evidence`, `queues`, `failures` and `priority`.
"""
