"""Writing the two Parquet tables, `fetches` and `decisions`, and merging their files while others read them.

schema.py turns a fetch or a decision into a row, with the verdicts of verdicts.py, and writer.py writes the rows.
Of the rest of store, this package imports only files/ and formats/.
"""
