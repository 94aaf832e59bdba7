"""What the views and the journal make of the rows and decisions of link checks."""

import pytest

from raycrawl.records.decisions import RequestFailed, RequestQueued, RequestRefused, SetAside, Skipped
from raycrawl.records.kinds import Kind
from raycrawl.records.links import SitemapEntry
from raycrawl.records.outcomes import Skip
from raycrawl.store.query.summary import SummaryReader
from raycrawl.store.resume.journal import Journal
from tests.support.jobs import begin, column, job, rows
from tests.support.stored_rows import answer, resume_reader, write

HOME, AWAY, DEAD = "http://a.test/", "http://b.test/", "http://dead.test/"
CHECK = Kind.LINK_CHECK


def check(url, status=200, **rest):
    return answer(url, status, kind=CHECK, **{"via": HOME} | rest)


def queued(url, via=HOME):
    return RequestQueued(CHECK, url, 1, via)


def refused(url, reason, via=HOME):
    return RequestRefused(CHECK, url, reason, "why", 1, via)


def urls(batches):
    return sorted(request.url for batch in batches for request in batch)


@pytest.fixture
def folder(out):
    return begin(out, [HOME]).folder


@pytest.fixture
def checked(folder):
    outside = [AWAY + path for path in ("fine", "gone", "moved", "back", "ping", "private", "waiting")] + [DEAD]
    assets = {HOME + "a.png": "image", HOME + "lost": "script", AWAY + "gone": "image", HOME + "a.css": "stylesheet"}
    pages = [
        answer(HOME, depth=0, links=[*outside, HOME + "lost", HOME + "out"], assets=assets),
        answer(HOME + "lost", 404),
        answer(HOME + "out", 302, links=[AWAY + "moved"]),
    ]
    checks = [
        check(AWAY + "fine", depth=0),
        check(AWAY + "gone", 410),
        check(AWAY + "moved", 301, links=[AWAY + "gone"]),
        check(AWAY + "back", 301, links=[HOME + "lost"]),
        check(AWAY + "ping", 302, links=[AWAY + "pong"]),
        check(AWAY + "pong", 302, links=[AWAY + "ping"], hops=1, via=AWAY + "ping"),
        check(HOME + "a.png", 500),
    ]
    decisions = [Skipped(url, Skip.OUT_OF_SCOPE, None, 1, HOME) for url in outside] + list(map(queued, outside))
    decisions += [refused(AWAY + "private", "robots"), refused(HOME + "lost", "is_page")]
    write(folder, pages + checks, [*decisions, RequestFailed(CHECK, DEAD, "dns_not_found", "no such host", HOME)])
    write(folder, [check(AWAY + "waiting", 503)], final=False)
    return folder


def test_each_check_has_one_state(checked, out):
    assert rows(out, "select url, state, reason, status from link_checks order by url") == [
        (HOME + "a.css", "waiting", None, None),
        (HOME + "a.png", "failed", "http_error", 500),
        (HOME + "lost", "skipped", "is_page", None),
        (AWAY + "back", "ok", "redirect", 301),
        (AWAY + "fine", "ok", "ok", 200),
        (AWAY + "gone", "failed", "http_error", 410),
        (AWAY + "moved", "ok", "redirect", 301),
        (AWAY + "ping", "ok", "redirect", 302),
        (AWAY + "pong", "ok", "redirect", 302),
        (AWAY + "private", "skipped", "robots", None),
        (AWAY + "waiting", "waiting", None, None),
        (DEAD, "failed", "dns_not_found", None),
    ]


def test_broken_links_has_each_failing_reference_once(checked, out):
    assert rows(out, "select target, final_url, status, reason, kind from broken_links order by target") == [
        (HOME + "a.png", HOME + "a.png", 500, "http_error", "image"),
        (HOME + "lost", HOME + "lost", 404, "http_error", "link"),
        (HOME + "out", AWAY + "gone", 410, "http_error", "link"),
        (AWAY + "back", HOME + "lost", 404, "http_error", "link"),
        (AWAY + "gone", AWAY + "gone", 410, "http_error", "link"),
        (AWAY + "moved", AWAY + "gone", 410, "http_error", "link"),
        (AWAY + "ping", AWAY + "ping", None, "redirect_loop", "link"),
        (DEAD, DEAD, None, "dns_not_found", "link"),
    ]
    assert SummaryReader(checked).link_check_counts() == (8, 8)


