"""Jobs and folders for tests. In keyword names `__` stands for a dot."""

import io
import os
import subprocess
import sys
from contextlib import chdir
from functools import lru_cache
from pathlib import Path
from unittest.mock import patch

import pytest

import raycrawl
from raycrawl.cli.main import main
from raycrawl.inputs.job_file import make_job, nested
from raycrawl.store.files.folder import Folder
from raycrawl.store.files.storage import LocalStorage
from raycrawl.store.runs.input_checks import check_input
from raycrawl.store.runs.setup import begin_run
from raycrawl.store.tables.command_log import CommandLog

ROOT = Path(__file__).parents[2]
PATIENCE = 400  # A wait that lasts this many seconds is a hang. The longest takes 160 on a busy machine with two cores.
MANUALS = ["/usr/share/doc/postgresql-doc-15/html", "/usr/share/doc/python3.11/html"]
PDF_MANUAL = Path("/usr/share/doc/libtasn1-doc/libtasn1.pdf")
ON_LOOPBACK = {
    "contact": "tests@raycrawl.test",
    "network.allow": ["127.0.0.0/8"],
    "network.hosts": {"*.test": "127.0.0.1"},
    "network.nameservers": ["127.0.0.1:9"],  # Nothing listens here, so no query leaves the machine.
}
NO_DELAYS = {"politeness.delay": 0, "politeness.latency_factor": 0, "politeness.address_delay": 0}


def dotted(settings):
    return {key.replace("__", "."): value for key, value in settings.items()}


def job(**settings):
    return make_job(nested(dotted(settings)))


def loopback_job(**settings):
    return make_job(nested(ON_LOOPBACK | NO_DELAYS | dotted(settings)))


def begin(out, seeds=("a.test",), **settings):
    """Begin a run in a folder, with no Ray."""
    return begin_run(
        check_input(job(seeds=seeds, out=out, **settings), lambda warning: None), CommandLog(Folder(out)).overrides
    )


def rows(folder, query):
    return _open(folder).sql(query).fetchall()


def _open(folder):
    """Opening a crawl costs more than most queries, so a connection is kept until a file of the folder changes."""
    storage = Folder(folder).storage
    if not isinstance(storage, LocalStorage):
        return raycrawl.open(folder)
    try:
        files = (path for path in storage.root.rglob("*") if "/.raycrawl-" not in str(path))  # Pins are no change.
        stats = {path: path.stat() for path in files if path.is_file()}
    except FileNotFoundError:  # A running crawl has just renamed or merged a file.
        return raycrawl.open(folder)
    return _open_once(storage.root, frozenset((path, stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()))


@lru_cache(maxsize=1)
def _open_once(root, _files):
    return raycrawl.open(root)


def column(folder, query):
    return sorted(value for (value,) in rows(folder, query))


def command(*arguments):
    return [sys.executable, "-m", "raycrawl", *map(str, arguments)]


def run(*arguments, cwd=".", env=None, input=""):
    """Run the command line in this process. A command that needs Ray uses `shared_ray`, so ask for that fixture."""
    argv = ["raycrawl", *map(str, arguments)]
    stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO(input.encode())), "utf-8")
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.TextIOWrapper(io.BytesIO(), "utf-8")
    with (
        chdir(cwd),
        patch.dict(os.environ, env or {}, clear=env is not None),
        patch.multiple(sys, argv=argv, path=list(sys.path), stdin=stdin, stdout=stdout, stderr=stderr),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    stdout.seek(0)
    stderr.seek(0)
    return subprocess.CompletedProcess(argv, ending.value.code or 0, stdout.read(), stderr.read())


def run_process(*arguments, **options):
    """Run the command line in a new process. A command that needs Ray starts its own."""
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=PATIENCE, **options)


def shared_data_path(name):
    """Return where a public data set would be. The sets are too large for the repository, so it may not exist."""
    return Path(os.environ.get("SHARED", ROOT.parent / "shared")) / "data" / name


def shared_data(name):
    """Return the path of a public data set, or skip the test if it is not here."""
    path = shared_data_path(name)
    if not path.exists():
        pytest.skip(f"the public test set {name} is not here")
    return path
