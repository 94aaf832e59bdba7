"""Crawls DokuWiki and cgit, as their owner would, and looks for lost pages: python -m tests.benchmarks.real_apps"""

import argparse
import sys
import tempfile

import raycrawl
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, column, rows
from tests.support.real_apps import APPS, NotInstalled


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--app", choices=APPS, help="crawl only this one")
    parser.add_argument("--max-pages", type=int, default=30_000, help="a crawl that reaches this bound has failed")
    arguments = parser.parse_args()
    names = [arguments.app] if arguments.app else APPS
    try:
        failed = [name for name in names if not crawls_whole(name, arguments.max_pages)]
    except NotInstalled as error:
        sys.exit(str(error))
    if failed:
        sys.exit(f"a page is missing, or the crawl did not end by itself: {', '.join(failed)}")


def crawls_whole(name, max_pages):
    """Crawls one application and prints the result. Returns whether the crawl ended by itself, with every page."""
    with APPS[name]() as app, tempfile.TemporaryDirectory() as out:
        job = {
            "seeds": [app.seed],
            "out": out,
            "limits.max_pages": max_pages,
            "fetch": {"hosts": {app.host: {"own": True}}},
        }
        summary = raycrawl.crawl(ON_LOOPBACK | NO_DELAYS | job)
        [(requests,)] = rows(out, "select count(*) from fetches")
        missing = app.missing(column(out, "select url from pages"))
    skipped = ", ".join(f"{count:,} {reason}" for reason, count in sorted(summary.skipped.items()))
    print(f"{name}: {summary.ended}, {requests:,} requests, {summary.pages:,} pages, {summary.seconds:.0f} s")
    print(f"  skipped: {skipped or 'none'}")
    print(f"  missing: {len(missing)} of {len(app.expected)}", *missing, sep="\n    ", flush=True)
    return summary.ended == "finished" and not missing


if __name__ == "__main__":
    main()
