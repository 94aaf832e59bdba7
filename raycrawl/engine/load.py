"""How busy a running crawl is: what holds its rate down, and how many CPUs it could use."""

import math
from typing import NamedTuple

from raycrawl.summaries import Bottleneck

_PAGES_PER_CPU = 300.0  # One CPU is counted on for this many pages a second, which leaves it room to spare.
_WORTH_A_NODE = 30.0  # A CPU is asked for only if the waiting URLs would keep it busy for this many seconds.
_BUSY_SHARE = 0.7  # Where pages are slower than _PAGES_PER_CPU, enough CPUs are asked for to keep each this busy.
_URLS_PER_CPU = 10_000_000  # However slow the crawl is, its shards need a node's memory and disk for a large frontier.


class Load(NamedTuple):
    """What the tasks and the hosts are doing. The fields that are floats are means over the last few seconds."""

    tasks: int
    queued: int  # This many URLs are waiting and not on a lease.
    busy_share: float  # The tasks spent this share of their time computing.
    storage_share: float  # They spent this share waiting for their files to be written.
    looking_up: float  # This many hosts were waiting for DNS.
    requesting: float  # This many hosts had a request in flight.
    ready: int  # This many hosts are waiting only for a task to take them.
    active: int  # This many hosts have work.
    possible_rate: float  # Politeness would allow this many pages a second.
    pending: int = 0  # A recrawl holds back this many more URLs.

    @property
    def resting(self) -> float:
        """The number of hosts that have work, and are waiting for their delay to pass."""
        return max(self.active - self.ready - self.looking_up - self.requesting, 0.0)

    def bottleneck(self) -> Bottleneck:
        if self.storage_share > 0.2:
            return "storage"
        if self.busy_share > 0.8 or not self.tasks:
            return "cpu"
        hosts: dict[Bottleneck, float] = {
            "politeness": self.resting,
            "dns": self.looking_up,
            "servers": self.requesting,
        }
        most = max(hosts, key=hosts.__getitem__)
        return "frontier" if not self.active or (most == "servers" and not self.queued) else most

    def cpus_wanted(self) -> int:
        """Return as many CPUs as politeness lets the crawl use, unless the waiting URLs are too few for them."""
        for_light_pages = min(self.possible_rate, self.queued / _WORTH_A_NODE) / _PAGES_PER_CPU
        as_measured = min(self.tasks * self.busy_share / _BUSY_SHARE, self.active)
        for_the_frontier = (self.queued + self.pending) / _URLS_PER_CPU
        return max(math.ceil(max(for_light_pages, as_measured, for_the_frontier)), 1)
