"""Politeness as a property of seeded simulations, whatever the settings.

The simulator runs the real scheduler, which keeps each host's delay, but it only models the spacing of addresses.
In a real crawl `AddressTurns` and `AddressGates` do that, so the later tests run those two in virtual time.
"""

import asyncio
import random
from collections import defaultdict
from contextlib import suppress
from itertools import pairwise

import pytest

from raycrawl.config.values import ORDERS
from raycrawl.net.address_gates import AddressGates, with_margin
from raycrawl.records.leases import AddressReport
from raycrawl.records.outcomes import Outcome
from raycrawl.schedule.leases.address_turns import MAX_IN_FLIGHT_PER_ADDRESS, AddressTurns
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
        return 2.5 if fingerprint(host) % 4 == 0 else 0.0

    def fetch(self, request, reader):
        fetch = super().fetch(request, reader)
        result = fetch.result
        if result.rules:
            result = result._replace(rules=result.rules._replace(crawl_delay=self.crawl_delay(host_of(request.url))))
        elif fingerprint(request.url) % 20 == 0 and request.url not in self.rests:
            self.rests[request.url] = 7.0
            result = result._replace(outcome=Outcome.HTTP_ERROR, status=429, retry_after=7.0)
        return fetch._replace(result=result)


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.cluster) for seed in range(8, 21))])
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
    """It uses real gates as a fetch task does, and calls a shard's real turns over a connection with uneven delays.

    `requests` gets an (arrival, end) pair for each request, by address. `timing()` gives the seconds that the next
    request takes to connect and to be answered.
    """

    def __init__(self, number, turns, address_delay, chance, requests, timing, visits=VISITS_PER_TASK):
        self._number, self._turns, self._chance, self._requests = number, turns, chance, requests
        self._timing = timing
        self._has_news = asyncio.Event()
        self._gates = AddressGates(address_delay, self._has_news.set)
        self._now = asyncio.get_running_loop().time
        self.connection = asyncio.create_task(self._call_shard())
        self.visits = [asyncio.create_task(self._visit(chance.choice("aab"))) for _ in range(visits)]
        self.sent = 0

    async def _call_shard(self):
        while True:
            self._has_news.clear()
            (reports, wanted), asked_at = self._gates.take_messages(), self._now()
            await self._travel()
            self._turns.take_back(self._number, reports, self._now())
            turns = [self._turns.ask(self._number, address, self._now()) for address in wanted]
            recalled = self._turns.take_recalls(self._number)
            await self._travel()
            self._gates.take_answer(filter(None, turns), recalled, asked_at)
            with suppress(TimeoutError):
                async with asyncio.timeout(0.1):
                    await self._has_news.wait()

    async def _travel(self):
        is_held_up = self._chance.random() < 0.01
        await asyncio.sleep(self._chance.uniform(0, 4 if is_held_up else 0.01))

    async def _visit(self, address):
        chance = self._chance
        with self._gates.using(address) as gate:
            for _ in range(REQUESTS_PER_VISIT):
                await asyncio.sleep(chance.choice([0, 0, 0.2, 1]))
                await gate.enter()
                handshake, response = self._timing()
                await asyncio.sleep(handshake)
                gate.sent()
                self._requests[address].append((self._now() + chance.uniform(0, 0.005), self._now() + response))
                self.sent += 1
                await asyncio.sleep(response)
                gate.leave()


def in_virtual_time(crawl, monkeypatch):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        monkeypatch.setattr("raycrawl.net.address_gates.monotonic", runner.get_loop().time)
        return runner.run(crawl())


@pytest.mark.parametrize("address_delay", [0.02, 0.1, 0.5])
@pytest.mark.parametrize("seed", range(6))
def test_tasks_that_share_an_address_keep_its_delay_and_none_is_starved(seed, address_delay, monkeypatch):
    chance, requests = random.Random(f"{seed} {address_delay}"), defaultdict(list)
    turns = AddressTurns(longest_request=FETCH_TIMEOUT + with_margin(address_delay))

    def timing():
        return chance.choice([0, 0, 0.01, chance.uniform(0, FETCH_TIMEOUT)]), 0

    async def crawl():
        tasks = [FetchTask(number, turns, address_delay, chance, requests, timing) for number in range(4)]
        async with asyncio.timeout(600):
            while not tasks[0].sent:
                await asyncio.sleep(0.01)
            tasks[0].connection.cancel()  # It is cut off from the shard, and goes on sending for the rest of its turn.
            await asyncio.gather(*(visit for task in tasks[1:] for visit in task.visits))
        return [task.sent for task in tasks[1:]]

    assert in_virtual_time(crawl, monkeypatch) == [VISITS_PER_TASK * REQUESTS_PER_VISIT] * 3
    for spans in requests.values():
        arrivals = sorted(arrival for arrival, _ in spans)
        assert min(later - earlier for earlier, later in pairwise(arrivals)) >= address_delay


@pytest.mark.parametrize(("task_count", "visits"), [(40, 2), (3, 40), (1, 80)])
def test_a_slow_address_has_32_requests_in_flight_at_most_however_many_tasks_use_it(task_count, visits, monkeypatch):
    chance, requests, turns = random.Random(task_count), defaultdict(list), AddressTurns(longest_request=8.1)

    def timing():
        return 0, chance.uniform(4, 8)

    async def crawl():
        tasks = [FetchTask(number, turns, 0.02, chance, requests, timing, visits) for number in range(task_count)]
        async with asyncio.timeout(1200):
            await asyncio.gather(*(visit for task in tasks for visit in task.visits))

    in_virtual_time(crawl, monkeypatch)
    spans = requests["a"]
    assert max(sum(start <= at < end for start, end in spans) for at, _ in spans) == MAX_IN_FLIGHT_PER_ADDRESS == 32


def test_a_turn_that_is_recalled_during_a_long_address_delay_still_gets_its_request(monkeypatch):
    turns, gates = AddressTurns(longest_request=30), AddressGates(5, lambda: None)
    turns.ask(1, "x", 0.0)
    turns.hand_back(1, "x", 5.0, 0.0)

    async def crawl():
        began = asyncio.get_running_loop().time()
        with gates.using("x") as gate:
            gates.take_answer([turns.ask(2, "x", 0.0)], [], began)
            assert turns.ask(1, "x", 0.0) is None
            gates.take_answer([], turns.take_recalls(2), began)
            await asyncio.wait_for(gate.enter(), 60)
        return asyncio.get_running_loop().time() - began

    assert in_virtual_time(crawl, monkeypatch) == pytest.approx(5, abs=0.01)


def test_the_requests_of_a_silent_task_count_until_they_must_have_timed_out():
    turns = AddressTurns(longest_request=30)
    assert turns.ask(1, "x", 0.0).max_in_flight == 32
    turns.take_back(1, [AddressReport("x", 32, wait=0.0)], 1.0)
    assert turns.ask(2, "x", 1.0) is None
    turns.take_back(1, [AddressReport("x", 30)], 2.0)
    assert turns.ask(2, "x", 2.0).max_in_flight == 2
    turns.take_back(2, [AddressReport("x", 2, wait=0.0)], 3.0)
    assert turns.ask(3, "x", 31.9) is None
    assert turns.ask(3, "x", 32.0).max_in_flight == 30
