"""Reading what a run has to know of the runs before it.

reader.py reads what a shard is loaded with, a few partitions at a time, from the checkpoint and the newer files.
journal.py answers the questions that need the whole journal, and form_history.py reads the forms' searches from it.
Of the rest of store, this package imports query/ and checkpoints/.
"""
