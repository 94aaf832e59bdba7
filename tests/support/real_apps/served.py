"""What a running application tells the test that crawls it."""

from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit


class NotInstalled(Exception):
    """A Debian package that the application needs is missing."""


class ServedApp(NamedTuple):
    """`expected` maps the name of each page that a crawl must find to the URLs that show it. Any one will do."""

    seed: str
    expected: dict[str, list[str]]

    @property
    def host(self):
        return urlsplit(self.seed).hostname

    def missing(self, urls):
        """Returns the names of the expected pages that none of `urls` shows."""
        found = {_normalised(url) for url in urls}
        return sorted(name for name, forms in self.expected.items() if found.isdisjoint(map(_normalised, forms)))


def _normalised(url):
    parts = urlsplit(url)
    return parts.netloc, unquote(parts.path), frozenset(parse_qsl(parts.query))
