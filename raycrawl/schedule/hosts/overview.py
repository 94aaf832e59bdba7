"""A summary of all of a shard's hosts, for the progress line, `raycrawl status` and the autoscaler."""

import heapq
from typing import NamedTuple

from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.summaries import NOTABLE_HOSTS, HostLine


class HostOverview(NamedTuple):
    active_hosts: int = 0
    possible_rate: float = 0.0  # Politeness allows this many pages a second.
    largest_host: tuple[float, str] = (0.0, "")  # These are the seconds that the slowest host needs, and its name.
    notable_hosts: tuple[HostLine, ...] = ()


def overview_of(host_table: HostTable) -> HostOverview:
    hosts, politeness = host_table.hosts.values(), host_table.job.politeness
    active = [(host, host.pace(politeness)) for host in hosts if host.work or host.leased]
    busiest = heapq.nlargest(NOTABLE_HOSTS, hosts, lambda host: host.pages + host.work)
    failing = heapq.nlargest(NOTABLE_HOSTS, (host for host in hosts if host.last_error), lambda host: host.errors)
    return HostOverview(
        active_hosts=len(active) + host_table.spilled_hosts.with_work,
        possible_rate=sum(min(1 / max(pace, 0.001), host.work + 1) for host, pace in active)
        + host_table.spilled_hosts.with_work,
        largest_host=max(((host.work * pace, host.name) for host, pace in active if host.work), default=(0.0, "")),
        notable_hosts=tuple(
            HostLine(host.name, host.pages, host.work, host.errors, host.last_error)
            for host in dict.fromkeys(busiest + failing)
        ),
    )
