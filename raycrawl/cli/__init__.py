"""The command line: it parses arguments, calls the other packages and prints what they return.

main.py lists the commands, commands/ has one module for each of them, and output/ has what they print with. This is
the top layer, so it may import every other package. It imports `cluster` only inside the functions that start a run,
because `--help` and the commands that only read a crawl must never import Ray.
"""
