"""What a shard keeps on its own node's disk: the seen set and the spill store.

None of it outlives the process, since a shard is rebuilt from the output. Of `store`, it may import only `files`.
"""
