"""The private Ray that a command starts when it is given no cluster. Start with `private_ray.py`.

All of raycrawl's uses of Ray's private names are here. No module imports Ray before it has to, since the fork server
should be at work by then. This package may import every layer below `cluster`.
"""
