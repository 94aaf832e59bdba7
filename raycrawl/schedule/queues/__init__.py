"""The requests that wait, in memory and spilled to the shard's disk. Of `schedule`, it imports only `priority`."""
