"""A crawl's links as arrays of node numbers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from raycrawl.config.job import Job
from raycrawl.errors import BadInput
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.reader import Reader
from raycrawl.web.pagerank import pagerank

_MOST_EARLIER_RANKS = 1_000_000
_LINKS = """
    select source, link.target, link.anchor, place from (
        select url as source, unnest(links) as link, generate_subscripts(links, 1) as place from _current
    ) where not link.nofollow"""


class LinkGraph(NamedTuple):
    urls: list[str]
    sources: NDArray[np.int32]  # in rising order
    targets: NDArray[np.int32]


class Response(NamedTuple):
    outcome: str
    seconds: float
    size: int
    title: str | None
    text: str | None


class Recording(NamedTuple):
    """The URLs that a crawl finished, and the links among them."""

    graph: LinkGraph
    responses: list[Response]
    anchors: list[str]  # of each edge; they and the texts are there only if asked for
    seeds: list[str]
    addresses: dict[str, str]
    crawl_delays: dict[str, float]
    usual_seconds: float


class GraphReader(Reader):
    def graph(self) -> tuple[LinkGraph, list[bool]]:
        """Every URL that is linked, and whether it is waiting."""
        self._rows(f"create or replace temp table edges as select source, target, place from ({_LINKS})")
        graph = self._numbered("select source as url from edges union select target from edges")
        waiting = self._rows("select url not in (select url from _settled) from nodes order by number")
        return graph, [is_waiting for (is_waiting,) in waiting]

    def recording(self, *, with_text: bool) -> Recording:
        """A listed page counts as a link from its sitemap if that is a seed, and otherwise from its site's seed."""
        self._rows(f"""
            create or replace temp table edges as
            select source, target, any_value(if({with_text}, anchor, '')) as anchor, min(place) as place from (
                {_LINKS} union all
                select home.url, entry.url, '', 1e9::int from _entries join (
                    select _origin(url) as speaks_for, arg_min(url, (depth, url)) as url
                    from _current where outcome = 'ok' group by all
                ) home using (speaks_for)
                where entry.url not in (select unnest(links).target from _current)
            ) where target in (select url from _current) group by all""")
        graph = self._numbered("select url from _current")
        if not graph.urls:
            raise BadInput(f"the crawl in {self.folder.name} holds no page")
        responses = self._rows(f"""
            select if(kind = 'sitemap', kind, outcome), duration_ms / 1000, coalesce(wire_bytes, bytes),
                {"title, left(text, 20000)" if with_text else "null, null"}
            from _current join nodes using (url) order by number""")
        anchors = "select anchor from edges join nodes on source = url order by number, place, target"
        seeds = "select url from nodes intersect select url from _decisions where kind = 'seed' and depth = 0"
        delays = "select rtrim(url, '/'), arg_max(seconds, decided_at) from _decisions where kind = 'robots' group by 1"
        own_delay = self.settings.get("politeness", {}).get("delay", 0)
        return Recording(
            graph,
            [Response(*row) for row in responses],
            [anchor for (anchor,) in self._rows(anchors)] if with_text else [],
            sorted(url for (url,) in self._rows(seeds)),
            dict(self._rows("select host, min(ip) from _fetches where ip is not null group by host")),
            {origin: delay for origin, delay in self._rows(delays) if delay > own_delay},
            self._rows("select median(duration_ms) / 1000 from _current")[0][0],
        )

    def _numbered(self, urls: str) -> LinkGraph:
        self._rows(
            f"create or replace temp table nodes as select url, (row_number() over () - 1)::int number from ({urls})"
        )
        query = """
            select a.number as source, b.number as target
            from edges join nodes a on source = a.url join nodes b on target = b.url order by a.number, place, b.url"""
        with self._explained():
            edges = self._sql.execute(query).fetchnumpy()
        names = [url for (url,) in self._rows("select url from nodes order by number")]
        return LinkGraph(names, np.asarray(edges["source"], np.int32), np.asarray(edges["target"], np.int32))


def earlier_ranks(folder: Folder) -> dict[str, float]:
    """The PageRank of another crawl's best URLs."""
    graph, _ = GraphReader(folder, is_fixed=True).graph()
    ranks = pagerank(graph.sources, graph.targets, len(graph.urls))
    return {graph.urls[node]: float(ranks[node]) for node in np.argsort(-ranks)[:_MOST_EARLIER_RANKS].tolist()}


def importance(folder: Folder, job: Job) -> dict[str, float]:
    """How much a page's freshness counts. Empty if all count the same."""
    return earlier_ranks(folder) if job.recrawl.importance == "pagerank" else {}
