"""Hosts that need more than a plain request, and pages that kill their tasks."""

import pytest

from raycrawl.records.fetches import Result, TransportOptions
from raycrawl.records.leases import LeaseReport, Lookup
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from tests.support.virtual import NO_ROBOTS, OK, Virtual, moved, own_address, rules

ISSUER = "http://ca.test/issuer.der"
UNTRUSTED = Result(Outcome.TLS_ERROR, error="unable to get local issuer certificate")


class WithoutChains(Virtual):
    """The HTTPS hosts answer only once their lease has the issuer's certificate."""

    def scripted_report(self, lease):
        if lease.address and lease.origin.startswith("https") and b"issuer" not in lease.transport_options.certificates:
            retry_options = (
                None
                if lease.transport_options.issuer_urls
                else TransportOptions(certificates=(b"leaf",), issuer_urls=(ISSUER,))
            )
            return LeaseReport(lease.id, (UNTRUSTED._replace(retry_options=retry_options),))
        return super().scripted_report(lease)


def answers(**by_name):
    usual = {"robots.txt": NO_ROBOTS, "issuer.der": OK._replace(certificates=(b"issuer",))}
    given = {name.replace("_", "."): result for name, result in by_name.items()}
    return lambda url, now: (usual | given).get(url.rpartition("/")[2], OK)


def test_an_issuer_is_fetched_once_and_politely_for_all_the_hosts_that_lack_it():
    crawl = WithoutChains(*(f"https://h{n}.test/" for n in range(5)), answer=answers()).run()
    assert sorted(crawl.pages()) == [ISSUER, *(f"https://h{n}.test/" for n in range(5))]
    assert crawl.times(ISSUER)[0] - crawl.times("ca.test/robots.txt")[0] == pytest.approx(1)
    assert crawl.now < 10


def test_an_issuer_may_have_moved():
    answer = answers(issuer_der=moved("http://cdn.test/new.der"), new_der=OK._replace(certificates=(b"issuer",)))
    assert WithoutChains("https://a.test/", answer=answer).run().pages()[-1] == "https://a.test/"


@pytest.mark.parametrize(
    ("answer", "lookup"),
    [
        (answers(robots_txt=rules("Disallow: /issuer")), None),
        (answers(), Lookup(Outcome.PRIVATE_ADDRESS, error="not public")),
        (answers(), Lookup(Outcome.DNS_NOT_FOUND, error="no address", from_dns=True)),
    ],
)
def test_an_issuer_that_may_not_be_fetched_leaves_a_tls_error_at_once(answer, lookup):
    crawl = WithoutChains(
        "https://a.test/",
        Request("https://b.test/", bare=True),
        answer=answer,
        look_up=lambda host, now: (host == "ca.test" and lookup) or own_address(host),
    ).run()
    assert (crawl.pages(), crawl.decided("set_aside")["https://a.test/"]) == (["http://b.test/"], "tls_error")
    assert crawl.now < 30


@pytest.mark.parametrize("status", [407, None])
def test_a_proxys_refusal_leaves_every_url_waiting(status):
    refusal = Result(Outcome.PROXY_ERROR, status, error="the proxy p.test refused the login")
    crawl = Virtual("http://a.test/", Request("https://b.test/", bare=True), answer=lambda url, now: refusal).run()
    assert (crawl.pages(), crawl.decided("skip")) == ([], {})
    assert crawl.decided("set_aside") == {"http://a.test/": "proxy_error", "https://b.test/": "proxy_error"}


def test_a_page_that_kills_its_task_is_given_up_and_no_other():
    urls = [f"http://h{host}.test/{path}" for host in range(6) for path in range(12)]
    killers, scheduler = {"http://h1.test/7", "http://h2.test/7"}, Virtual(*urls, politeness__delay=0).scheduler
    done, given_up, now, task = set(), set(), 0.0, 1
    while not scheduler.is_idle(now):
        assert task < 12
        leases = scheduler.lease(task, 100, now)
        if any(request.url in killers for lease in leases for request in lease.requests if lease.losses < 3):
            scheduler.lose_task(task, now, has_died=True)
            task, leases = task + 1, []
        for lease in leases:
            (given_up if lease.losses == 3 else done).update(request.url for request in lease.requests)
            results = tuple(OK if request.kind == "page" else NO_ROBOTS for request in lease.requests)
            scheduler.settle(
                LeaseReport(lease.id, results, lookup=None if lease.address else own_address(lease.origin)), now
            )
        scheduler.active_leases.confirm_written(task, 0)
        now += 1
    assert (given_up, set(urls) - done) == (killers, killers)
