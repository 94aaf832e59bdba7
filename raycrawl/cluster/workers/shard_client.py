"""A fetch task's connection to one shard, and what is waiting to be sent over it."""

import asyncio
from itertools import count
from typing import Any, NamedTuple

from ray.exceptions import RayError, RayTaskError

from raycrawl.engine.calls import Answer, Call
from raycrawl.engine.visit import Visit
from raycrawl.net.address_gates import AddressGates
from raycrawl.records.leases import LeaseReport, ProcessingReport
from raycrawl.records.links import FoundUrls, LinkScores
from raycrawl.records.rendering import AssetAnswer
from raycrawl.records.requests import Request


class Outgoing(NamedTuple):
    """The parts of a `Call` that collect between calls."""

    found_urls: FoundUrls
    scores: list[LinkScores]
    reports: list[LeaseReport]
    processed: list[ProcessingReport]
    assets: list[Request]
    withdrawn_assets: list[int]


class ShardClient:
    """Collects links and reports for one shard between calls. At most one call is under way at a time.

    `has_news` is set when something arrives that should not wait for the next regular call. `gates` are those of the
    addresses that this shard owns, which are not the addresses of its hosts.
    """

    def __init__(self, shard: Any, address_delay: float) -> None:
        self._shard = shard
        self.has_news = asyncio.Event()
        self.gates = AddressGates(address_delay, self.has_news.set)
        self._found_urls = FoundUrls([], [])
        self._scores: list[LinkScores] = []
        self._ended_visits: list[Visit] = []
        self._visits_with_processed_pages: list[Visit] = []
        self._is_delivering = self._is_lost = False
        self._asset_numbers = count(1)
        self._new_assets: list[Request] = []
        self._withdrawn_assets: list[int] = []
        self._awaited_assets: dict[int, asyncio.Future[AssetAnswer]] = {}

    @property
    def awaits_assets(self) -> bool:
        return bool(self._awaited_assets)

    @property
    def has_undelivered(self) -> bool:
        """Whether the shard has yet to take in some links or reports. Scores alone do not count."""
        is_waiting = any(self._found_urls) or self._ended_visits or self._visits_with_processed_pages
        return not self._is_lost and bool(is_waiting or self._is_delivering)

    def add_links(self, found_urls: FoundUrls, scores: LinkScores) -> None:
        if any(found_urls):
            self._found_urls.add(found_urls)
            self.has_news.set()
        if any(scores):
            self._scores.append(scores)

    def report_lease(self, visit: Visit) -> None:
        self._ended_visits.append(visit)
        self.has_news.set()

    def report_processing(self, visit: Visit) -> None:
        """Note that one of the visit's pages has been processed or dropped."""
        self._visits_with_processed_pages.append(visit)
        self.has_news.set()

    async def ask_for_asset(self, task: int, request: Request) -> AssetAnswer:
        """Wait for the shard's answer. A cancelled request is withdrawn, and a dead shard never answers."""
        assert request.asset is not None
        number = next(self._asset_numbers)
        self._awaited_assets[number] = asyncio.get_running_loop().create_future()
        self._new_assets.append(request._replace(asset=request.asset._replace(task=task, number=number)))
        self.has_news.set()
        try:
            return await self._awaited_assets[number]
        finally:
            if self._awaited_assets.pop(number, None):
                self._withdrawn_assets.append(number)

    def take_outgoing(self, now: float, file_number: int) -> Outgoing:
        """Empty the client for the next call. `file_number` is that of the task's file with its latest row."""
        reports = [visit.report(now, file_number) for visit in self._ended_visits]
        # A visit holds its processing reports back until its lease has been reported, so this has to come second.
        visits = self._visits_with_processed_pages + self._ended_visits
        processed = [report for visit in visits for report in visit.take_processing_reports(file_number)]
        outgoing = Outgoing(
            self._found_urls, self._scores, reports, processed, self._new_assets, self._withdrawn_assets
        )
        self._is_delivering = bool(any(self._found_urls) or reports or processed)
        self._found_urls, self._scores = FoundUrls([], []), []
        self._ended_visits, self._visits_with_processed_pages = [], []
        self._new_assets, self._withdrawn_assets = [], []
        return outgoing

    async def exchange(self, call: Call) -> Answer | None:
        """Send a call. Returns None if the shard has died, and raises what the shard's own code raised."""
        try:
            answer: Answer = await self._shard.exchange.remote(call)
        except RayTaskError:
            raise
        except RayError:
            self._is_lost = True  # The shard's successor learns all that it needs from the task's files.
            return None
        self._is_delivering = False
        for number, asset in answer.assets.items():
            if (awaited := self._awaited_assets.pop(number, None)) and not awaited.cancelled():
                awaited.set_result(asset)
        return answer
