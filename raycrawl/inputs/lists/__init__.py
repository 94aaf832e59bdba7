"""Seed lists, read as batches of rows. seed_lists.py is the way in, and seed_rows.py says what a batch holds.

seed_files.py reads text, with seed_delimiters.py and seed_columns.py to work out its layout, and row_batches.py to
split its lines. seed_parquet.py reads Parquet. plain_seeds.py parses most seeds, and seed_secrets.py masks the rows.
"""
