"""The reading of access logs into DuckDB. Every format takes the same path, a batch of lines at a time:

1. lines.py cuts the files into lines.
2. formats.py takes off what syslog or a container put around each line, and says which format the line has.
3. The format splits the line into named values. format_strings.py does that for an Apache or nginx format string.
4. fields.py knows what each name means, and picks the values that the analysis needs.
5. sql/requests.sql turns those into requests, which access_log.py stores.

So a log is read if its lines can be split and its names are known. refusals.py explains why another one is not.
"""
