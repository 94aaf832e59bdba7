import asyncio
import tempfile

import pytest
import uvloop

from raycrawl.net import dns, dns_budget, dns_client
from raycrawl.net.dns import Resolver
from raycrawl.net.dns_budget import MachineBudget, PacketBudget, is_on_this_machine
from tests.support.dns_server import DnsServer
from tests.support.jobs import job


@pytest.fixture(autouse=True)
def own_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture
def remote_server(monkeypatch):
    """A server on loopback that is taken for one on another machine."""
    monkeypatch.setattr(dns_client, "is_on_this_machine", lambda server: False)
    monkeypatch.setenv("LOCALDOMAIN", "corp.test")
    with DnsServer({"a.test": ["127.0.0.2"]}) as server:
        yield server


def queries_at(budget, now, packets=6, unsent=0):
    """Return how many queries may start at this time."""
    started = 0
    while budget.take(packets, now):
        budget.give_back(unsent)
        started += 1
    return started


def test_an_idle_hour_saves_up_only_a_tenth_of_a_second():
    budget = PacketBudget()
    assert queries_at(budget, 3600, packets=7) == 9
    assert [budget.take(7, now) for now in (3600.004, 3600.006, 3600.007)] == [False, True, False]


@pytest.mark.parametrize(("unsent", "queries"), [(0, 1000), (4, 3000)])
def test_600_packets_are_sent_in_a_second(unsent, queries):
    budget = PacketBudget(100.001)
    assert sum(queries_at(budget, 100 + step / 100, unsent=unsent) for step in range(1001)) == queries


def test_a_time_from_before_the_machine_restarted_holds_nothing_back():
    assert PacketBudget(86400).take(6, 20)


@pytest.mark.parametrize(
    ("server", "is_local"),
    [
        ("127.0.0.1:53", True),
        ("[::1]:5353", True),
        ("127.0.0.53:53", False),
        ("127.0.0.11:53", False),
        ("192.0.2.1:53", False),
        ("[2001:db8::1]:53", False),
    ],
)
def test_only_a_resolver_of_our_own_needs_no_budget(server, is_local):
    assert is_on_this_machine(server) == is_local


def test_the_tasks_of_a_machine_share_one_budget(monkeypatch):
    async def take_in_turn():
        first, second = MachineBudget(), MachineBudget()
        await first.take(120)
        waiting = asyncio.create_task(second.take(2))
        await asyncio.sleep(0.03)
        assert not waiting.done()
        monkeypatch.setattr(dns_budget, "monotonic", lambda: 50.11)
        await waiting
        first.close()
        second.close()

    monkeypatch.setattr(dns_budget, "monotonic", lambda: 50.0)
    uvloop.run(take_in_turn())


@pytest.mark.parametrize(("host", "packets", "counted"), [("a.test", 2, 2), ("gone.test", 4, 6), ("lame.test", 6, 12)])
def test_every_packet_is_counted(remote_server, monkeypatch, host, packets, counted):
    async def look_up():
        resolver = Resolver(job(network__nameservers=[remote_server.address]))
        await resolver.look_up(host)
        resolver.close()

    charges = []
    monkeypatch.setattr(dns_client, "monotonic", lambda: 0.0)
    monkeypatch.setattr(PacketBudget, "take", lambda self, packets, now: charges.append(packets) or True)
    monkeypatch.setattr(PacketBudget, "give_back", lambda self, packets: charges.append(-packets))
    remote_server.failing = lambda name: name == "lame.test"
    uvloop.run(look_up())
    assert (2 * len(remote_server.asked), sum(charges)) == (packets, counted)


@pytest.mark.parametrize(
    ("host", "is_remote", "gets_turn"), [("b.test", True, False), ("fixed.test", True, True), ("b.test", False, True)]
)
def test_only_a_lookup_under_the_budget_waits_for_a_turn(remote_server, monkeypatch, host, is_remote, gets_turn):
    async def ask_twice():
        resolver = Resolver(job(network__nameservers=[remote_server.address], network__hosts={"fixed.test": "::1"}))
        async with resolver.turn("a.test", 0) as first, resolver.turn(host, 0) as second:
            pass
        async with resolver.turn(host, 0) as later:
            resolver.close()
            return first, second, later

    monkeypatch.setattr(dns, "PACKETS_A_SECOND", 1)
    monkeypatch.setattr(dns_client, "is_on_this_machine", lambda server: not is_remote)
    assert uvloop.run(ask_twice()) == (True, gets_turn, True)
