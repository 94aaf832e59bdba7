"""What a shard knows of domains, sites and seeds stays within `store.hosts_in_memory`, and that changes no verdict."""

import gc
import random
import sys
from types import BuiltinFunctionType, FunctionType, ModuleType
from unittest.mock import Mock

import pytest

from raycrawl.records.links import LinkScores
from raycrawl.records.requests import Request
from raycrawl.schedule.evidence.parameters import EVERY_PATH, Rule
from raycrawl.schedule.failures.outage import NetworkMonitor
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.schedule.tables import Table, TableSpace
from raycrawl.store.local.seen import SeenSet
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.web.urls import host_of, path_of
from tests.support.jobs import job
from tests.support.paper_crawl import PaperCrawl, html, prose


def bytes_held_by(root):
    """The size of all that an object refers to, apart from code and from the seen set, which has its own bound."""
    sizes, waiting = {}, [root]
    while waiting:
        thing = waiting.pop()
        if id(thing) in sizes or isinstance(thing, (type, ModuleType, FunctionType, BuiltinFunctionType, SeenSet)):
            continue
        sizes[id(thing)] = sys.getsizeof(thing)
        waiting += gc.get_referents(thing)
        if isinstance(thing, dict):
            waiting += thing  # The collector does not visit keys that are texts.
    return sum(sizes.values())


@pytest.mark.parametrize("most", [1, 7, 100])
def test_a_table_answers_as_a_dict_does(most):
    chance, store = random.Random(most), SqliteSpillStore()
    pairs = [(Table(name, TableSpace(store, most)), {}) for name in ("one", "another")]
    for _ in range(3000):
        (table, model), key, action = chance.choice(pairs), str(chance.randrange(30)), chance.random()
        if action < 0.3:
            table[key] = model[key] = chance.randrange(3)
        elif action < 0.5:
            table.discard(key)
            model.pop(key, None)
        else:
            assert (table.get(key), key in table) == (model.get(key), key in model)


def test_a_table_within_its_limit_never_uses_the_disk():
    table = Table("small", TableSpace(Mock(spec=[]), 1000))
    table.update((str(n), n) for n in range(1000))
    assert (table.get("999"), table.get("1000")) == (999, None)


def feed(scheduler, numbers):
    """Give the shard an entry for each number in every table that seeds, links and guesses fill."""
    for n in numbers:
        seed, address = f"http://site{n}.test/docs/", f"http://127.0.{n // 250}.{n % 250}/"
        landing = Request(f"http://platform{n}.test/page.php?id={n}", via=seed, hops=1, trail=(seed,))
        scheduler.admission.parameter_filter.add(host_of(seed), Rule("sid", EVERY_PATH), is_minted=True)
        requests = [Request(seed), Request(address), landing, Request(f"http://shared.test/user{n}/")]
        scheduler.intake.offer(requests + [Request(f"{seed}?sid={copy}", 1) for copy in range(3)], 0.0)
        scheduler.intake.credit(LinkScores.none()._replace(votes=[("voter.test", host_of(seed))]), 0.0)
        scheduler.take_decisions()


@pytest.mark.parametrize("mode", ["host", "domain", "prefix", "any", "list"])
def test_memory_does_not_grow_with_the_number_of_domains(mode):
    limits = {"store__hosts_in_memory": 5, "store__urls_in_memory": 10}
    settings = job(scope__mode=mode, fetch__headers={"Authorization": "Bearer a-secret"}, **limits)
    scheduler = Scheduler(settings, SeenSet(), SqliteSpillStore())
    feed(scheduler, range(50))
    before = bytes_held_by(scheduler)
    feed(scheduler, range(50, 350))
    assert bytes_held_by(scheduler) - before < 15_000  # One name for each new domain would take more.
    scope = scheduler.admission.scope
    assert (scope.trusts("http://127.0.0.1"), scope.trusts("http://127.9.0.1")) == (True, False)
    assert (scope.is_seeds_host("http://site1.test"), scope.is_seeds_host("http://platform1.test")) == (True, False)


@pytest.mark.parametrize("has_answered", [False, True])
def test_a_silence_that_can_end_in_no_pardon_is_not_recorded(has_answered):
    monitor, sizes = NetworkMonitor(patience=60), []
    if has_answered:
        monitor.answered("http://alive.test", 0.0)
    for second in range(1000):
        monitor.unanswered(f"http://h{second}.test", Request(f"http://h{second}.test/"), second, had_answered=False)
        if second in (200, 999):
            sizes.append(bytes_held_by(monitor))
    assert sizes[1] - sizes[0] < 2000


def moving_sites(url):
    """Each old site has moved to a new one. A third of those have a front page that leads to the same place."""
    name, path = host_of(url), path_of(url)
    number = int(name.removesuffix(".test")[3:])
    if path in ("/robots.txt", "/sitemap.xml"):
        return None
    if name.startswith("old"):
        return 301, {"location": f"http://new{number}.test/en/"}, ""
    if path == "/" and number % 3 == 0:
        return 301, {"location": "/en/"}, ""
    links = ["/en/about", "/de/", f"http://new{(number + 1) % 15}.test/en/news"] if path == "/en/" else []
    return html(prose(url), *links)


@pytest.mark.parametrize("mode", ["host", "domain", "prefix", "any", "list"])
def test_a_tiny_limit_changes_no_request_and_no_verdict(mode):
    def outcome(limit):
        seeds = [f"http://old{n}.test/" for n in range(12)]
        crawl = PaperCrawl(moving_sites, seeds, scope__mode=mode, store__hosts_in_memory=limit)
        # The order may differ, and with it whether a link is skipped at first because its site is not yet in scope.
        skipped = {(each.url, each.reason) for each in crawl.decisions if each.kind == "skip"}
        others = {each for each in crawl.decisions if each.kind not in ("skip", "requeue")}
        return sorted(crawl.paths), {(url, why) for url, why in skipped if url not in crawl.pages}, others

    assert outcome(1) == outcome(1000)


@pytest.mark.parametrize("mode", ["host", "prefix", "any"])
def test_a_tiny_limit_changes_no_decision_on_admission(mode):
    def outcome(limit):
        scheduler = Scheduler(job(scope__mode=mode, store__hosts_in_memory=limit), SeenSet(), SqliteSpillStore())
        feed(scheduler, range(20))
        chance, decisions = random.Random(1), []
        for step in range(400):
            host = f"{chance.choice(['site', 'platform'])}{chance.randrange(25)}.test"
            url = f"http://{host}{chance.choice(['/docs/', '/blog/', '/page.php'])}?sid={step}"
            scheduler.intake.offer([Request(url, 1)], 0.0)
            scheduler.intake.credit(LinkScores.none()._replace(votes=[(f"voter{step % 5}.test", host)]), 0.0)
            decisions += scheduler.take_decisions()
            if step % 20 == 0 and scheduler.admission.parameter_filter.has_rules(host):
                decisions.append(scheduler.admission.parameter_filter.lift(url, "sid"))
        return decisions, scheduler.host_table.work, scheduler.usage(0.0).domains_by_reputation

    assert outcome(1) == outcome(1000)
