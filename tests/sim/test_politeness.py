"""Politeness as a property of seeded simulations, whatever the settings.

The simulator runs the real scheduler, which keeps each host's delay, but it only models the spacing of addresses.
In a real crawl `AddressTurns` and `Gates` do that, so the second test runs those two in virtual time.
"""

import asyncio
import random
from collections import defaultdict
from contextlib import suppress
from itertools import pairwise

import pytest

from raycrawl.config.values import ORDERS
from raycrawl.net.address_gates import AddressGates, with_margin
from raycrawl.records.outcomes import Outcome
from raycrawl.schedule.leases.address_turns import AddressTurns
from raycrawl.sim.engine import Machines
from raycrawl.sim.graphs import GeneratedWeb
from raycrawl.sim.measures import least_seconds
from raycrawl.sim.web import SyntheticWeb
from raycrawl.web.urls import fingerprint, host_of
from tests.support.jobs import job
from tests.support.simulated import grouped, pages_of, simulate
from tests.support.virtual_loop import VirtualLoop

SLACK = 1e-6
FETCH_TIMEOUT = 1.5
VISITS_PER_TASK, REQUESTS_PER_VISIT = 4, 6


class TouchyWeb(GeneratedWeb):
    """Its hosts share addresses, and some have a Crawl-delay. Some pages ask once for a rest."""

    def __init__(self, web):
        super().__init__(web)
        self.rests = {}

    def address(self, host):
        return str(fingerprint(host) % 5)

    def crawl_delay(self, host):
        return 2.5 * (fingerprint(host) % 4 == 0)

    def fetch(self, target, reader):
        fetch = super().fetch(target, reader)
        result = fetch.result
        if result.rules:
            result = result._replace(rules=result.rules._replace(crawl_delay=self.crawl_delay(host_of(target.url))))
        elif fingerprint(target.url) % 20 == 0 and target.url not in self.rests:
            self.rests[target.url] = 7.0
            result = result._replace(outcome=Outcome.HTTP_ERROR, status=429, retry_after=7.0)
        return fetch._replace(result=result)


@pytest.mark.parametrize("seed", range(21))
def test_no_site_is_hurt_and_no_page_is_lost(seed):
    chance = random.Random(seed)
    web = TouchyWeb(SyntheticWeb(seed, domains=15, largest_domain=50, topics=4, latency=chance.choice([0.01, 0.4, 3])))
    settings = {
        "scope__mode": "any",
        "order": ORDERS[seed % len(ORDERS)],
        "focus__keywords": "astronomy",
        "sitemaps": True,
        "shards": chance.randint(1, 4),
        "politeness__delay": (delay := chance.choice([0, 0.3, 1])),
        "politeness__address_delay": (address_delay := chance.choice([0, 0.1, 0.5])),
        "politeness__quiet_hours": {"site1.test": "00:01-00:03"},
        "fetch__bandwidth": chance.choice([None, 20_000]),
        "store__urls_in_memory": chance.choice([5, 1000]),
        "store__hosts_in_memory": 2 if seed % 2 else 1000,
    }
    machines = Machines(connections=chance.choice([None, 3]))
    crawl = simulate(web, ["http://site0.test/"], machines, **settings)

    assert sorted(pages_of(crawl)) == sorted(web.true_ranks)
    for host, requests in grouped(crawl, lambda request: host_of(request.url)).items():
        assert requests[0].url.endswith("/robots.txt")
        assert not any("/private/" in request.url for request in requests)
        assert host != "site1.test" or not any(60 <= request.start < 180 for request in requests)
        for one, following in pairwise(requests):
            rest = max(delay, web.crawl_delay(host), 2 * (one.end - one.start), web.rests.pop(one.url, 0))
            assert following.start - one.end >= rest - SLACK
    # This checks the simulator's model of addresses, on which its forecasts of time rest.
    for requests in grouped(crawl, lambda request: request.address).values():
        assert all(b.start - a.start >= address_delay for a, b in pairwise(requests))
    assert crawl.seconds >= 0.98 * least_seconds(crawl.request_log, job(**settings), machines, crawl.delay_of)


class FetchTask:
    """It uses real gates as a fetch task does, and calls a shard's real turns over a line with uneven delays."""

    def __init__(self, number, turns, address_delay, chance, arrivals):
        self._number, self._turns, self._chance, self._arrivals = number, turns, chance, arrivals
        self._news = asyncio.Event()
        self._gates = AddressGates(address_delay, self._news.set)
        self._now = asyncio.get_running_loop().time
        self.line = asyncio.create_task(self._call_shard())
        self.visits = [asyncio.create_task(self._visit(chance.choice("aab"))) for _ in range(VISITS_PER_TASK)]
        self.requests = 0

    async def _call_shard(self):
        while True:
            self._news.clear()
            (returned, wanted), asked_at = self._gates.business(), self._now()
            await self._travel()
            for address, wait in returned:
                self._turns.hand_back(self._number, address, wait, self._now())
            turns = [self._turns.ask(self._number, address, self._now()) for address in wanted]
            await self._travel()
            for turn in filter(None, turns):
                self._gates.grant(turn, asked_at)
            with suppress(TimeoutError):
                async with asyncio.timeout(0.1):
                    await self._news.wait()

    async def _travel(self):
        is_held_up = self._chance.random() < 0.01
        await asyncio.sleep(self._chance.uniform(0, 4 if is_held_up else 0.01))

    async def _visit(self, address):
        chance = self._chance
        with self._gates.using(address) as gate:
            for _ in range(REQUESTS_PER_VISIT):
                await asyncio.sleep(chance.choice([0, 0, 0.2, 1]))
                await gate.enter()
                await asyncio.sleep(chance.choice([0, 0, 0.01, chance.uniform(0, FETCH_TIMEOUT)]))  # the handshake
                gate.sent()
                self._arrivals[address].append(self._now() + chance.uniform(0, 0.005))
                self.requests += 1


@pytest.mark.parametrize("address_delay", [0.02, 0.1, 0.5])
@pytest.mark.parametrize("seed", range(6))
def test_tasks_that_share_an_address_keep_its_delay_and_none_is_starved(seed, address_delay, monkeypatch):
    chance, arrivals = random.Random(f"{seed} {address_delay}"), defaultdict(list)
    turns = AddressTurns(longest_request=FETCH_TIMEOUT + with_margin(address_delay))

    async def crawl():
        tasks = [FetchTask(number, turns, address_delay, chance, arrivals) for number in range(4)]
        async with asyncio.timeout(600):
            while not tasks[0].requests:
                await asyncio.sleep(0.01)
            tasks[0].line.cancel()  # It is cut off from the shard, and goes on sending for the rest of its turn.
            await asyncio.gather(*(visit for task in tasks[1:] for visit in task.visits))
        return [task.requests for task in tasks[1:]]

    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        monkeypatch.setattr("raycrawl.net.address_gates.monotonic", runner.get_loop().time)
        assert runner.run(crawl()) == [VISITS_PER_TASK * REQUESTS_PER_VISIT] * 3
    for times in arrivals.values():
        assert min(later - earlier for earlier, later in pairwise(sorted(times))) >= address_delay
