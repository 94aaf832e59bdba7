"""A crawl as it stands at one moment, for many queries over its links in bounded memory."""

from raycrawl.store.files.folder import Folder
from raycrawl.store.query.history import History

MEMORY = 25 * 10**8  # This is the default of `--memory` for the report and the coverage figures.
_MEMORY_PER_LINK = 100  # With this many bytes a link, one part and the kept tables fit in memory without spilling.


class Snapshot(History):
    """A reader for the report and the coverage figures. It uses about `memory` bytes, and spills the rest to disk."""

    def __init__(self, folder: Folder, memory: int) -> None:
        super().__init__(folder, is_fixed=True)
        self.name, self._memory = folder.name, memory
        self.limit_memory(memory)

    def keep_links(self) -> None:
        """Keep the views of graphs.sql and discovery.sql on which every figure rests."""
        self.keep("_finishes", "_superseded", "_settled", "_revised", "_steps", "_outlinks", "_origins", "_departures")
        self.keep("_set_aside", "_scoped_origins", "_verdicts")
        links = self.value("select coalesce(sum(links), 0) from _outlinks")
        parts = 2 ** (links * _MEMORY_PER_LINK // self._memory).bit_length()
        self.run(f"create table _kept_nodes as from _nodes limit 0; set variable _parts = {parts}")
        for part in range(parts):
            self.run(f"set variable _part = {part}; insert into _kept_nodes from _nodes")
        self.run("create or replace view _nodes as from _kept_nodes")
        self.keep("_host_returns", "_returns", "_firsts", "_host_figures")
