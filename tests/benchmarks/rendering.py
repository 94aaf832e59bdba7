"""Time raycrawl beside scrapy-playwright on a React shop, start-up included: python -m tests.benchmarks.rendering

Both crawlers use the same browser and have no delays. They take turns, and every second trial runs them in reverse
order, because a shared machine's speed drifts. Requests are counted in the server's log. The benchmark fails unless
each run gets the title and the whole text of every route.

With --memory, raycrawl alone crawls a larger shop, and its memory is shown for each tenth of the routes. Run that as
root, since another user may not read the memory of a browser's sandboxed processes.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from tests.benchmarks.farm.crawlers import prepare_checkout
from tests.benchmarks.support.prerequisites import find_program, require_program, say_skipped
from tests.benchmarks.support.shop_server import ShopServer
from tests.benchmarks.support.usage import Usage
from tests.sites.shop import NOT_BUILT, Shop, are_sites_built
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, ROOT, command, rows
from tests.support.processes import family, send

PEER = Path(__file__).with_name("support") / "playwright_peer.py"
LONGEST_CRAWL = 3600


@contextmanager
def started(arguments, folder):
    """Yield a crawler's process. On leaving the context, wait for it, and exit with its output if it failed."""
    log, environment = folder / "crawler.log", os.environ | {"PYTHONPATH": str(ROOT)}
    with log.open("w") as file:
        crawler = psutil.Popen(arguments, cwd=folder, env=environment, stdout=file, stderr=subprocess.STDOUT)
    try:
        yield crawler
        status = crawler.wait(LONGEST_CRAWL)
    finally:
        send(family(crawler))
    if status != 0:
        sys.exit(f"{' '.join(map(str, arguments))}\nended with status {status}:\n{log.read_text()[-3000:]}")


def raycrawl_command(port, browser):
    settings = ON_LOOPBACK | NO_DELAYS | {"render.browser": browser}
    flags = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    return command("crawl", f"http://shop.test:{port}/", "--out", "out", *flags)


def raycrawl_pages(folder):
    return rows(folder / "out", "select url, title, text from pages")


def peer_command(port, browser, concurrency, *flags):
    return [sys.executable, PEER, f"http://127.0.0.1:{port}/", "feed.jsonl", browser, str(concurrency), *flags]


def peer_pages(folder):
    items = map(json.loads, (folder / "feed.jsonl").read_text().splitlines())
    return [(item["url"], item["title"], item["text"]) for item in items]


def require_whole(shop, pages):
    """Exit unless `pages`, which are (URL, title, text), hold the content of every route of the shop."""
    missing = set(shop.pages)
    for url, title, text in pages:
        wanted = shop.pages.get(path := urlsplit(url).path)
        if wanted and title == wanted["title"] and all(paragraph in text for paragraph in wanted["paragraphs"]):
            missing.discard(path)
    if missing:
        sys.exit(f"The crawler lacks the content of {len(missing)} of {len(shop.pages)} routes, such as {min(missing)}")


def time_crawl(shop, server, arguments, read_pages):
    with tempfile.TemporaryDirectory() as folder:
        with server.serving():
            began = time.monotonic()
            with started(arguments, Path(folder)):
                pass
            seconds = time.monotonic() - began
        require_whole(shop, read_pages(Path(folder)))
    return {"seconds": round(seconds, 1), "requests": len(server.requests())}


def choose_crawlers(shop, server, options):
    """Return a function for each crawler to time, by its name."""
    timed = partial(time_crawl, shop, server)
    crawlers = {"raycrawl": partial(timed, raycrawl_command(server.port, options.browser), raycrawl_pages)}
    if options.peers and not find_spec("scrapy_playwright"):
        say_skipped("scrapy-playwright", "run pip install --editable '.[bench]'")
    elif options.peers:
        peer = partial(peer_command, server.port, options.browser, options.concurrency)
        crawlers["scrapy-playwright"] = partial(timed, peer(), peer_pages)
        crawlers["scrapy-playwright, tuned"] = partial(timed, peer("--tuned"), peer_pages)
    return crawlers


def compare(shop, server, options):
    crawlers = choose_crawlers(shop, server, options)
    trials, names = {name: [] for name in crawlers}, list(crawlers)
    for _ in range(options.trials):
        for name in names:
            print(f"{name:25}", end=" ", flush=True)
            trials[name].append(crawlers[name]())
            print(trials[name][-1], flush=True)
        names.reverse()

    def median(name, figure):
        return statistics.median(trial[figure] for trial in trials[name])

    for name in crawlers:
        line = f"{name:25} median {median(name, 'seconds'):6.1f} s, {median(name, 'requests'):5,.0f} requests"
        if name != "raycrawl":
            speed = median(name, "seconds") / median("raycrawl", "seconds")
            share = median("raycrawl", "requests") / median(name, "requests")
            line += f"; raycrawl is {speed:.2f} times as fast, with {share:.0%} of the requests"
        print(line)


def watch_memory(shop, server, options):
    with tempfile.TemporaryDirectory() as folder:
        with server.serving(), started(raycrawl_command(server.port, options.browser), Path(folder)) as crawler:
            usage = Usage(crawler.pid)
        require_whole(shop, raycrawl_pages(Path(folder)))
    # Each route makes one request for its data while it is rendered, so those requests show the crawl's progress.
    to_monotonic = time.monotonic() - time.time()
    rendered_at = [at + to_monotonic for at, path in server.requests() if path.startswith(("/api/", "/graphql"))]
    print("Proportional set size in MB, as the median and the peak of the samples in each tenth of the crawl")
    print(f"{'routes':>7} {'seconds':>8} {'all':>6} {'peak':>6} {'browsers':>9} {'peak':>6}")
    for tenth in range(10):
        first, last = (round((len(rendered_at) - 1) * part / 10) for part in (tenth, tenth + 1))
        samples = [memory for at, memory in usage.by_role if rendered_at[first] <= at < rendered_at[last]]
        line = f"{last + 1:7,} {rendered_at[last] - rendered_at[0]:8.0f}"
        if samples:
            whole, browsers = [each.total() / 1e6 for each in samples], [each["browsers"] / 1e6 for each in samples]
            line += f" {statistics.median(whole):6,.0f} {max(whole):6,.0f}"
            line += f" {statistics.median(browsers):9,.0f} {max(browsers):6,.0f}"
        print(line)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--routes", type=int, help="the size of the shop: 300, or 3,000 with --memory")
    parser.add_argument("--trials", type=int, default=3, help="how many times each crawler runs")
    parser.add_argument("--memory", action="store_true", help="show raycrawl's memory in place of the comparison")
    parser.add_argument("--browser", metavar="PATH", help="the Chromium for both crawlers")
    parser.add_argument("--concurrency", type=int, default=8, help="how many pages scrapy-playwright renders at once")
    parser.add_argument("--no-peers", dest="peers", action="store_false", help="leave out scrapy-playwright")
    options = parser.parse_args()
    if not are_sites_built():
        sys.exit(f"This benchmark cannot run: {NOT_BUILT}.")
    if not options.browser:
        options.browser = find_program("chromium-headless-shell") or require_program("chromium", "chromium")
    prepare_checkout(ROOT)
    shop = Shop(options.routes or (3000 if options.memory else 300))
    print(f"{len(shop.pages):,} routes, with {options.browser}", flush=True)
    with tempfile.TemporaryDirectory(prefix="shop-") as home:
        run = watch_memory if options.memory else compare
        run(shop, ShopServer(shop, Path(home)), options)


if __name__ == "__main__":
    main()
