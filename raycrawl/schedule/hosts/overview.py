"""A summary of all of a shard's hosts, for the progress line, `raycrawl status` and the autoscaler."""

import heapq
from collections.abc import Mapping
from typing import NamedTuple

from raycrawl.schedule.hosts.host import Host
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.summaries import NOTABLE_HOSTS, HostLine


class HostOverview(NamedTuple):
    active_hosts: int = 0
    possible_rate: float = 0.0  # Politeness allows this many pages a second.
    largest_host: tuple[float, str] = (0.0, "")  # These are the seconds that the slowest host needs, and its name.
    notable_hosts: tuple[HostLine, ...] = ()


def overview_of(host_table: HostTable, leased_pages: Mapping[str, int]) -> HostOverview:
    """`leased_pages` has the number of pages on a lease, by host. A page waits until it has a row."""

    def waiting(host: Host) -> int:
        return host.work + leased_pages.get(host.name, 0) + host.in_processing

    hosts, politeness = host_table.hosts.values(), host_table.job.politeness
    active = [(host, host.pace(politeness)) for host in hosts if host.work or host.leased]
    busiest = heapq.nlargest(NOTABLE_HOSTS, hosts, lambda host: host.pages + waiting(host))
    failing = heapq.nlargest(NOTABLE_HOSTS, (host for host in hosts if host.last_error), lambda host: host.errors)
    return HostOverview(
        active_hosts=len(active) + host_table.spilled_hosts.with_work,
        possible_rate=sum(min(1 / max(pace, 0.001), host.work + 1) for host, pace in active)
        + host_table.spilled_hosts.with_work,
        largest_host=max(((host.work * pace, host.name) for host, pace in active if host.work), default=(0.0, "")),
        notable_hosts=tuple(
            HostLine(host.name, host.pages, waiting(host), host.errors, host.last_error)
            for host in dict.fromkeys(busiest + failing)
        ),
    )
