"""Webs of unlike shapes, for the simulator. Each function gives a web and its seeds."""

import random
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np

from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.links import SitemapEntry
from raycrawl.records.outcomes import Outcome
from raycrawl.sim.graphs import GraphWeb, Timing
from raycrawl.sim.web import SyntheticWeb
from raycrawl.store.query.link_graph import LinkGraph
from raycrawl.web.urls import domain_of, host_of, origin_of, path_and_query


class Served:
    """`reply(host, path)` gives a status, a content type and a body, which is really parsed."""

    def __init__(self, reply):
        self._reply = reply

    def address(self, host):
        return domain_of(host)

    def fetch(self, target, reader):
        status, content_type, body = self._reply(host_of(target.url), path_and_query(target.url))[:3]
        result = Result(Outcome.OK, status, 0.1, size=len(body))
        return reader.read(Fetch(target, result, 0.0, headers={"content-type": content_type}), body)


def manual(folder, seed):
    """It begins at a random page."""
    folder = Path(folder)

    def reply(_host, path):
        file = folder / unquote(urlsplit(path).path[1:])
        file = file / "index.html" if file.is_dir() else file
        return (200, "text/html", file.read_bytes()) if file.suffix == ".html" and file.is_file() else (404, "", b"")

    start = random.Random(seed).choice(sorted(folder.rglob("*.html")))
    return Served(reply), [f"http://manual.test/{start.relative_to(folder)}"]


def many_sites(seed, size=12_000):
    """Thousands of small domains."""
    web = SyntheticWeb(seed, domains=size // 3, largest_domain=size // 25)
    return Served(web.reply), [web.url(0)]


def few_sites(seed, size=12_000):
    """Some large domains that seldom link to each other, with calendars."""
    web = SyntheticWeb(seed, domains=40, largest_domain=size // 6, links_per_page=12, external_share=0.03, traps=5)
    return Served(web.reply), [web.url(0)]


def uniform(seed, size=30_000, links=5):
    """One site, whose links are drawn at random."""
    chance = np.random.default_rng(seed)
    return graph([f"http://a.test/{n}" for n in range(size)], chance.integers(size, size=(size, links)).tolist())


def copying(seed, size=30_000):
    """A page copies most links of an earlier one, which then links to it. Hosts grow as pages do."""
    chance, hosts, links = random.Random(seed), [0], [[0]]
    for page in range(1, size):
        model = chance.randrange(page)
        hosts.append(page if chance.random() < 0.05 else hosts[model])
        copied = chance.choices(links[model], k=7)
        links.append([link if chance.random() < 0.7 else chance.randrange(page) for link in copied])
        links[model].append(page)
    return graph([f"http://h{host}.d{host // 40}.test/{n}" for n, host in enumerate(hosts)], links)


def shop(seed, size=20_000):
    """Categories of unlike sizes, whose lists lead on one page at a time. An item links to others of its category."""
    chance, categories, links = random.Random(seed), range(1, 31), {"/": []}
    weights = [chance.lognormvariate(0, 1) for _ in categories]
    for category, weight in zip(categories, weights, strict=True):
        items = [f"/item/{category}-{n}" for n in range(1 + int(size * weight / sum(weights)))]
        links["/"].append(f"/list/{category}/0")
        for first in range(0, len(items), 20):
            following = [f"/list/{category}/{first + 20}"] * (first + 20 < len(items))
            links[f"/list/{category}/{first}"] = ["/", *items[first : first + 20], *following]
        links |= {item: ["/", f"/list/{category}/0", *chance.choices(items, k=chance.randrange(3))] for item in items}
    numbers = {path: number for number, path in enumerate(links)}
    return graph([f"http://shop.test{path}" for path in links], [[numbers[to] for to in tos] for tos in links.values()])


def endless(seed, size=None):
    """Every page has links that no other has, so there is no end."""

    def reply(host, path):
        chance = random.Random(f"{seed}{host}{path}")
        hosts = [host if chance.random() < 0.9 else f"s{int(chance.paretovariate(0.4))}.test" for _ in range(8)]
        anchors = "".join(f'<a href="http://{to}/{int(chance.paretovariate(0.15))}">on</a>' for to in hosts)
        words = " ".join(f"w{chance.getrandbits(20)}" for _ in range(40))
        return (404, "", b"") if path == "/robots.txt" else (200, "text/html", f"<p>{words}{anchors}".encode())

    return Served(reply), [f"http://s{n}.test/" for n in range(1, 4)]


class WithSitemap:
    """A web whose origins each have a /sitemap.xml, which lists those of `urls` that are theirs."""

    def __init__(self, web, urls):
        self._web, self.urls, self.address = web, urls, web.address

    def fetch(self, request, reader):
        if request.kind != "sitemap":
            return self._web.fetch(request, reader)
        entries = [SitemapEntry(url) for url in self.urls if origin_of(url) == origin_of(request.url)]
        return Fetch(request, Result(Outcome.OK, 200, 0.1, listed=len(entries)), 0.0, entries=entries)


def partly_listed(shape, seed, share, **options):
    """One of the graphs above, with a sitemap that lists a random share of its pages."""
    web, seeds = shape(seed, **options)
    return WithSitemap(web, random.Random(seed).sample(web.graph.urls, round(share * len(web.graph.urls)))), seeds


def graph(urls, links):
    """`links` has the numbers of the pages that each page links to. The first URL is the seed."""
    edges = np.array(
        [(source, target) for source, row in enumerate(links) for target in dict.fromkeys(row)], np.int32
    ).reshape(-1, 2)
    return GraphWeb(LinkGraph(urls, *edges.T), Timing(0.1, 10_000)), urls[:1]