def test_checks_are_none_of_the_crawls_urls(checked, out):
    assert column(out, "select url from pages") == [HOME]
    assert rows(out, "select state, count(*) from urls group by 1 order by 1") == [
        ("failed", 1),
        ("fetched", 2),
        ("skipped", 8),
    ]
    assert column(out, "select distinct source from page_graph") == [HOME, HOME + "out"]
    assert column(out, "select distinct voter from _votes") == ["a.test"]
    assert column(out, "select host from host_coverage") == ["a.test"]


def test_waiting_checks_keep_the_crawl_from_finishing_but_leave_nothing_out(checked):
    journal = resume_reader(checked)
    totals = (summary := SummaryReader(checked)).totals()
    assert (totals.waiting, totals.background_waiting, totals.is_all_done) == (0, 2, False)
    assert (summary.stranded(), summary.left_out(totals)) == (2, [])
    assert urls(journal.background_requests(done=False)) == [HOME + "a.css", HOME + "lost", AWAY + "waiting"]
    assert len(urls(journal.background_requests(done=True))) == 9


def test_retry_failed_queues_failed_and_forbidden_checks(checked, out):
    write(checked, decisions=list(Journal(checked).requeue_failed()), run=2)
    write(checked, [check(AWAY + "gone")], run=2)
    again = column(out, "select url from link_checks where state = 'waiting'")
    assert again == [HOME + "a.css", HOME + "a.png", AWAY + "private", AWAY + "waiting", DEAD]
    assert column(out, "select target from broken_links") == [AWAY + "ping"]


def test_a_blocked_check_can_be_queued_again(folder):
    write(folder, decisions=[refused(AWAY, Skip.BLOCKED)])
    assert list(Journal(folder).requeue_skipped(Skip.BLOCKED)) == [queued(AWAY)]


def test_a_resumed_check_keeps_its_hops_and_its_unsafe_mark(folder):
    decisions = [queued(AWAY + "next", via=AWAY), refused(AWAY + "logout", Skip.UNSAFE)]
    write(folder, [check(AWAY, 301, links=[AWAY + "next"], hops=4)], decisions)
    loaded = [request for batch in resume_reader(folder).background_requests(done=False) for request in batch]
    assert sorted((each.url, each.kind, each.via, each.hops, each.unsafe) for each in loaded) == [
        (AWAY + "logout", CHECK, HOME, 0, True),
        (AWAY + "next", CHECK, AWAY, 5, False),
    ]


def test_a_chain_of_too_many_redirects_is_broken(folder, out):
    chain = [check(f"{AWAY}{n}", 301, links=[f"{AWAY}{n + 1}"], hops=n) for n in range(11)]
    write(folder, [answer(HOME, links=[AWAY + "0", AWAY + "5"]), *chain], [refused(AWAY + "11", "too_many_redirects")])
    assert rows(out, "select target, final_url, reason from broken_links") == [
        (AWAY + "0", AWAY + "11", "too_many_redirects")
    ]


def test_the_backlog_marks_the_urls_that_only_sitemaps_name(folder):
    entries = [SitemapEntry(HOME + "listed"), SitemapEntry(HOME + "both")]
    sitemap = answer(HOME + "map.xml", kind=Kind.SITEMAP, via="http://a.test")._replace(entries=entries)
    write(folder, [answer(HOME, depth=0, links=[HOME + "both"]), sitemap])
    backlog = {request.url: request.listed for batch, _ in resume_reader(folder).backlog(job()) for request in batch}
    assert backlog == {HOME: False, HOME + "both": False, HOME + "listed": True}


def test_a_link_to_a_page_on_a_dead_domain_is_broken_although_the_page_waits(folder, out):
    pages = [answer(HOME, depth=0, links=[DEAD + "1", HOME + "old", AWAY]), answer(HOME + "old", 301, links=[DEAD])]
    write(folder, pages, [SetAside(DEAD, "dns_not_found", "no such host"), SetAside(AWAY, "timeout", "slow")])
    assert rows(out, "select target, final_url, reason from broken_links order by target") == [
        (HOME + "old", DEAD, "dns_not_found"),
        (DEAD + "1", DEAD + "1", "dns_not_found"),
    ]
