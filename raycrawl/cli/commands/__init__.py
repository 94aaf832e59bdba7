"""One module for each command of `raycrawl`, named as the command is.

Each has a function `main`, whose parameters are the command's arguments and flags. cli/main.py imports a module only
when its command is given. A module may import any package at its top, except `cluster`, which would import Ray.
"""
