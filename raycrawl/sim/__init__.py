"""The simulator, which runs the real scheduler in virtual time, and the webs that it crawls.

web.py makes a synthetic web, and server.py can serve it over HTTP for a real crawl. graphs.py presents that web, an
edge list (edge_lists.py) or an earlier crawl to the simulator in engine.py. scenario.py sets up and runs the trials,
measures.py scores them, and plot.py draws the scores. recrawl.py is a separate simulator, for the policies of a
recrawl.

The package may import every package except `cli`, `cluster` and `analysis`. It never imports Ray.
"""
