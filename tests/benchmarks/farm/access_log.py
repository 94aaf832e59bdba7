"""The verdict on a crawl, read from the server's log, so that it does not depend on what the crawler reports."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

# A host is known by its address, because some crawlers are given addresses in place of names.
LOG_FORMAT = "$msec $server_addr $status $request_uri"


class Verdict(NamedTuple):
    pages: int  # This counts the distinct URLs that were answered with 200, apart from robots.txt.
    repeats: int  # This counts the requests for a page that had been served already.
    least_gap: float | None  # This is the shortest time, in seconds, between the ends of two responses of one host.
    requests: int
    span: tuple[float, float]  # These are the Unix times at which the first and the last response ended.


def judge(lines):
    """`lines` are in LOG_FORMAT, in the order in which nginx wrote them."""
    served, times_by_host = Counter(), defaultdict(list)
    for line in lines:
        ended_at, address, status, path = line.split(" ", 3)
        times_by_host[address].append(float(ended_at))
        if status == "200" and path != "/robots.txt":
            served[address, path] += 1
    gaps = (round(later - earlier, 3) for times in times_by_host.values() for earlier, later in pairwise(times))
    ends = [time for times in times_by_host.values() for time in times]
    span = min(ends, default=0.0), max(ends, default=0.0)
    return Verdict(len(served), served.total() - len(served), min(gaps, default=None), len(ends), span)
