"""How many records a crawl finds behind a search form, and how many result pages it requests for them.

    python -m tests.benchmarks.forms [--virtual]

The records are paragraphs of the installed manuals. The site counts the requests. With `--virtual`, the crawls run
in virtual time, without Ray or sockets.
"""

import random
import re
import sys
from html import unescape
from pathlib import Path
from tempfile import TemporaryDirectory

import raycrawl
from tests.support.jobs import MANUALS, NO_DELAYS, ON_LOOPBACK, rows
from tests.support.paper_crawl import PaperCrawl
from tests.support.search_site import SearchSite
from tests.support.server import Server, response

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


NEEDS_WORD = {"allows_empty": False}
VARIANTS = {
    "The box may be empty": {},
    "The box may be empty, at most 100 results": {"cap": 100},
    "It needs a word": NEEDS_WORD | {"pager": "numbers"},
    "It needs a word, at most 100 results": NEEDS_WORD | {"cap": 100},
    "It needs a word, at most 50 results": NEEDS_WORD | {"cap": 50, "pager": "numbers"},
    'It needs a word, at most 100 results, no "any" in the menus': NEEDS_WORD | {"cap": 100, "has_any": False},
    "It needs a word, at most 100 results, rows with no links": NEEDS_WORD | {"cap": 100, "has_links": False},
    "It needs a word, at most 100 results, random suggestions": NEEDS_WORD | {"cap": 100, "has_suggestions": True},
    "It needs a word, and ignores stop words": NEEDS_WORD | {"ignores_stop_words": True},
    "It needs a word, at most 100 results, ignores stop words": NEEDS_WORD | {"cap": 100, "ignores_stop_words": True},
    "It needs a word, at most 10 results": NEEDS_WORD | {"cap": 10, "pager": None},
}


def crawl_on_paper(site):
    return PaperCrawl(site, forms__submit=True).pages


def crawl_for_real(site):
    with Server() as server, TemporaryDirectory() as folder:
        server.fallback = lambda hit, _: response(200, page) if (page := site(hit.path)) else response(404)
        settings = {"seeds": [server.url("a.test")], "out": f"{folder}/out", "forms.submit": True}
        raycrawl.crawl(ON_LOOPBACK | NO_DELAYS | settings)
        return [url for (url,) in rows(f"{folder}/out", "select url from pages")]


def main(arguments):
    texts, crawl = paragraphs(), crawl_on_paper if "--virtual" in arguments else crawl_for_real
    print("| The site | Found | Result pages | Records for each | In another order |")
    for name, settings in VARIANTS.items():
        site = SearchSite(texts, **settings)
        pages = crawl(site)
        found = sum("/record/" in page for page in pages) if site.has_links else len(site.shown)
        requests, reordered = len(site.queries), sum(query.get("view") != "id" for query in site.queries)
        print(f"| {name} | {found / RECORDS:.1%} | {requests:,} | {found / requests:.2f} | {reordered} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
