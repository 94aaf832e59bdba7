"""The stored formats: the columns of the two tables, and everything in which the older formats differ.

A folder that was resumed holds rows of several formats. This package makes them all look like the present format, so
that no other code has to ask which format wrote a row or a file.

- columns.py declares each column, with the format that added it and its value in older rows.
- views.py makes the SQL views `_fetches` and `_decisions` from those declarations.
- file_names.py knows where the older formats kept their files.

It imports only store/files.
"""
