"""A simulated crawl as crawl folders, each as it stood after some number of pages."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raycrawl.records.decisions import SeedAdded
from raycrawl.sim.engine import Machines, Simulation
from raycrawl.store.tables.schema import DECISIONS, FETCHES, decision_row, fetch_row, table_of
from tests.support.jobs import begin, job


class Replay:
    """It runs a simulation, and keeps the rows that a real crawl would have written, for `write`."""

    def __init__(self, web, seeds, machines=None, **settings):
        self._seeds, self._settings = seeds, settings
        self._fetches, self._decisions = [], [decision_row(SeedAdded(url), 1, 0) for url in seeds]
        self.ending = Simulation(job(**{"sitemaps": False} | settings), web, seeds, machines or Machines()).run(self)
        self.fetches = table_of(self._fetches, FETCHES).sort_by("fetched_at")
        self.decisions = table_of(self._decisions, DECISIONS)
        is_page = pc.and_(pc.equal(self.fetches["kind"], "page"), pc.equal(self.fetches["outcome"], "ok"))
        self._page_rows = pc.indices_nonzero(is_page)
        self.pages = len(self._page_rows)
        del self._fetches, self._decisions

    def fetched(self, fetch, *, final):
        bare = fetch._replace(text=None)
        self._fetches.append(fetch_row(bare, f"{len(self._fetches):09}", 1, final=final, keep_body=False))

    def decided(self, decisions, now):
        self._decisions += [decision_row(decision, 1, int(now * 1e6)) for decision in decisions]

    def write(self, out, pages=None):
        """Make `out` a crawl folder, as it stood after this many pages or else at the end."""
        begin(out, self._seeds, **self._settings)
        fetches, decisions = self.fetches, self.decisions
        if pages is not None and pages < self.pages:
            fetches = fetches.slice(0, self._page_rows[pages - 1].as_py() + 1)
            ends = pc.add(fetches["fetched_at"].cast(pa.int64()), pc.multiply(fetches["duration_ms"], 1000))
            # A tenth of a second after the last response, the shards have decided about its links.
            heard = pa.scalar(int(pc.max(ends).as_py()) + 100_000, fetches["fetched_at"].type)
            decisions = decisions.filter(pc.field("decided_at") <= heard)
        pq.write_table(fetches, out / "fetches/00001-replay.parquet")
        pq.write_table(decisions, out / "decisions/00001-replay.parquet")
        return out
