"""The immutable values that pass between the packages and between processes.

A time in these values is a duration unless it is said to be Unix time, because the clocks of two nodes differ.
This package imports nothing else of raycrawl.
"""
