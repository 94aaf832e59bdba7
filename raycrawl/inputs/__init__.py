"""The files that a user brings: opening them, and reading their text, lines and rows.

files.py opens every such file, and tables.py reads rows from one. job_file.py reads job files. seed_files.py reads seed
lists, with seed_delimiters.py and seed_columns.py to work out their layout, and seeds.py to parse each seed. A mistake
in a file is raised as `BadInput`, with a message that says how to mend it.

The package may import `web`, `config` and `records`, and the modules below them.
"""
