"""The sites that the farm serves: copies of the manuals, gzipped in advance so that nginx uses little CPU."""

import gzip
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from selectolax.lexbor import LexborHTMLParser

from tests.benchmarks.support.prerequisites import require_manuals

_HOME_PAGE = "/index.html"
_GZIP_LEVEL = 6
_ROBOTS_TXT = "User-agent: *\nDisallow: /private/\n"


class Site(NamedTuple):
    """`pages` counts the pages that a whole crawl must fetch. Links lead to all of them from each of the `entries`."""

    name: str
    root: Path
    pages: int
    entries: tuple[str, ...] = (_HOME_PAGE,)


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
    """Copy the HTML pages under `source` to `root`."""
    pages = {f"/{file.relative_to(source)}": file.read_bytes() for file in source.rglob("*.html")}
    write_site(root, pages)
    return Site(root.name, root, _count_reachable({path: _linked_paths(path, html) for path, html in pages.items()}))


def write_site(root, pages):
    """Write each page with a gzipped twin, and add a robots.txt. `pages` maps the path of a URL to its HTML."""
    for path, html in pages.items():
        file = root / path.removeprefix("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(html)
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(html, _GZIP_LEVEL))
    (root / "robots.txt").write_text(_ROBOTS_TXT)


def _linked_paths(path, html):
    hrefs = {(node.attrs["href"] or "").partition("#")[0] for node in LexborHTMLParser(html).css("a[href]")}
    targets = (urlsplit(urljoin(path, href)) for href in hrefs)
    return {unquote(target.path) for target in targets if not (target.scheme or target.netloc)}


def _count_reachable(links):
    reached, waiting = {_HOME_PAGE}, [_HOME_PAGE]
    while waiting:
        new = (links[waiting.pop()] & links.keys()) - reached
        reached |= new
        waiting += new
    return len(reached)
