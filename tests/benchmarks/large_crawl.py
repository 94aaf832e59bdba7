"""Time the commands that read a made-up crawl of 100 million links: python -m tests.benchmarks.large_crawl [DIR]"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

from raycrawl.config.job import Job
from raycrawl.schedule.recrawl.planner import Planner, PlanTerms
from raycrawl.store.files.folder import FORMAT, Folder
from raycrawl.store.formats.columns import SCHEMAS, conformed
from raycrawl.store.query.history import History
from tests.support.jobs import begin, command

PAGES, HOSTS, LINKED_HOSTS, PAGES_PER_FILE = 2_000_000, 100_000, 500_000, 20_000

# Each page has its site's menu, with 25 links within the site and 6 to other sites. It also has links of its own:
# 17 within the site and 2 to other sites.
MACROS = f"""
    create macro host(n) as 'www.site' || n || ['.com', '.org', '.de', '.co.uk', '.cl'][n % 5 + 1];
    create macro url(n, page) as 'https://' || host(n) || '/articles/' || hash(n, page) % 9973 || '/on-topic-' || page;
    create macro luck(a, b) as hash(a, b) % 1000003 / 1000003;
    create macro elsewhere(n, i) as url(pow({LINKED_HOSTS}, sqrt(luck(n, i)))::bigint, pow(2000, luck(i, n))::bigint);
    create macro target(n, i) as case
        when i < 25 then url(n % {HOSTS}, i)
        when i < 42 then url(n % {HOSTS}, (25 + (i - 25) * 10 + hash(n, i) % 10)::bigint)
        else elsewhere(if(i < 48, n % {HOSTS}, n), i) end;
    create macro clock(n) as timestamptz '2026-01-01' + to_milliseconds(n)"""
FETCHES = f"""
    select n::varchar as fetch_id, 1 as run, 0 as round, url(n % {HOSTS}, n // {HOSTS}) as url,
        host(n % {HOSTS}) as host, host(n % {HOSTS})[5:] as domain, split_part(host(n % {HOSTS}), '.', -1) as tld,
        '192.0.2.' || n % 250 as ip, 'page' as kind, n // {HOSTS} // 4 as depth, 0 as hops, 1.0 as cash, true as final,
        clock(n) as fetched_at, 100.0 as duration_ms, 'ok' as outcome, 200 as status, 'text/html' as content_type,
        20000 as bytes, md5((n - n % 20 // 19)::varchar) as digest, 'Page ' || n as title, 60 as links_found,
        2 as links_invalid, false as noarchive, 'GET' as method, true as concluded, false as is_error,
        true as overrules, {FORMAT} as format,
        [{{'target': target(n, i), 'anchor': 'link ' || i, 'nofollow': false}} for i in range(50)] as links
    from range($first, $first + {PAGES_PER_FILE}) t(n)"""
DECISIONS = f"""
    select 1 as run, clock(0) as decided_at, host(n) as host, 'seed' as kind, url(n, 0) as url, null as reason,
        0 as depth, {FORMAT} as format
    from range({HOSTS}) t(n) union all
    select 1, clock(n), host(n), 'robots', 'https://' || host(n) || '/', 'present', null, {FORMAT}
    from range({HOSTS}) t(n) union all
    select 1, clock(n), host(n), 'skip', url(n, page), 'robots', 1, {FORMAT}
    from range({HOSTS}) t(n), range(20, 25) s(page)"""


def write(out):
    begin(out, scope__mode="any")
    sql = duckdb.connect()
    sql.execute(MACROS)

    def save(table, name, query, **parameters):
        rows = conformed(sql.sql(query, params=parameters).to_arrow_table(), SCHEMAS[table])
        pq.write_table(rows, out / table / f"{name}.parquet", 2000, compression="zstd", use_dictionary=["host"])

    save("decisions", "made-up", DECISIONS)
    for first in range(0, PAGES, PAGES_PER_FILE):
        save("fetches", f"{first:09}", FETCHES, first=first)


def measure(*arguments):
    began = time.monotonic()
    with subprocess.Popen(command(*arguments, "--format=json"), stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    print(f"{arguments[0]}: {time.monotonic() - began:.0f} s, {usage.ru_maxrss / 2**20:.2f} GiB at most", flush=True)
    return json.loads(printed)


def time_a_plan(out):
    began, history = time.monotonic(), History(Folder(out))
    urls, _ = history.gather(1)
    planner = Planner(Job(), time.time(), 86400, urls, PlanTerms(100_000))
    for held, looks in history.parts():
        planner.add_batch(held, looks)
    print(f"a plan of {len(planner.revisits()):,} revisits among {urls:,}: {time.monotonic() - began:.0f} s")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/out")
        if not out.exists():
            write(out)
        print({level: part["seen"] for level, part in measure("coverage", out).items() if level in ("urls", "hosts")})
        print(measure("report", out, "--html", f"{scratch}/report.html")["graphs"])
        time_a_plan(out)


if __name__ == "__main__":
    main()
