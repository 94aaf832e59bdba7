"""A crawl as it stands at one moment, for many queries over its links in bounded memory."""

from raycrawl.store.files.folder import Folder
from raycrawl.store.query.history import History

MEMORY = 25 * 10**8
_MEMORY_PER_LINK = 100  # so that the links of one part, and what is kept, fit without spilling


class Snapshot(History):
    def __init__(self, folder: Folder, memory: int) -> None:
        super().__init__(folder, is_fixed=True)
        self.name, self._memory = folder.name, memory
        self.limit_memory(memory)

    def keep_links(self) -> None:
        """Work out once what every figure rests on."""
        self.keep("_finishes", "_superseded", "_settled", "_revised", "_steps", "_outlinks", "_origins", "_departures")
        self.keep("_set_aside", "_scoped_origins", "_verdicts")
        links = self.value("select coalesce(sum(links), 0) from _outlinks")
        parts = 2 ** (links * _MEMORY_PER_LINK // self._memory).bit_length()
        self._rows(f"create table _kept_nodes as from _nodes limit 0; set variable _parts = {parts}")
        for part in range(parts):
            self._rows(f"set variable _part = {part}; insert into _kept_nodes from _nodes")
        self._rows("create or replace view _nodes as from _kept_nodes")
        self.keep("_host_returns", "_returns", "_firsts", "host_coverage")

    def keep(self, *views: str) -> None:
        """Views are bound when they are read, so all that use these now read a table."""
        for view in views:
            self._rows(f"create table _kept{view} as from {view}; create or replace view {view} as from _kept{view}")
