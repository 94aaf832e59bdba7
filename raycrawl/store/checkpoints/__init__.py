"""Checkpoints: what the journal says about each partition, sorted so that a few partitions can be read alone.

A page's row lies in whichever file its task was writing, and its links lead into any partition. So nothing can be read
from the journal without reading all of it. A checkpoint has the same facts, less the pages' contents, by partition.

- A *part* is a few Parquet files with those facts for a range of partitions (parts.py).
- A *segment* is a part that a task has made from some new files of the journal. It has every partition.
- A *layer* is a set of parts, into which the shards have combined segments and smaller layers, each for its own range.
- The manifest lists the parts, and the journal's files that they cover (manifest.py).

A reader adds up the parts and the files that they do not cover yet (reader.py). Since a checkpoint is made from nothing
but the journal, it can be deleted at any time.
Of the rest of store, this package imports files/ and query/.
"""
