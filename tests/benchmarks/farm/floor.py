"""Measure the least that a page of the farm costs: python -m tests.benchmarks.farm.floor

That is the time to decompress a page, read its links and text, and compress it again, with no network, Ray or table.
"""

import gzip
import os
import time
import zlib

import zstandard
from selectolax.lexbor import LexborHTMLParser

from raycrawl.web.html.markup import markup_of
from raycrawl.web.http.codings import decompress
from tests.benchmarks.farm.sites import GZIP_LEVEL
from tests.benchmarks.support.prerequisites import require_manuals

_ZSTD = zstandard.ZstdCompressor(level=1)


def with_stock_libraries(packed):
    html = zlib.decompress(packed, 31)
    tree = LexborHTMLParser(html)
    links = [node.attrs["href"] for node in tree.css("a[href]")]
    return links, _ZSTD.compress(html), _ZSTD.compress(tree.text().encode())


def with_ours(packed):
    html = decompress(packed, "gzip", 2**24)
    markup = markup_of(html)
    return markup.anchors, _ZSTD.compress(html), _ZSTD.compress(markup.text)


def floors():
    """Return the pages a second that all cores could read, with the manuals in the farm's proportions."""
    postgres, python = (
        [gzip.compress(path.read_bytes(), GZIP_LEVEL) for path in manual.rglob("*.html")]
        for manual in require_manuals()
    )
    pages, rates = 3 * postgres + python, {}
    for name, read in {"floor, stock": with_stock_libraries, "floor, ours": with_ours}.items():
        began = time.process_time()
        for page in pages:
            read(page)
        rates[name] = round(os.cpu_count() * len(pages) / (time.process_time() - began))
    return rates


if __name__ == "__main__":
    print(floors())
