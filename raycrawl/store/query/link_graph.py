"""A crawl's link graph as arrays of node numbers, for PageRank and for replaying the crawl in the simulator."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raycrawl.errors import BadInput
from raycrawl.schedule.priority.pagerank_order import cash_by_pagerank
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.reader import Reader
from raycrawl.web.pagerank import pagerank

_BEST_RANKS = "from _ranks order by rank desc, fingerprint limit 1_000_000"
_LINKS = """
    select source, link.target, link.anchor, place from (
        select url as source, unnest(links) as link, generate_subscripts(links, 1) as place from _current
    ) where not link.nofollow"""
_RANKED_URLS = f"""
    select url, rank from (select distinct unnest([source, target]) as url from ({_LINKS}))
    join _ranks on fingerprint = _fingerprint(url)"""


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
    """Reads a crawl's links as a graph. A reader can compute ranks only once, since it keeps them in a table."""

    def waiting_cash(self) -> Iterator[list[tuple[str, float]]]:
        """Yield each waiting URL with the cash that its PageRank earns it. The URLs of a host come together."""
        self._rank(cash_by_pagerank)
        return self.batches(f"select url, rank from ({_RANKED_URLS}) anti join _settled using (url) order by url")

    def best_urls(self) -> Iterator[list[tuple[str, float]]]:
        """Yield the URLs with their PageRank, or the best million if there are more."""
        self._rank(pagerank)
        self.run(f"create or replace temp table _ranks as {_BEST_RANKS}")
        return self.batches(_RANKED_URLS)

    def best_fingerprints(self) -> Any:
        """Return the same as an Arrow table, with fingerprints in place of the URLs."""
        self._rank(pagerank)
        with self._explained():
            return self._sql.sql(_BEST_RANKS).to_arrow_table()

    def recording(self, *, with_text: bool) -> Recording:
        """Read the crawl as a web that the simulator can crawl again.

        That web has no sitemaps. So a page that only a sitemap lists gets a link from the nearest URL of the site that
        the sitemap speaks for. That is the sitemap itself if it is a seed.
        """
        self.run(f"""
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

    def _rank(self, ranks_of: Callable[[NDArray[np.int32], NDArray[np.int32], int], NDArray[np.float64]]) -> None:
        """Fill the table `_ranks` from the links that may be followed. URLs are only numbers here, to save memory."""
        self.run(f"""
            create temp table _edges as select _fingerprint(source) source, _fingerprint(target) target from ({_LINKS});
            create temp table _numbers as select fingerprint, (row_number() over () - 1)::int as number
            from (select source as fingerprint from _edges union select target from _edges)""")
        # The edges are sorted so that two URLs with the same inlinks get the same sum, to the last bit.
        query = """
            select a.number as source, b.number as target
            from _edges join _numbers a on source = a.fingerprint join _numbers b on target = b.fingerprint
            order by a.number"""
        sources, targets = self._edges(query)
        self.run("drop table _edges")
        ranks = ranks_of(sources, targets, self.value("select count(*) from _numbers"))
        self.take("_by_number", pa.table({"number": np.arange(len(ranks)), "rank": ranks}))
        self.run("create temp table _ranks as select fingerprint, rank from _numbers join _by_number using (number)")

    def _numbered(self, urls: str) -> LinkGraph:
        """Number the URLs that the query `urls` gives, in the table `nodes`, and read `edges` with those numbers."""
        self.run(
            f"create or replace temp table nodes as select url, (row_number() over () - 1)::int number from ({urls})"
        )
        query = """
            select a.number as source, b.number as target
            from edges join nodes a on source = a.url join nodes b on target = b.url order by a.number, place, b.url"""
        sources, targets = self._edges(query)
        names = [url for (url,) in self._rows("select url from nodes order by number")]
        return LinkGraph(names, sources, targets)

    def _edges(self, query: str) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Return the columns `source` and `target` of a query's result."""
        with self._explained():
            edges = self._sql.execute(query).fetchnumpy()
        return np.asarray(edges["source"], np.int32), np.asarray(edges["target"], np.int32)


def earlier_ranks(folder: Folder) -> dict[str, float]:
    """Return the PageRank of a stored crawl's URLs, or of the best million if it has more."""
    return dict(chain.from_iterable(GraphReader(folder, is_fixed=True).best_urls()))


def best_ranks(folder: Folder) -> Any:
    """Return the table by which `History.gather` weighs the pages of a recrawl."""
    return GraphReader(folder, is_fixed=True).best_fingerprints()
