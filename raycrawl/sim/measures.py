"""How well a simulated crawl did."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from raycrawl.config.job import Job
from raycrawl.sim.engine import Machines, SimulatedRequest
from raycrawl.sim.web import is_spam
from raycrawl.web.urls import host_of

Curve = list[float | None]  # at each percent of the web's pages, from 0; None past where a limit ended the crawl


class Measures(NamedTuple):
    pages: float
    requests: float
    seconds: float
    lower_bound: float
    spam_share: float  # of requests
    pagerank: Curve
    on_topic: Curve | None


def measure(
    requests: Sequence[SimulatedRequest],
    ranks: Mapping[str, float],
    is_on_topic: Callable[[str], object] | None,
    *,
    seconds: float,
    lower_bound: float,
    is_finished: bool,
) -> Measures:
    pages = [request.url for request in requests if request.is_page]
    on_topic = [hits / n for n, hits in enumerate(accumulate(map(bool, map(is_on_topic or bool, pages))), 1)]
    return Measures(
        pages=len(pages),
        requests=len(requests),
        seconds=seconds,
        lower_bound=lower_bound,
        spam_share=sum(is_spam(host_of(request.url)) for request in requests) / max(len(requests), 1),
        pagerank=_curve(list(accumulate(ranks.get(url, 0.0) for url in pages)), len(ranks), is_finished),
        on_topic=_curve(on_topic, len(ranks), is_finished) if is_on_topic else None,
    )


def oracle(ranks: Mapping[str, float]) -> Curve:
    """A crawler that knows every page's PageRank, and needs no link to reach it."""
    return _curve(list(accumulate(sorted(ranks.values(), reverse=True))), len(ranks), True)


def least_seconds(
    requests: Sequence[SimulatedRequest], job: Job, machines: Machines, delay_of: Callable[[str], float]
) -> float:
    """No order of these requests is quicker than the bandwidth, the CPUs, or the busiest host or address allow."""
    busy: Counter[str] = Counter()
    last_pause: dict[str, float] = {}
    for request in requests:
        host, duration = host_of(request.url), request.end - request.start
        pause = job.politeness.pause(delay_of(host), duration)
        busy[host] += duration + pause  # type: ignore[assignment]
        last_pause[host] = max(last_pause.get(host, 0.0), pause)
    return max(
        sum(request.size for request in requests) / (job.fetch.bandwidth or float("inf")),
        len(requests) / machines.rate,
        sum(request.end - request.start for request in requests) / (machines.connections or float("inf")),
        max((seconds - last_pause[host] for host, seconds in busy.items()), default=0.0),
        (max(Counter(request.address for request in requests).values(), default=1) - 1) * job.politeness.address_delay,
    )


def mean_of(trials: Sequence[Measures]) -> Measures:
    figures = (fmean(values) for values in zip(*(trial[:5] for trial in trials), strict=True))
    pages, requests, seconds, lower_bound, spam_share = figures
    on_topic = [trial.on_topic for trial in trials if trial.on_topic]
    pagerank = _mean_curve([trial.pagerank for trial in trials])
    return Measures(pages, requests, seconds, lower_bound, spam_share, pagerank, _mean_curve(on_topic) or None)


def _curve(after_each_page: list[float], size: int, is_finished: bool) -> Curve:
    values = [0.0, *after_each_page]
    places = (size * percent // 100 for percent in range(101))
    return [values[place] if place < len(values) else values[-1] if is_finished else None for place in places]


def _mean_curve(curves: list[Curve]) -> Curve:
    return [None if None in values else fmean(values) for values in zip(*curves, strict=True)]
