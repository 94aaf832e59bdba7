"""The least that a page of docs-farm costs, with no network, Ray or table: python -m tests.benchmarks.floor"""

import gzip
import os
import time
import zlib
from pathlib import Path

import zstandard
from selectolax.lexbor import LexborHTMLParser

from raycrawl.web.html.markup import markup_of
from raycrawl.web.http.codings import decompress
from tests.support.jobs import MANUALS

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
    """Pages a second on all cores. Three hosts in four serve the first manual."""
    sites = [[gzip.compress(path.read_bytes(), 6) for path in Path(manual).rglob("*.html")] for manual in MANUALS]
    pages, rates = 3 * sites[0] + sites[1], {}
    for name, read in {"floor, stock": with_stock_libraries, "floor, ours": with_ours}.items():
        began = time.process_time()
        for page in pages:
            read(page)
        rates[name] = round(os.cpu_count() * len(pages) / (time.process_time() - began))
    return rates


if __name__ == "__main__":
    print(floors())
