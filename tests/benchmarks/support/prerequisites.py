"""What the benchmarks need that `pip install` does not bring, and what they say when it is missing."""

import os
import shutil
import sys
from pathlib import Path

from tests.support.jobs import MANUALS, shared_data_path

MANUAL_PACKAGES = dict(zip(MANUALS, ["postgresql-doc-15", "python3.11-doc"], strict=True))


def find_program(name):
    """Return the program's path, or None. Debian puts servers in /usr/sbin, which only root has on its PATH."""
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")


def require_program(name, package):
    """Return the program's path, or exit with a message that names its Debian package."""
    return find_program(name) or sys.exit(f"This benchmark needs {name}. Install the Debian package {package}.")


def require_manuals():
    """Return the folders of the PostgreSQL and Python manuals, or exit with a message that names their packages."""
    if missing := [package for folder, package in MANUAL_PACKAGES.items() if not Path(folder).is_dir()]:
        sys.exit(f"This benchmark needs real pages. Install the Debian packages: {' '.join(missing)}")
    return [Path(folder) for folder in MANUALS]


def data_set(name):
    """Return the path of a file of a public data set. If it is not here, print a notice and return None."""
    path = shared_data_path(name)
    if path.exists():
        return path
    say_skipped(name, f"there is no {path}. Set SHARED to a folder that holds data/{name}")
    return None


def say_skipped(what, reason):
    print(f"Skipped {what}: {reason}.", flush=True)
