"""Actors, tasks and the driver. The only package that imports Ray."""
