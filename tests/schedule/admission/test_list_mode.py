"""`scope.mode: list`, in virtual time."""

import pytest

from raycrawl.errors import BadInput
from raycrawl.records.fetches import Result
from raycrawl.records.leases import Lookup
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from tests.support.jobs import job
from tests.support.paper_crawl import ROOT, PaperCrawl, html
from tests.support.virtual import NO_ROBOTS, OK, REFUSED, TIMED_OUT, Virtual, own_address, status

LIST = {"scope__mode": "list"}
SITEMAP = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><url><loc>{ROOT}/listed</loc></url></urlset>'
SITE = {
    "/robots.txt": (200, {}, f"Sitemap: {ROOT}/map.xml"),
    "/": html("Home", "/linked", "http://c.test/"),
    "/map.xml": (200, {"content-type": "application/xml"}, SITEMAP),
    "/moved": (301, {"location": "http://b.test/new"}, ""),
    "/to-secret": (302, {"location": "http://b.test/secret"}, ""),
    "http://b.test/robots.txt": (200, {}, "User-agent: *\nDisallow: /secret"),
    "http://b.test/new": html("New", "/other"),
}


def test_only_the_seeds_and_their_redirects_are_fetched():
    crawl = PaperCrawl(SITE.get, [ROOT + path for path in ("/", "/map.xml", "/moved", "/to-secret")], **LIST)
    assert sorted(crawl.paths) == sorted(SITE)
    assert sorted(crawl.pages) == ["/", "/map.xml", "http://b.test/new"]
    assert [(each.url, each.reason) for each in crawl.decisions if each.kind == "skip"] == [
        ("http://b.test/secret", "robots")
    ]
    assert not crawl.scheduler.admission.scope.seed_scope.holds(ROOT + "/")


def test_links_can_still_be_checked():
    crawl = PaperCrawl(SITE.get, check_links=True, **LIST)
    checked = {fetch.request.url for fetch in crawl.fetches if fetch.request.kind == "link_check"}
    assert (crawl.pages, checked) == (["/"], {ROOT + "/linked", "http://c.test/"})


def test_no_guess_skips_or_repeats_a_url():
    def site(path):
        if path.startswith("/go"):
            return 302, {"location": path.replace("/go", "/view")}, ""
        return html("Always the same") if path.startswith("/view") else None

    paths = [f"/{name}?n={n}" for name, first in (("go", 0), ("view", 100)) for n in range(first, first + 60)]
    crawl = PaperCrawl(site, [ROOT + path for path in paths], traps__patience=2, **LIST)
    assert (len(crawl.pages), len(crawl.paths)) == (120, 181)


@pytest.mark.parametrize("settings", [{"sitemaps": True}, {"forms__submit": True}, {"follow": [{"selector": "a"}]}])
def test_keys_that_find_urls_are_refused(settings):
    with pytest.raises(BadInput, match="fetches only the seeds"):
        job(**LIST | settings)


def urls_of(*hosts):
    return [f"http://{host}.test/{n}" for host in hosts for n in range(4)]


def test_every_url_of_a_dead_host_fails_with_its_reason():
    faults = {"connect_error": REFUSED, "timeout": TIMED_OUT, "tls_error": Result(Outcome.TLS_ERROR, error="expired")}
    reasons = [*faults, "dns_not_found", "dns_error"]

    def reason_for(text):
        return next((reason for reason in reasons if reason in text), None)

    def look_up(host, now):
        return Lookup(Outcome(reason_for(host)), from_dns=True) if host.startswith("dns") else own_address(host)

    def answer(url, now):
        return faults.get(reason_for(url), NO_ROBOTS if url.endswith("/robots.txt") else OK)

    dead = urls_of(*(f"{reason}{n}" for reason in reasons for n in range(15)))
    for alive in ([], urls_of("alive")):
        crawl = Virtual(*alive, *dead, answer=answer, look_up=look_up, **LIST).run()
        assert crawl.decided("request_failed") == {url: reason_for(url) for url in dead}
        assert (crawl.pages(), crawl.now < 20) == (alive, True)


@pytest.mark.parametrize("failure", [status(500), TIMED_OUT])
def test_a_long_row_of_broken_urls_does_not_cost_the_others_their_turn(failure):
    def answer(url, now):
        return failure if "broken" in url else NO_ROBOTS if url.endswith("/robots.txt") else OK

    broken = [f"http://a.test/broken/{n}" for n in range(40)]
    crawl = Virtual(*broken, *urls_of("a"), answer=answer, **LIST).run()
    assert sorted(crawl.pages()) == sorted(3 * broken + urls_of("a"))
    assert crawl.decided("set_aside") == {}


def test_a_host_that_goes_silent_is_left_for_the_next_run_since_our_network_may_be_down():
    seeds = [f"http://a.test/{n}" for n in range(100)]
    crawl = Virtual(*seeds, answer=lambda url, now: TIMED_OUT if now else NO_ROBOTS, **LIST).run()
    assert (crawl.decided("request_failed"), len(crawl.requests)) == ({}, 8)
    assert crawl.decided("set_aside") == {"http://a.test/": "timeout"}


@pytest.mark.parametrize("first_failure", [0, 1])
def test_nothing_fails_for_a_resolver_that_is_down(first_failure):
    down = Lookup(Outcome.RESOLVER_DOWN, error="no resolver")

    def look_up(host, now):
        return own_address(host) if first_failure and host == "h0.test" else down

    crawl = Virtual(*urls_of("h0", "h1", "h2", "h3"), look_up=look_up, network__patience=30, **LIST).run()
    assert (crawl.decided("request_failed"), len(crawl.decided("set_aside"))) == ({}, 4 - first_failure)


@pytest.mark.parametrize(("back_at", "fetched"), [(50, 40), (10_000, 10)])
def test_nothing_fails_for_a_network_that_is_down(back_at, fetched):
    good = set()

    def answer(url, now):
        if 1.5 < now < back_at:
            return REFUSED
        good.add(url)
        return NO_ROBOTS if url.endswith("/robots.txt") else OK

    seeds = urls_of(*(f"h{n}" for n in range(10)))
    crawl = Virtual(*seeds, answer=answer, network__patience=100, **LIST).run()
    assert (crawl.decided("request_failed"), len(good.intersection(seeds))) == ({}, fetched)


def test_urls_that_failed_before_an_outage_was_known_are_queued_again():
    def answer(url, now):
        if now < 30 and ("alive" not in url or now > 0.5):
            return REFUSED
        return NO_ROBOTS if url.endswith("/robots.txt") else OK

    late = urls_of(*(f"h{n}" for n in range(25)))
    crawl = Virtual(*urls_of("alive"), answer=answer, fetch__retries=0, **LIST).run(until=0.4)
    crawl.offer(*map(Request, late))
    crawl.run()
    assert crawl.decided("request_failed").keys() == crawl.decided("queue").keys() == set(late)
    assert set(late) <= set(crawl.pages())
