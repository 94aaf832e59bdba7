"""Kill and resume a made-up crawl with very many waiting URLs: python -m tests.benchmarks.resume [--waiting N]

The folder begins with no checkpoint, as if that had been deleted. The crawl is killed when it has fetched for a while,
and is resumed with its checkpoint intact and then damaged. Each time runs from the kill to the first page request.
"""

import argparse
import json
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import psutil
import pyarrow.parquet as pq

from raycrawl.store.files.claim import live_progress
from raycrawl.store.files.folder import FORMAT, Folder
from raycrawl.store.formats.columns import SCHEMAS, conformed
from tests.support.jobs import ON_LOOPBACK, begin, command
from tests.support.processes import family, send, until
from tests.support.server import Server, response

NEW_LINKS, MENU_LINKS, PAGES_PER_FILE = 20, 10, 20_000
SECONDS_OF_FETCHING, PATIENCE = 10, 1200

# Each page links to its host's first pages, and to some URLs that nothing else links to.
MACROS = """
    create macro host(n) as 'www.site' || n % {hosts} || '.test';
    create macro url(n, path) as 'http://' || host(n) || ':{port}/' || path;
    create macro page(n) as url(n, 'fetched/' || n // {hosts});
    create macro target(n, i) as if(i < {menu}, url(n, 'fetched/' || i % ({pages} // {hosts})),
        url(n, 'waiting/' || hash(n, i) % 9973 || '/on-some-topic-' || n || '-' || i))"""
FETCHES = f"""
    select n::varchar as fetch_id, 1 as run, 0 as round, page(n) as url, host(n) as host, host(n)[5:] as domain,
        'page' as kind, 'GET' as method, 1 as depth, 0 as hops, 1 / (1 + n % 97) as cash, true as final,
        true as concluded, timestamptz '2026-01-01' + to_milliseconds(n) as fetched_at, 100.0 as duration_ms,
        'ok' as outcome, 200 as status, 'text/html' as content_type, md5(n::varchar) as digest, 'Page ' || n as title,
        20000 as wire_bytes, false as soft_404, false as rendered, false as needs_rendering, false as is_error,
        true as overrules, {FORMAT} as format, 1 / {MENU_LINKS + NEW_LINKS} as link_share,
        [{{'target': target(n, i), 'anchor': 'link', 'nofollow': false}}
            for i in range({MENU_LINKS + NEW_LINKS})] as links
    from range($first, $last) t(n)"""
SETTINGS = ON_LOOPBACK | {"scope.mode": "any", "sitemaps": False}


def write(out, pages, hosts, port):
    begin(out, [f"http://www.site0.test:{port}/fetched/0"], **SETTINGS)
    sql = duckdb.connect()
    sql.execute(MACROS.format(hosts=hosts, port=port, pages=pages, menu=MENU_LINKS))
    for first in range(0, pages, PAGES_PER_FILE):
        rows = sql.sql(FETCHES, params={"first": first, "last": min(first + PAGES_PER_FILE, pages)}).to_arrow_table()
        path = out / f"fetches/{first:09}.parquet"
        pq.write_table(conformed(rows, SCHEMAS["fetches"]), path, 2000, compression="zstd", use_dictionary=["host"])


def peak_memory(process):
    """Return the most bytes that the process has had resident. Linux keeps that figure."""
    return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])


class Resumes:
    def __init__(self, out, server):
        self._out, self._server, self._killed_at = out, server, time.time()
        self.crawl = None

    def resume(self, name):
        self.crawl = psutil.Popen(command("crawl", "--out", self._out, "--format=json"), stdout=subprocess.PIPE)
        first = until(self._first_page, PATIENCE)
        time.sleep(SECONDS_OF_FETCHING)
        seconds, memory = first.arrived - self._killed_at, peak_memory(self.crawl) / 1e6
        print(f"{name}: fetching after {seconds:.1f} s; the driver had {memory:.0f} MB at most", flush=True)

    def wait_until_loaded(self, waiting):
        def queued():
            return (live_progress(Folder(self._out))["progress"] or {}).get("waiting", 0)

        until(lambda: queued() + len(self._server.hits) >= waiting, PATIENCE)
        seconds, memory = time.time() - self._killed_at, peak_memory(self.crawl) / 1e6
        print(f"all URLs were queued after {seconds:.0f} s; the driver had {memory:.0f} MB at most", flush=True)

    def kill(self):
        send(family(self.crawl))
        self.crawl.wait()
        self._killed_at = time.time()

    def stop(self):
        send([self.crawl], signal.SIGTERM)
        return json.loads(self.crawl.communicate()[0])

    def _first_page(self):
        if self.crawl.poll() is not None:
            sys.exit("the crawl has ended")
        return next((hit for hit in self._server.hits if hit.arrived > self._killed_at and "waiting" in hit.path), None)


def damage(out):
    for path in (out / "checkpoints").glob("*-sightings.parquet"):
        path.write_bytes(path.read_bytes()[:-100])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--waiting", type=int, default=20_000_000)
    parser.add_argument("--hosts", type=int, help="the default is one for every 200 waiting URLs")
    parser.add_argument("--whole", action="store_true", help="also wait until the shard has all the URLs")
    options = parser.parse_args()
    pages, hosts = options.waiting // NEW_LINKS, options.hosts or options.waiting // 200
    with tempfile.TemporaryDirectory() as scratch, Server() as server:
        out = Path(scratch) / "out"
        # Pages that all looked alike would be taken for a wall.
        server.fallback = lambda hit, _: (
            response(404) if hit.path == "/robots.txt" else response(200, secrets.token_hex(3000))
        )
        write(out, pages, hosts, server.port)
        resumes = Resumes(out, server)
        try:
            resumes.resume("no checkpoint")
            resumes.kill()
            resumes.resume("after SIGKILL")
            if options.whole:
                resumes.wait_until_loaded(options.waiting)
            resumes.kill()
            damage(out)
            resumes.resume("after SIGKILL, with a damaged checkpoint")
            summary = resumes.stop()
        finally:
            send(family(resumes.crawl))
        print(f"{summary['fetched']:,} URLs are fetched and {summary['waiting']:,} are waiting")
        if summary["fetched"] + summary["waiting"] != pages + options.waiting:
            sys.exit("URLs have been lost or gained")
        if any("fetched" in hit.path for hit in server.hits):
            sys.exit("a finished page was fetched again")


if __name__ == "__main__":
    main()
