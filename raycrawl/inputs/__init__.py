"""The files that a user brings: opening them, and reading their text, lines and rows.

files.py opens every such file, and tables.py reads rows from one. job_file.py reads job files, and job_keys.py splits
their dotted keys. lists/ reads seed lists, and seeds.py parses one seed. A mistake in a file is raised as `BadInput`,
which says how to mend it.

The package may import `web`, `config` and `records`, and the modules below them.
"""
