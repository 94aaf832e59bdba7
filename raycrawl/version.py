"""The version of raycrawl, which is also sent in the User-Agent header, and those of the libraries that hash URLs."""

from functools import cache

__version__ = "0.1.0"


@cache
def hashing_libraries() -> str:
    """Name the versions that decide a host's partition and a stored URL's fingerprint. All nodes must have the same."""
    from importlib.metadata import version

    return ", ".join(f"{name} {version(name)}" for name in ("duckdb", "publicsuffixlist"))
