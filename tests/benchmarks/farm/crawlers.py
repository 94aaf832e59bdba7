"""How each crawler is run on the farm. The `run_` functions return the figures of `Farm.measure`."""

import compileall
import json
import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from tests.benchmarks.support.prerequisites import find_program, say_skipped
from tests.support.jobs import ROOT, command


def run_raycrawl(farm, out, settings, *, checkout=ROOT, more_seeds=()):
    """Crawl the farm into the folder `out`, with the raycrawl in `checkout`. `settings` maps job keys to values."""
    settings = {"network.allow": ["127.0.0.0/8"], "network.nameservers": [farm.nameserver]} | settings
    if farm.ca_file:
        settings["fetch.ca_file"] = str(farm.ca_file)
    flags = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    crawl = command("crawl", *more_seeds, "--seeds", farm.seeds(), "--out", out, *flags)
    return farm.measure(crawl, os.environ | {"PYTHONPATH": str(checkout)})


def prepare_checkout(checkout):
    """Exit unless the folder is a checkout of raycrawl. Compile its Python, so that its first run is not slowed."""
    package = checkout / "raycrawl"
    if not (package / "__main__.py").exists():
        sys.exit(f"{checkout} is not a checkout of raycrawl")
    if any(not any(source.parent.glob(f"{source.stem}.*so")) for source in package.rglob("*.c")):
        print(f"Warning: the C extensions in {checkout} are not built, so it runs slower code.", flush=True)
    compileall.compile_dir(package, quiet=2)


def run_scrapy(farm):
    script = Path(__file__).with_name("scrapy_peer.py")
    with tempfile.TemporaryDirectory() as out:
        return _run_peer(farm, [sys.executable, script, farm.seeds(by_address=True), out])


def run_wget2(farm):
    flags = ["--quiet", "--recursive", "--level=inf", "--follow-tags=a/href", "--compression=gzip", "--no-proxy"]
    with tempfile.TemporaryDirectory() as out:
        flags += ["--max-threads=32", "--delete-after", f"--directory-prefix={out}"]
        return _run_peer(farm, [find_program("wget2"), *flags, f"--input-file={farm.seeds(by_address=True)}"])


def _run_peer(farm, arguments):
    figures = farm.measure(arguments)
    del figures["cpu_s"]  # It is divided by the roles of raycrawl's processes, which a peer does not have.
    return figures


def installed_peers():
    """Return the `run_` function of each other crawler that is installed, by its name. Print a notice for the rest."""
    peers = {}
    if find_program("wget2"):
        peers["wget2"] = run_wget2
    else:
        say_skipped("wget2", "install the Debian package wget2")
    if find_spec("scrapy"):
        peers["scrapy"] = run_scrapy
    else:
        say_skipped("Scrapy", "run pip install --editable '.[bench]'")
    return peers
