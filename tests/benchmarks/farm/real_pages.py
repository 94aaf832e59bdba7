"""A site made of the news and blog pages of the data set real-pages, whose links are bent to stay in the farm.

Everything else about a page is as its publisher sent it. The markup is changed in place, and never parsed and written
again, because that would repair it.
"""

import gzip
import re
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from xxhash import xxh32_hexdigest, xxh32_intdigest

from tests.benchmarks.farm.sites import Site, write_site

_FLAGS = re.IGNORECASE | re.DOTALL | re.VERBOSE
_LINK = re.compile(
    rb"""(?P<start> <(?:a|area|i?frame)\s (?:[^>]*?\s)?? (?:href|src)\s*=\s* )
    (?: "(?P<double>[^"]*)" | '(?P<single>[^']*)' | (?P<bare>[^\s>]+) )""",
    _FLAGS,
)
_HOST = re.compile(rb"(?:https?:)? // ([^/?\#]*)", _FLAGS)
_NOT_A_PAGE = re.compile(rb"\# | [a-z][a-z+-]*:", _FLAGS)
# These tags would send a crawler elsewhere, or tell some crawlers to stop where others go on.
_DIRECTIONS = re.compile(rb"<base\s[^>]*> | <meta\s[^>]*(?:robots|bot\b|refresh)[^>]*>", _FLAGS)
_UP_TO_THE_BODY = re.compile(rb".*?</head> .*?<body(?:\s[^>]*)?>", _FLAGS)


@contextmanager
def web_sites(folder):
    """Yield a list of the one site that every host serves. Each page links to the next, so each is an entry."""
    files = sorted(folder.glob("*.html.gz"))
    paths = tuple(
        f"/topic-{number % 7}/the-rather-long-headline-of-story-{number}.html" for number in range(len(files))
    )
    pages = {
        path: bent(gzip.decompress(file.read_bytes()), paths, next_path)
        for file, path, next_path in zip(files, paths, paths[1:] + paths[:1], strict=True)
    }
    with tempfile.TemporaryDirectory(prefix="farm-sites-") as scratch:
        write_site(root := Path(scratch), pages)
        yield [Site("news", root, len(pages), paths)]


def bent(html, paths, next_path):
    """Make the links within the page's own site lead to `paths`, and the others to hosts that are out of scope.

    The page's own site is the host that it links to most. Its body begins with a new link, to `next_path`.
    """
    html = _DIRECTIONS.sub(b"", html)
    hosts = Counter(host[1] for link in _LINK.finditer(html) if (host := _HOST.match(_target(link))))
    own_host = max(hosts, key=hosts.get, default=None)

    def bent_link(link):
        target = _target(link)
        host = _HOST.match(target)
        if not host and _NOT_A_PAGE.match(target):
            return link[0]
        rest = target[host.end() :] if host else target
        if host and host[1] != own_host:
            url = f"https://outside-{xxh32_hexdigest(host[1])}.test".encode() + rest.replace(b'"', b"%22")
        else:
            url = paths[xxh32_intdigest(rest) % len(paths)].encode()
        return link["start"] + b'"' + url + b'"'

    html = _LINK.sub(bent_link, html)
    head = _UP_TO_THE_BODY.match(html)
    start = head.end() if head else 0
    return html[:start] + f'<a href="{next_path}"></a>'.encode() + html[start:]


def _target(link):
    return (link["double"] or link["single"] or link["bare"] or b"").strip()
