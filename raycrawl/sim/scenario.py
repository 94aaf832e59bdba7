"""Sets up a simulation from what the user named, and runs a job on it.

`synthetic`, `from_edge_list` and `from_crawl` each make a `Scenario`. The same scenario is then run once for each
policy that is compared.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

from pydantic import ByteSize, Field, ValidationError

from raycrawl.config.job import Job
from raycrawl.config.section import Section
from raycrawl.config.values import Count, PositiveCount, Rate, Seconds, Size
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import Settings
from raycrawl.sim.edge_lists import EdgeList
from raycrawl.sim.engine import Machines, Simulation
from raycrawl.sim.graphs import GeneratedWeb, GraphWeb, RecordedWeb, Timing
from raycrawl.sim.measures import Measures, least_seconds, mean_of, measure
from raycrawl.sim.web import TOPICS, SyntheticWeb
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.link_graph import GraphReader, earlier_ranks
from raycrawl.web.urls import normalise

_MAX_SYNTHETIC_PAGES = 5_000_000
_EDGE_LIST_KEYS = {"page_bytes", "pages_per_host"}

_Web = TypeVar("_Web", bound=Section)


class WebSettings(Section):
    """The keys of `--web` for `raycrawl simulate`. docs/simulator.md says which apply to each sort of web."""

    seed: Count = 0
    domains: Annotated[PositiveCount, Field(le=1_000_000)] = 300
    largest_domain: PositiveCount = 1000
    links_per_page: Annotated[Count, Field(le=1000)] = 6
    external_share: Annotated[float, Field(ge=0, le=1)] = 0.3
    spam_domains: Annotated[Count, Field(le=10_000)] = 0
    topics: Annotated[Count, Field(le=len(TOPICS))] = len(TOPICS)
    traps: Count = 0
    latency: Annotated[Seconds, Field(le=30)] = 0.2
    bandwidth: Rate = ByteSize(1_000_000)
    page_bytes: Size = ByteSize(25_000)
    pages_per_host: PositiveCount | None = None


class Scenario(NamedTuple):
    """A web, the places to start crawling it, and the job settings that suit it."""

    web: GraphWeb
    trials: list[list[str]]  # These are the seeds of each trial.
    settings: Settings  # The user's own settings are put over these.
    has_spam: bool = False
    has_traps: bool = False

    def run(self, job: Job, machines: Machines, on_topic: str | None = None) -> Measures:
        """Crawl the web once for each trial, and return the mean of the scores.

        `on_topic` is a regular expression for the URLs that count as on the topic. An endless web with no limit is
        crawled for as many pages as it has honest ones.
        """
        if job.limits.min_yield and not isinstance(self.web, GeneratedWeb):
            raise BadInput("limits.min_yield judges pages by their text, so only the synthetic web can simulate it")
        ranks, is_on_topic = self.web.true_ranks, self._topic_test(job, on_topic)
        is_endless = self.has_spam or (self.has_traps and (job.traps.allow or not job.traps.enabled))
        if is_endless and not (job.limits.max_pages or job.limits.max_time or job.limits.max_bytes):
            job = job.model_copy(update={"limits": job.limits.model_copy(update={"max_pages": len(ranks)})})
        start = earlier_ranks(Folder(job.pagerank.start)) if job.order == "pagerank" and job.pagerank.start else {}
        trials = []
        for seeds in self.trials:
            crawl = Simulation(job, self.web, seeds, machines, start)
            is_finished = crawl.run() == "finished"
            bound = least_seconds(crawl.request_log, job, machines, crawl.delay_of)
            trials.append(
                measure(
                    crawl.request_log,
                    ranks,
                    is_on_topic,
                    seconds=crawl.seconds,
                    lower_bound=bound,
                    is_finished=is_finished,
                )
            )
        return mean_of(trials)

    def _topic_test(self, job: Job, pattern: str | None) -> Callable[[str], object] | None:
        if pattern is not None:
            return re.compile(pattern).search
        keywords = job.focus.keywords
        return self.web.topic_test(keywords) if keywords and isinstance(self.web, GeneratedWeb) else None


def web_settings(given: Settings, kind: type[_Web]) -> _Web:
    """Validate the `--web` flags as the model `kind`. Raises BadInput for the first mistake."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        known = f"; the keys are {', '.join(kind.model_fields)}" if problem["type"] == "extra_forbidden" else ""
        key, message = "".join(f" {name}" for name in problem["loc"][:1]), problem["msg"].removeprefix("Value error, ")
        raise BadInput(f"--web{key}: {message}{known}") from None


def synthetic(settings: WebSettings, starts: Sequence[str], trials: int) -> Scenario:
    _refuse(settings.model_fields_set & _EDGE_LIST_KEYS, "the synthetic web")
    web = SyntheticWeb(**settings.model_dump(exclude=_EDGE_LIST_KEYS))
    if sum(map(web.size, range(web.domains))) > _MAX_SYNTHETIC_PAGES:
        raise BadInput(f"a synthetic web may have {_MAX_SYNTHETIC_PAGES:,} pages; lower domains or largest_domain")
    generated = GeneratedWeb(web)
    seeds = _trials(generated, starts, trials, normalise, [web.url(0)])
    return Scenario(generated, seeds, {"scope": {"mode": "any"}}, web.spam_domains > 0, web.traps > 0)


def from_edge_list(path: Path, settings: WebSettings, starts: Sequence[str], trials: int) -> Scenario:
    _refuse(settings.model_fields_set - _EDGE_LIST_KEYS - {"latency", "bandwidth"}, "an edge list")
    edges = EdgeList(path, settings.pages_per_host)
    web = GraphWeb(
        edges.graph, Timing(settings.latency + settings.page_bytes / settings.bandwidth, settings.page_bytes)
    )
    seeds = _trials(web, starts, trials, lambda name: edges.url_of.get(name) or normalise(name), [])
    return Scenario(web, seeds, {"scope": {"mode": "any"}, "sitemaps": False, "traps": {"enabled": False}})


def from_crawl(folder: Folder, starts: Sequence[str], trials: int, *, with_text: bool) -> Scenario:
    """A replay of an earlier crawl. Its limits are left out, because the web consists only of what it fetched."""
    stored = folder.require_crawl().get("job", {})
    recording = GraphReader(folder, is_fixed=True).recording(with_text=with_text)
    web = RecordedWeb(recording)
    settings = {key: stored[key] for key in ("politeness", "scope", "budgets") if key in stored}
    settings |= {"traps": {"enabled": False}, "fetch": {"bandwidth": stored.get("fetch", {}).get("bandwidth")}}
    settings["sitemaps"] = stored.get("sitemaps", False)
    return Scenario(web, _trials(web, starts, trials, normalise, recording.seeds), settings)


def _refuse(keys: set[str], web: str) -> None:
    if keys:
        raise BadInput(f"--web {min(keys)} does not apply to {web}")


def _trials(
    web: GraphWeb, starts: Sequence[str], trials: int, url_of: Callable[[str], str | None], usual: list[str]
) -> list[list[str]]:
    """The seeds of each trial.

    There is one trial for each of `starts`, or else for each of `trials` random nodes. If the user gave neither, there
    is one trial from the `usual` seeds, or from a random node if the web has none.
    """
    urls = [url_of(start) or "" for start in starts]
    for start, url in zip(starts, urls, strict=True):
        if url not in web:
            raise BadInput(f"--start {start[:200]} is not in this web")
    if usual and not (urls or trials):
        return [usual]
    return [[url] for url in urls or web.starts(trials or 1) or web.graph.urls[:1]]
