"""The sites that the farm serves: copies of the manuals, gzipped in advance so that nginx uses little CPU."""

import gzip
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from selectolax.lexbor import LexborHTMLParser

from tests.benchmarks.support.prerequisites import require_manuals

HOME_PAGE = "/index.html"
GZIP_LEVEL = 6
_ROBOTS_TXT = "User-agent: *\nDisallow: /private/\n"


class Site(NamedTuple):
    """`pages` counts the pages that links lead to from the home page, which a whole crawl must fetch."""

    name: str
    root: Path
    pages: int


@contextmanager
def manual_sites():
    """Yield the sites that hosts take in turn.

    Three hosts in four serve the PostgreSQL manual (14 KB a page), and the fourth the Python manual (96 KB a page).
    """
    postgres_manual, python_manual = require_manuals()
    with tempfile.TemporaryDirectory(prefix="farm-sites-") as scratch:
        postgres = copy_site(postgres_manual, Path(scratch, "postgres"))
        python = copy_site(python_manual, Path(scratch, "python"))
        yield [postgres, postgres, postgres, python]


def copy_site(source, root):
    """Copy the HTML pages under `source` to `root`, each with a gzipped twin, and add a robots.txt."""
    links = {}
    for file in source.rglob("*.html"):
        name, html = file.relative_to(source), file.read_bytes()
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(html)
        (root / f"{name}.gz").write_bytes(gzip.compress(html, GZIP_LEVEL))
        links[f"/{name}"] = _linked_paths(f"/{name}", html)
    (root / "robots.txt").write_text(_ROBOTS_TXT)
    return Site(root.name, root, _count_reachable(links))


def _linked_paths(path, html):
    hrefs = {(node.attrs["href"] or "").partition("#")[0] for node in LexborHTMLParser(html).css("a[href]")}
    targets = (urlsplit(urljoin(path, href)) for href in hrefs)
    return {unquote(target.path) for target in targets if not (target.scheme or target.netloc)}


def _count_reachable(links):
    reached, waiting = {HOME_PAGE}, [HOME_PAGE]
    while waiting:
        new = (links[waiting.pop()] & links.keys()) - reached
        reached |= new
        waiting += new
    return len(reached)
