"""One module for each command of `raycrawl`, named as the command is.

Each has a function `main`, whose parameters are the command's arguments and flags. cli/main.py imports a module only
when its command is given. So that its `--help` stays quick, a module imports nothing at its top that would import Ray.
"""
