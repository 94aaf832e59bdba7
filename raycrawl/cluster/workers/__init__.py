"""The code that runs in Ray's worker processes: the fetch task and the shard actor, and what they ask of a node.

Each wraps a state machine of `engine`, and adds the clock and the I/O. This package may import every layer below
`cluster`, and nothing from `cluster.driver`.
"""
