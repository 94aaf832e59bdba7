"""A seeded synthetic web. Every page is computed from its URL, so a web of any size takes no memory."""

import random
import re
from dataclasses import dataclass
from typing import NamedTuple

ROBOTS_TXT = "User-agent: *\nDisallow: /private/\n"

_HOST = re.compile(r"site(0|[1-9]\d*)\.test")
_PATH = re.compile(r"/(?:p/([1-9]\d*))?")
_WORDS = (  # noqa: SIM905
    "amber basin cedar delta ember fjord glade harbor inlet jetty knoll lagoon meadow north orchard prairie quarry "
    "ridge summit tundra upland valley willow yarrow zenith anchor beacon canyon dune estuary forest granite"
).split()


class SyntheticPage(NamedTuple):
    title: str
    text: str
    links: list[str]

    def html(self) -> str:
        items = "".join(f'<li><a href="{link}">link {n}</a></li>' for n, link in enumerate(self.links))
        return f"<!doctype html><title>{self.title}</title><h1>{self.title}</h1><p>{self.text}</p><ul>{items}</ul>"


@dataclass(frozen=True)
class SyntheticWeb:
    """Domains site0.test, site1.test and so on. Their sizes, and the links that they draw, follow power laws.

    The pages of a domain form a binary tree, and so do the domains, so every page can be reached from the first.
    """

    seed: int = 0
    domains: int = 100
    largest_domain: int = 200
    links_per_page: int = 6
    external_share: float = 0.3
    port: int = 80

    def size(self, domain: int) -> int:
        return max(int(self.largest_domain / (domain + 1) ** 0.8), 1)

    def url(self, domain: int, page: int = 0) -> str:
        port = "" if self.port == 80 else f":{self.port}"
        return f"http://site{domain}.test{port}/" + (f"p/{page}" if page else "")

    def urls(self) -> list[str]:
        """Every page that a polite crawler may fetch."""
        return [self.url(domain, page) for domain in range(self.domains) for page in range(self.size(domain))]

    def page(self, host: str, path: str) -> SyntheticPage | None:
        named, numbered = _HOST.fullmatch(host), _PATH.fullmatch(path)
        if not (named and numbered):
            return None
        domain, page = int(named[1]), int(numbered[1] or 0)
        if domain >= self.domains or page >= self.size(domain):
            return None
        chance = random.Random(f"{self.seed}/{domain}/{page}")
        links = [self.url(domain, child) for child in _children(page, self.size(domain))]
        if page == 0:
            links += [self.url(child) for child in _children(domain, self.domains)]
            links.append(self.url(domain) + "private/admin")
        for _ in range(self.links_per_page):
            target = _zipf(chance, self.domains) if chance.random() < self.external_share else domain
            links.append(self.url(target, _zipf(chance, self.size(target))))
        title = " ".join(chance.sample(_WORDS, 3)).capitalize()
        return SyntheticPage(title, " ".join(chance.choices(_WORDS, k=chance.randint(50, 400))), links)


def _children(node: int, nodes: int) -> range:
    return range(2 * node + 1, min(2 * node + 3, nodes))


def _zipf(chance: random.Random, choices: int) -> int:
    """Choice k comes up about in proportion to 1/(k+1)."""
    return min(int((choices + 1) ** chance.random()) - 1, choices - 1)
