"""How many records a crawl finds behind a search form, and how many result pages it requests for them.

    python -m tests.benchmarks.forms [PART OF A VARIANT'S NAME ...]

The records are paragraphs of the installed manuals. Each crawl runs in virtual time, and the site counts the requests.
"""

import random
import re
import sys
from html import unescape
from itertools import product
from pathlib import Path

from tests.support.jobs import MANUALS
from tests.support.paper_crawl import PaperCrawl
from tests.support.search_site import SearchSite

RECORDS = 5000


def paragraphs():
    found = set()
    for path in (path for manual in MANUALS for path in Path(manual).rglob("*.html")):
        for markup in re.findall(r"<p>(.*?)</p>", path.read_text(errors="replace"), re.DOTALL):
            words = unescape(re.sub(r"<[^>]*>", "", markup)).split()
            if 15 <= len(words) <= 80:
                found.add(" ".join(words))
    if len(found) < RECORDS:
        sys.exit(f"this needs one of the manuals in {' or '.join(MANUALS)}")
    return random.Random(0).sample(sorted(found), RECORDS)


def variants():
    for cap, allows_empty, has_any in product((None, 200, 100, 50, 10), (True, False), (True, False)):
        pager = None if cap == 10 else "next" if allows_empty == has_any else "numbers"
        name = (
            f"cap {cap or 'none'}, empty {'allowed' if allows_empty else 'refused'}, {'any' if has_any else 'no any'}"
        )
        yield (
            f"{name}, pager {pager or 'none'}",
            {"cap": cap, "allows_empty": allows_empty, "has_any": has_any, "pager": pager},
        )
    yield "cap 100, empty refused, any, pager next, no links", {"cap": 100, "allows_empty": False, "has_links": False}


def main(wanted):
    texts = paragraphs()
    print("| Variant | Found | Requests | Records a request | Requests to reach 90% | With another order |")
    for name, settings in variants():
        if wanted and not any(part in name for part in wanted):
            continue
        site, reached = SearchSite(texts, **settings), []

        def serve(path, site=site, reached=reached):
            page = site(path)
            if not reached and len(site.shown) >= 0.9 * RECORDS:
                reached.append(len(site.queries))
            return page

        crawl = PaperCrawl(serve, **{"forms.submit": True})
        found = sum(path.startswith("/record/") for path in crawl.pages) if site.has_links else len(site.shown)
        requests, sorted_ = len(site.queries), sum(query.get("view") != "id" for query in site.queries)
        figures = f"{found / RECORDS:.1%} | {requests} | {found / requests:.2f}"
        print(f"| {name} | {figures} | {reached[0] if reached else '-'} | {sorted_} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
