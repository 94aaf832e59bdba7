"""A crawl's link graph as arrays of node numbers, for PageRank and for replaying the crawl in the simulator."""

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
    """Edge number i leads from `urls[sources[i]]` to `urls[targets[i]]`. The edges are sorted by their sources."""

    urls: list[str]
    sources: NDArray[np.int32]
    targets: NDArray[np.int32]


class Response(NamedTuple):
    """What a URL answered. `size` is the number of bytes that were received."""

    outcome: str
    seconds: float
    size: int
    title: str | None
    text: str | None


class Recording(NamedTuple):
    """The URLs that a crawl finished, and the links among them."""

    graph: LinkGraph
    responses: list[Response]  # There is one for each URL of the graph.
    anchors: list[str]  # There is one for each edge, or none if the recording was made without text.
    seeds: list[str]
    addresses: dict[str, str]  # This is the IP address of each host.
    crawl_delays: dict[str, float]  # These origins asked for a longer delay than the job's own.
    usual_seconds: float  # This is the median duration of a request.


class GraphReader(Reader):
    def graph(self) -> tuple[LinkGraph, list[bool]]:
        """Return the graph of all links that may be followed, and for each of its URLs whether it is waiting."""
        self._rows(f"create or replace temp table edges as select source, target, place from ({_LINKS})")
        graph = self._numbered("select source as url from edges union select target from edges")
        waiting = self._rows("select url not in (select url from _settled) from nodes order by number")
        return graph, [is_waiting for (is_waiting,) in waiting]

    def recording(self, *, with_text: bool) -> Recording:
        """Read the crawl as a web that the simulator can crawl again.

        That web has no sitemaps. So a page that only a sitemap lists gets a link from the nearest URL of the site that
        the sitemap speaks for. That is the sitemap itself if it is a seed.
        """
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
        responses = self.records(f"""
            select if(kind = 'sitemap', kind, outcome) as outcome, duration_ms / 1000 as seconds, wire_bytes as size,
                if({with_text}, title, null) as title, if({with_text}, left(text, 20000), null) as text
            from _current join nodes using (url) order by number""")
        anchors = "select anchor from edges join nodes on source = url order by number, place, target"
        seeds = "select url from nodes intersect select url from _seed_added where depth = 0"
        delays = "select rtrim(url, '/'), arg_max(delay, decided_at) from _robots_read group by 1"
        own_delay = self.settings.get("politeness", {}).get("delay", 0)
        return Recording(
            graph,
            [Response(**record) for record in responses],
            [anchor for (anchor,) in self._rows(anchors)] if with_text else [],
            sorted(url for (url,) in self._rows(seeds)),
            dict(self._rows("select host, min(ip) from _fetches where ip is not null group by host")),
            {origin: delay for origin, delay in self._rows(delays) if delay > own_delay},
            self.value("select median(duration_ms) / 1000 from _current"),
        )

    def _numbered(self, urls: str) -> LinkGraph:
        """Number the URLs that the query `urls` gives, in the table `nodes`, and read `edges` with those numbers."""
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
    """Return the PageRank of a stored crawl's URLs, or of the best million if it has more."""
    graph, _ = GraphReader(folder, is_fixed=True).graph()
    ranks = pagerank(graph.sources, graph.targets, len(graph.urls))
    return {graph.urls[node]: float(ranks[node]) for node in np.argsort(-ranks)[:_MOST_EARLIER_RANKS].tolist()}


def importance(folder: Folder, job: Job) -> dict[str, float]:
    """Return how much the freshness of each page counts in a recrawl. It is empty if all pages count the same."""
    return earlier_ranks(folder) if job.recrawl.importance == "pagerank" else {}
