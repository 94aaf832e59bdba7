"""Scores a simulated crawl: the PageRank that it collected, its share of spam and of pages on a topic, and its time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from raycrawl.config.job import Job
from raycrawl.sim.engine import Machines, SimulatedRequest
from raycrawl.sim.web import is_spam
from raycrawl.web.urls import host_of

# A curve has a value for each percent of the web's pages, from 0 to 100. It is None after a limit ended the crawl.
Curve = list[float | None]


class Measures(NamedTuple):
    """The scores of one trial, or their means over several."""

    pages: float
    requests: float
    seconds: float
    lower_bound: float  # The same requests could not have been made in fewer seconds than this.
    spam_share: float  # This share of the requests went to spam hosts.
    pagerank: Curve  # This is the share of all PageRank that has been collected.
    on_topic: Curve | None  # This is the share of the pages so far that are on the topic, if there is a topic.


def measure(
    requests: Sequence[SimulatedRequest],
    ranks: Mapping[str, float],
    is_on_topic: Callable[[str], object] | None,
    *,
    seconds: float,
    lower_bound: float,
    is_finished: bool,
) -> Measures:
    """Score the requests of one trial. `ranks` gives each page's true share of the PageRank."""
    pages = [request.url for request in requests if request.is_page]
    on_topic = None
    if is_on_topic:
        hits_so_far = accumulate(1 if is_on_topic(url) else 0 for url in pages)
        on_topic = _curve([hits / count for count, hits in enumerate(hits_so_far, 1)], len(ranks), is_finished)
    return Measures(
        pages=len(pages),
        requests=len(requests),
        seconds=seconds,
        lower_bound=lower_bound,
        spam_share=sum(is_spam(host_of(request.url)) for request in requests) / max(len(requests), 1),
        pagerank=_curve(list(accumulate(ranks.get(url, 0.0) for url in pages)), len(ranks), is_finished),
        on_topic=on_topic,
    )


def oracle(ranks: Mapping[str, float]) -> Curve:
    """The PageRank curve of a crawler that knows every page's PageRank, and needs no link to reach a page."""
    return _curve(list(accumulate(sorted(ranks.values(), reverse=True))), len(ranks), True)


def least_seconds(
    requests: Sequence[SimulatedRequest], job: Job, machines: Machines, delay_of: Callable[[str], float]
) -> float:
    """A lower bound on the time of these requests, in any order.

    It is the longest of the times that are needed by the bandwidth, the CPUs, the connections, the busiest host and the
    busiest address.
    """
    busy: defaultdict[str, float] = defaultdict(float)
    last_pause: dict[str, float] = {}
    for request in requests:
        host, duration = host_of(request.url), request.end - request.start
        pause = job.politeness.pause(delay_of(host), duration)
        busy[host] += duration + pause
        last_pause[host] = max(last_pause.get(host, 0.0), pause)
    return max(
        sum(request.size for request in requests) / (job.fetch.bandwidth or float("inf")),
        len(requests) / machines.rate,
        sum(request.end - request.start for request in requests) / (machines.connections or float("inf")),
        max((seconds - last_pause[host] for host, seconds in busy.items()), default=0.0),
        (max(Counter(request.address for request in requests).values(), default=1) - 1) * job.politeness.address_delay,
    )


def mean_of(trials: Sequence[Measures]) -> Measures:
    return Measures(
        pages=fmean(trial.pages for trial in trials),
        requests=fmean(trial.requests for trial in trials),
        seconds=fmean(trial.seconds for trial in trials),
        lower_bound=fmean(trial.lower_bound for trial in trials),
        spam_share=fmean(trial.spam_share for trial in trials),
        pagerank=_mean_curve([trial.pagerank for trial in trials]),
        on_topic=_mean_curve([trial.on_topic for trial in trials if trial.on_topic]) or None,
    )


def _curve(after_each_page: list[float], size: int, is_finished: bool) -> Curve:
    """Sample the values at each percent of a web of `size` pages. A finished crawl keeps its last value."""
    values = [0.0, *after_each_page]
    places = (size * percent // 100 for percent in range(101))
    after_the_end = values[-1] if is_finished else None
    return [values[place] if place < len(values) else after_the_end for place in places]


def _mean_curve(curves: list[Curve]) -> Curve:
    return [None if None in values else fmean(values) for values in zip(*curves, strict=True)]
