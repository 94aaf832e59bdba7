"""Time `raycrawl logs` on a made-up log of ten million lines: python -m tests.benchmarks.large_log [FILE]"""

import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb

from tests.benchmarks.large_crawl import measure

LINES = 10_000_000
ROBOTS = "User-agent: *\nDisallow: /section-1/\nDisallow: /*?page=1\nCrawl-delay: 2\n"

# The log covers a month. A third of the lines come from eight crawlers, and the others from up to 500,000 addresses.
LOG = f"""
    create macro luck(n, salt) as hash(n, salt) % 1000003 / 1000003;
    copy (
        with drawn as (
            select n, n % 3 = 0 as is_bot, pow(2000000, sqrt(luck(n, 1)))::bigint as page,
                pow(if(is_bot, 2000, 500000), sqrt(luck(n, 2)))::bigint as client from range({LINES}) t(n)
        )
        select format('{{}}.{{}}.{{}}.{{}} - - [{{}} +0100] '
                || '"GET /section-{{}}/on-topic-{{}}{{}} HTTP/1.1" {{}} {{}} "{{}}" "{{}}"',
            10 + is_bot::int, client // 65536, client // 256 % 256, client % 256,
            strftime(timestamp '2026-03-01' + to_seconds(n * 0.2592 + 20 * luck(n, 3)), '%d/%b/%Y:%H:%M:%S'),
            page % 50, page, ['', '.html', '.png', '.css', '?page=12'][page % 5 + 1],
            [200, 200, 200, 304, 404][n % 5 + 1],
            (200 / pow(luck(page, 4) + 1e-6, 0.9) + 20000 * luck(page, 5))::bigint,
            if(is_bot, '-', 'https://www.some.test/section-' || n % 50),
            if(is_bot, 'Mozilla/5.0 (compatible; ' || ['Googlebot', 'bingbot', 'AhrefsBot', 'GPTBot', 'YandexBot',
                'SemrushBot', 'Applebot', 'Ownbot'][client % 8 + 1] || '/2.1; +http://some.test/bot.html)',
                'Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.'
                || client % 30000 || '.0 Safari/537.36'))
        from drawn
    ) to '{{path}}' (format csv, header false, quote '', escape '', delimiter '\t')"""


def count_lines_in_plain_python(path):
    """Do the least that a script would do, for comparison: match each line, and count its user agent."""
    form = re.compile(r'(\S+) \S+ \S+ \[([^\]]+)\] "(\S+) (\S+) \S+" (\d+) (\S+) "[^"]*" "(?P<agent>[^"]*)"').match
    began = time.monotonic()
    with path.open() as lines:
        agents = Counter(form(line)["agent"] for line in lines)
    print(f"a plain Python count: {time.monotonic() - began:.0f} s")
    return sum(count for agent, count in agents.items() if "Googlebot" in agent)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        path, robots = Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/access.log"), Path(scratch, "robots.txt")
        robots.write_text(ROBOTS)
        if not path.exists():
            with ProcessPoolExecutor(
                1
            ) as other:  # Write it elsewhere, since a child's peak memory starts at its parent's.
                other.submit(write, path).result()
        found = measure("logs", path, "--robots", robots, "--html", f"{scratch}/logs.html")
        google = next(crawler for crawler in found["crawlers"] if crawler["name"] == "Googlebot")
        print(
            f"{path.stat().st_size / 1e9:.1f} GB;",
            {key: found["all_clients"][key] for key in ("requests", "distinct_urls", "addresses")},
            found["period_search"],
        )
        assert (found["requests"], google["requests"]) == (LINES, count_lines_in_plain_python(path))


def write(path):
    duckdb.execute(LOG.replace("{path}", str(path)))


if __name__ == "__main__":
    main()
