"""The webs that the simulator can crawl: an edge list, an earlier crawl, or the synthetic web.

Each one answers a request at once with a `Fetch`, whose result says how long the request would have taken. Each also
knows the true PageRank of its pages, by which a crawl is judged.
"""

import random
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Fetch, Result, RobotsRules
from raycrawl.records.kinds import Kind
from raycrawl.records.links import Links
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.sim.web import TOPICS, SyntheticWeb
from raycrawl.store.query.link_graph import LinkGraph, Recording
from raycrawl.web.pagerank import pagerank
from raycrawl.web.topics import Topic
from raycrawl.web.urls import domain_of, host_of, origin_of, path_and_query

_HEAD_BYTES = 150  # The headers of a response are taken to have this size.


class Timing(NamedTuple):
    """The duration and size that every page of an edge list is given, because the list does not say."""

    seconds: float
    size: int


class GraphWeb:
    """A web that is only a graph. Its pages have no text, and any request that is not for a page gets a 404."""

    def __init__(self, graph: LinkGraph, timing: Timing) -> None:
        self.graph, self._timing = graph, timing
        self._numbers = {url: number for number, url in enumerate(graph.urls)}
        # The edges are sorted by source, so those of node n run from entry n of this array to entry n + 1.
        self._first_edge = graph.sources.searchsorted(np.arange(len(graph.urls) + 1))

    def __contains__(self, url: str) -> bool:
        return url in self._numbers

    @cached_property
    def true_ranks(self) -> dict[str, float]:
        """Each page's share of the PageRank."""
        ranks = pagerank(self.graph.sources, self.graph.targets, len(self.graph.urls))
        shares = {url: rank for url, rank in zip(self.graph.urls, ranks.tolist(), strict=True) if self._is_page(url)}
        total = sum(shares.values())
        return {url: rank / total for url, rank in shares.items()}

    def starts(self, wanted: int) -> list[str]:
        """URLs to start from: those of a random sample of nodes that reach the most of the graph."""
        linking = np.unique(self.graph.sources).tolist()
        unlinked = np.setdiff1d(self.graph.sources, self.graph.targets)[:4].tolist()
        sample = [*random.Random(0).sample(linking, min(4 * wanted + 8, len(linking))), *unlinked]
        best = sorted(dict.fromkeys(sample), key=lambda node: -self.reach(node))
        return [self.graph.urls[node] for node in best[:wanted]]

    def address(self, host: str) -> str:
        """What stands for the host's IP address. All hosts of a domain share one."""
        return domain_of(host)

    def fetch(self, request: Request, reader: ResponseReader) -> Fetch:
        """The response to a request. `reader` parses the body, in a web that has bodies."""
        if not request.rules.is_page or request.url not in self:
            return Fetch(request, Result(Outcome.HTTP_ERROR, 404, self._timing.seconds, size=_HEAD_BYTES), 0.0)
        result = Result(Outcome.OK, 200, self._timing.seconds, size=self._timing.size)
        return Fetch(request, result, 0.0, links=Links(dict.fromkeys(self._targets(request.url), "")))

    def _is_page(self, url: str) -> bool:
        return True

    def _edges(self, url: str) -> slice:
        return slice(*self._first_edge[self._numbers[url] :][:2])

    def _targets(self, url: str) -> list[str]:
        return [self.graph.urls[node] for node in self.graph.targets[self._edges(url)].tolist()]

    def reach(self, start: int) -> int:
        """The number of nodes that can be reached from a node, found by a breadth-first search."""
        is_reached = np.zeros(len(self.graph.urls), bool)
        latest: NDArray[np.integer] = np.array([start])
        while len(latest):
            is_reached[latest] = True
            first, lengths = self._first_edge[latest], self._first_edge[latest + 1] - self._first_edge[latest]
            # This joins the ranges of edges of all the latest nodes, without a loop in Python.
            edges = np.repeat(first - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
            found = self.graph.targets[edges]
            latest = np.unique(found[~is_reached[found]])
        return int(is_reached.sum())


class RecordedWeb(GraphWeb):
    """A replay of an earlier crawl: the URLs that it finished, with their sizes, times, addresses and Crawl-delays."""

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording.graph, Timing(recording.usual_seconds, 0))
        self._recording = recording

    def address(self, host: str) -> str:
        return self._recording.addresses.get(host, host)

    def fetch(self, request: Request, reader: ResponseReader) -> Fetch:
        recording = self._recording
        if request.kind is Kind.ROBOTS:
            rules = RobotsRules(crawl_delay=recording.crawl_delays.get(origin_of(request.url), 0.0))
            return Fetch(request, Result(Outcome.OK, 200, recording.usual_seconds, rules=rules, size=_HEAD_BYTES), 0.0)
        if request.url not in self:
            return super().fetch(request, reader)
        outcome, seconds, size, title, text = recording.responses[self._numbers[request.url]]
        targets = self._targets(request.url)
        if outcome == Outcome.REDIRECT and targets:
            result = Result(Outcome.REDIRECT, 301, seconds, location=targets[0], size=size)
        else:
            is_ok = outcome in (Outcome.OK, "sitemap")
            result = Result(Outcome.OK if is_ok else Outcome.HTTP_ERROR, 200 if is_ok else 404, seconds, size=size)
            result = result._replace(listed=len(targets) if outcome == "sitemap" else None)
        anchors = recording.anchors[self._edges(request.url)] or [""] * len(targets)
        relevance = reader.topic.of_page(title, text or "") if reader.topic else None
        return Fetch(request, result, 0.0, links=Links(dict(zip(targets, anchors, strict=True))), relevance=relevance)

    def _is_page(self, url: str) -> bool:
        return self._recording.responses[self._numbers[url]].outcome == Outcome.OK


class GeneratedWeb(GraphWeb):
    """The synthetic web. Its HTML is really parsed, so trap control works on it. Only honest pages have PageRank."""

    def __init__(self, web: SyntheticWeb) -> None:
        self._web, urls = web, web.urls()
        numbers = {url: number for number, url in enumerate(urls)}
        pages = (web.page(host_of(url), path_and_query(url)) for url in urls)
        edges = [(n, numbers[link]) for n, page in enumerate(pages) if page for link in page.links if link in numbers]
        sources, targets = np.array(edges, np.int32).reshape(-1, 2).T
        super().__init__(LinkGraph(urls, sources, targets), Timing(0.0, 0))

    def fetch(self, request: Request, reader: ResponseReader) -> Fetch:
        reply = self._web.reply(host_of(request.url), path_and_query(request.url))
        result = Result(Outcome.OK, reply.status, reply.seconds, size=len(reply.body) + _HEAD_BYTES)
        return reader.read(Fetch(request, result, 0.0, headers={"content-type": reply.content_type}), reply.body)

    def topic_test(self, keywords: Sequence[str]) -> Callable[[str], object]:
        """A function that says whether the page at a URL was made on a topic that has one of the keywords."""
        web, topic = self._web, Topic(keywords)
        wanted = {n for n, words in enumerate(TOPICS[: web.topics]) if topic.of_page(" ".join(words), "")}
        pages = ((domain, page) for domain in range(web.domains) for page in range(web.size(domain)))
        return {web.url(*page) for page in pages if wanted and web.topic(*page) in wanted}.__contains__
