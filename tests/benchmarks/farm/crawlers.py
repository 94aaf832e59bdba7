"""How each crawler is run on the farm. A run returns the figures of `Farm.measure`."""

import compileall
import json
import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from tests.benchmarks.support.prerequisites import require_program
from tests.support.jobs import NO_DELAYS, ROOT, column, command

_WHOLE_PAGES = "select count(distinct url) from pages where concat(title, text) <> '' and octet_length(body) = bytes"


def run_raycrawl(farm, out, settings, *, checkout=ROOT, more_seeds=()):
    """Crawl the farm into the folder `out`, with the raycrawl in `checkout`. `settings` maps job keys to values."""
    settings = {"network.allow": ["127.0.0.0/8"], "network.nameservers": [farm.nameserver]} | settings
    if farm.ca_file:
        settings["fetch.ca_file"] = str(farm.ca_file)
    flags = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    crawl = command("crawl", *more_seeds, "--seeds", farm.seeds(), "--out", out, *flags)
    return farm.measure(crawl, os.environ | {"PYTHONPATH": str(checkout)})


def crawl_whole(farm, checkout):
    """Crawl the whole farm with no delays. A page counts as missed unless the server sent it and it is stored whole."""
    with tempfile.TemporaryDirectory() as out:
        figures = run_raycrawl(farm, out, NO_DELAYS, checkout=checkout)
        [whole_pages] = column(out, _WHOLE_PAGES)
    return figures | {"missed": farm.pages() - min(figures["pages"], whole_pages)}


def prepare_checkout(checkout):
    """Exit unless the folder is a checkout of raycrawl. Compile its Python, so that its first run is not slowed."""
    package = checkout / "raycrawl"
    if not (package / "__main__.py").exists():
        sys.exit(f"{checkout} is not a checkout of raycrawl")
    if not any(package.rglob("*.so")):
        print(f"Warning: the compiled parts in {checkout} are not built, so it runs slower code.", flush=True)
    compileall.compile_dir(package, quiet=2)


def checkouts(against):
    """Prepare this checkout, and the one at the path `against` if there is one. Return them by name."""
    by_name = {"raycrawl": ROOT, "other": against.resolve()} if against else {"raycrawl": ROOT}
    for checkout in by_name.values():
        prepare_checkout(checkout)
    return by_name


def scrapy_on(farm, hosts):
    """Return a function that crawls the farm's first `hosts` hosts with Scrapy, which does not verify certificates."""
    if not find_spec("scrapy"):
        sys.exit("This benchmark needs Scrapy. Run pip install --editable '.[bench]', or leave it out of --peers.")

    def run():
        script = Path(__file__).with_name("scrapy_peer.py")
        with tempfile.TemporaryDirectory() as out:
            return _run_peer(farm, [sys.executable, script, farm.seeds(by_address=True, hosts=hosts), out], hosts)

    return run


def wget2_on(farm, *, skips_assets=False):
    """Return a function that crawls the whole farm with wget2.

    Unless it `skips_assets`, wget2 also asks for the images, scripts and styles on a page's own host. Each is a 404.
    """
    flags = ["--quiet", "--recursive", "--level=inf", "--follow-tags=a/href", "--compression=gzip", "--no-proxy"]
    arguments = [require_program("wget2", "wget2"), *flags, "--max-threads=32", "--delete-after"]
    if skips_assets:
        arguments.append("--ignore-tags=audio,embed,form,img,input,link,meta,object,script,source,track,video")
    if farm.ca_file:
        arguments += [f"--ca-certificate={farm.ca_file}", "--no-ocsp"]

    def run():
        with tempfile.TemporaryDirectory() as out:
            return _run_peer(
                farm, [*arguments, f"--directory-prefix={out}", f"--input-file={farm.seeds(by_address=True)}"]
            )

    return run


def _run_peer(farm, arguments, hosts=None):
    figures = farm.measure(arguments)
    del figures["cpu_s"]  # It is divided by the roles of raycrawl's processes, which a peer does not have.
    return figures | {"missed": max(farm.pages(hosts) - figures["pages"], 0)}
