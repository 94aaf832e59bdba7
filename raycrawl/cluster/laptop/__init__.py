"""The private Ray that a command starts when it is given no cluster. Start with `private_ray.py`.

daemons.py and worker_stub.py rely on Ray's private names, so they must be checked against each new release of Ray.
No module imports Ray before it has to, since the fork server should be at work by then. This package may import every
layer below `cluster`.
"""
