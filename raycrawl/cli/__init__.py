"""The command line: it parses arguments, calls the other packages and prints what they return.

main.py lists the commands, commands/ has one module for each of them, and output/ has what they print with. This is
the top layer, so it may import every other package. Only the commands that start a run import `cluster`, because
`--help` and the commands that only read a crawl must never import Ray.
"""
