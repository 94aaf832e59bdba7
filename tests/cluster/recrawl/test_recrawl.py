"""Rounds of recrawling, on real Ray."""

import itertools
import time

import pytest

import raycrawl
from raycrawl.analysis.status import status_of
from raycrawl.schedule.recrawl.planner import every_revisit
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.history import History
from tests.support.jobs import begin, column, dotted, job, rows
from tests.support.living_site import LivingSite
from tests.support.paper_crawl import prose
from tests.support.server import in_turn, redirect, response


@pytest.fixture
def recrawl(shared_ray, out):
    return lambda budget=None, **settings: raycrawl.recrawl(out, budget=budget, settings=dotted(settings))


def changes(out, round=None):
    query = "select split_part(url, '/', 4), event, size from changes" + (f" where round = {round}" if round else "")
    return sorted(rows(out, query))


def names(out, source="pages"):
    return column(out, f"select split_part(url, '/', 4) from {source}")


def test_a_round_lists_exactly_what_changed_and_keeps_every_version(server, crawl, recrawl, out):
    site, visits = LivingSite(server, 10), itertools.count(99)
    site.write("clock", lambda: f"Nothing new. Generated at {time.time():.4f}. Visitors: {next(visits)}")
    crawl(site.home)
    (began,), first_text = rows(out, "select now()::varchar")[0], site.texts["p0"]
    site.write("p0", first_text.replace("tells", "speaks"))
    site.write("p1", "All of this has been written anew, from its first word to its last.")
    site.write("new", '<a href="/unlinked">deeper</a>')
    site.write("unlinked", "Only the new page leads here.")
    site.write("p2", "This edit is behind a rule.")
    site.robots = "User-agent: *\nDisallow: /p2\n"
    site.replies |= {"p3": response(404), "p4": response(410), "p5": response(500), "p6": redirect("/p7")}
    site.replies["p8"] = redirect("/", 302)
    site.requests()

    summary = recrawl(shards=2)

    assert changes(out) == [
        ("", "updated", "minor"),
        ("new", "created", None),
        ("p0", "updated", "minor"),
        ("p1", "updated", "major"),
        ("p3", "deleted", None),
        ("p4", "deleted", None),
        ("p6", "deleted", None),
        ("unlinked", "created", None),
    ]
    asked = [hit.path for hit in site.requests()]
    assert "/p2" not in asked
    assert (summary.ended, summary.round, summary.requests) == ("finished", 1, len(asked))
    assert (summary.unchanged, summary.failed, summary.pages) == (2, 3, 11)
    assert (summary.created, summary.updated, summary.deleted) == (2, 3, 3)
    assert names(out) == ["", "clock", "new", "p0", "p1", "p2", "p5", "p7", "p8", "p9", "unlinked"]
    assert rows(out, "select pages, errors from hosts") == [(11, 5)]
    kept = "select status, body, text, links, content_id is not null from _fetches where outcome = 'unchanged'"
    assert rows(out, kept) == [(304, None, None, [], True)] * 2
    assert rows(out, "select text, checked_at > fetched_at from pages where url like '%p9'") == [
        (site.texts["p9"], True)
    ]
    then = f"pages_as_of('{began}')"
    assert names(out, then) == ["", "clock", *(f"p{n}" for n in range(10))]
    assert column(out, f"select text from {then} where url like '%p0'") == [first_text]
    assert names(out, "pages_as_of(now())") == names(out)
    assert rows(out, "select count(*), count(valid_to) from versions where url like '%p0'") == [(2, 1)]

    del site.replies["p3"], site.replies["p5"]
    site.robots = ""
    recrawl()
    assert changes(out, 2) == [("p2", "updated", "major"), ("p3", "created", None)]
    (history := History(Folder(out))).gather(3)
    ((held, _),) = history.parts()
    for wait, overdue in ((3600, []), (86400, [site.home + "p8"])):
        assert [
            each.url
            for each in every_revisit(job(), held, time.time() + wait)
            if each.stored_version.is_long_redirected
        ] == overdue
    assert rows(out, "select count(*), count(distinct url) from urls") == [(14, 14)]


@pytest.mark.cluster
def test_a_budget_is_kept_retries_included_and_goes_where_the_sitemap_points(server, crawl, recrawl, out):
    site = LivingSite(server, 40)
    site.listed = True
    crawl(site.home, limits__max_pages=41)
    for name in ("p7", "p23", "p31", "unlinked"):
        site.write(name, f"{name} has been written anew, from its first word to its last.")
    site.replies["p23"] = in_turn(response(500), response(200, "<p>At the second try"))
    site.requests()
    summary = recrawl(8, shards=3)
    assert (summary.ended, summary.requests, len(site.requests())) == ("budget", 8, 8)
    assert [name for name, *_ in changes(out)] == ["p23", "p31", "p7", "unlinked"]
    assert rows(out, "select count(*) from sitemap_urls") == [(41,)]


@pytest.mark.cluster
@pytest.mark.parametrize("transport", ["curl", "requests"])
def test_an_unchanged_body_is_not_stored_again(server, crawl, recrawl, out, transport):
    sites = [LivingSite(server, 2, f"{kind}.test", kind) for kind in ("honest", "restless", "none")]
    sites[0].write("file", "")
    sites[0].replies["file"] = response(200, "%PDF-1.4", content_type="application/pdf")
    crawl(*(site.home for site in sites), fetch__transport=transport)
    assert recrawl()[4:10] == (10, 10, 0, 0, 0, 0)
    query = "select host, status, count(*), count(body) from fetches where round = 1 and kind = 'page' group by all"
    assert sorted(rows(out, query)) == [
        ("honest.test", 200, 1, 0),
        ("honest.test", 304, 3, 0),
        ("none.test", 200, 3, 0),
        ("restless.test", 200, 3, 0),
    ]
    assert rows(out, "select count(*), count(body) from pages") == [(10, 9)]


@pytest.mark.cluster
def test_a_server_that_always_says_304_is_found_out(server, crawl, recrawl, out):
    site = LivingSite(server, 3, validators="frozen")
    crawl(site.home)
    site.write("p1", "An edit that the ETag hides from all who ask.")
    assert [recrawl().updated for _ in range(4)] == [0, 0, 0, 1]
    site.write("p2", "From now on its word is not taken, so this shows at once.")
    site.requests()
    assert recrawl().updated == 1
    assert not any("if-none-match" in hit.headers for hit in site.requests())


@pytest.mark.cluster
def test_a_budget_goes_to_the_pages_that_have_been_changing(server, crawl, recrawl, out):
    site, hot = LivingSite(server, 40), {"p5", "p17", "p28", "p39"}
    crawl(site.home)
    for word in ("first", "second", "third", "fourth"):
        for name in hot:
            site.write(name, f"The {word} edit.")
        summary = recrawl(8 if word == "fourth" else None)
    assert (summary.requests, summary.updated) == (8, 4)


@pytest.mark.cluster
def test_what_a_dead_host_and_a_new_rule_cannot_use_is_spent_elsewhere(server, crawl, recrawl, out):
    sites = {name: LivingSite(server, 30, f"{name}.test") for name in ("dead", "forbidden", "well")}
    crawl(*(site.home for site in sites.values()))
    sites["dead"].replies["robots.txt"] = response(500)
    sites["forbidden"].robots = "User-agent: *\nDisallow: /\n"
    sites["well"].requests()
    assert recrawl(20, fetch__retries=0)[4:11] == (20, 20, 0, 0, 0, 0, 93)
    assert {hit.host for hit in sites["well"].requests()} == {"well.test"}


@pytest.mark.cluster
def test_a_crawl_that_was_cut_short_grows_only_by_its_share(server, crawl, recrawl, out):
    site = LivingSite(server, 60)
    crawl(site.home, limits__max_pages=21)
    site.write("new", "A page that the crawl never saw.")
    assert recrawl()[4:12] == (22, 20, 0, 1, 1, 0, 22, 40)
    assert status_of(Folder(out)).ended == "finished"
    assert recrawl(12)[4:12] == (12, 9, 0, 3, 0, 0, 25, 37)
    assert recrawl(100, recrawl__discovery=0)[4:12] == (25, 25, 0, 0, 0, 0, 25, 37)
    assert crawl(site.home).pages == 62


@pytest.mark.cluster
def test_seeds_that_the_crawl_left_waiting_are_backlog_too(server, crawl, recrawl):
    site = LivingSite(server, 60)
    crawl(*(site.home + name for name in site.texts), limits__max_pages=10)
    assert [recrawl(budget)[4:8] for budget in (8, None)] == [(8, 6, 0, 2), (12, 12, 0, 0)]


@pytest.mark.cluster
def test_a_page_that_moves_is_followed_even_with_no_discovery(server, crawl, recrawl, out):
    site = LivingSite(server, 3)
    crawl(site.home)
    site.write("unlinked", site.texts["p0"])
    site.replies["p0"] = redirect("/unlinked")
    recrawl(10, recrawl__discovery=0)
    assert changes(out) == [("p0", "deleted", None), ("unlinked", "created", None)]


@pytest.mark.cluster
def test_a_sitemap_that_was_missing_once_is_read_again(server, crawl, recrawl, out):
    site = LivingSite(server, 3)
    site.listed = True
    crawl(site.home)
    site.write("unlinked", "Only the sitemap leads here.")
    for site.listed in (False, True):
        recrawl(4)
    assert changes(out) == [("unlinked", "created", None)]


@pytest.mark.cluster
def test_a_page_that_turns_into_the_sites_filler_is_deleted(server, crawl, recrawl, out):
    site, filler = LivingSite(server, 3), response(200, f"<title>Oops</title><p>{prose(1)}")
    site.replies["sitemap.xml"] = filler
    crawl(site.home)
    site.replies["p1"] = filler
    recrawl()
    assert (changes(out), names(out, "pages where soft_404")) == ([("p1", "deleted", None)], ["p1"])


@pytest.mark.cluster
def test_a_full_host_is_revisited_and_takes_no_new_page(server, crawl, recrawl, out):
    site = LivingSite(server, 9)
    crawl(site.home, limits__max_pages_per_host=5)
    site.write("new", "One too many.")
    assert recrawl()[4:12] == (5, 4, 0, 0, 1, 0, 5, 0)
    assert rows(out, "select reason, count(*) from skipped group by all") == [("max_pages_per_host", 6)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"budget": 0}, "number of requests"),
        ({"budget": "many"}, "number of requests"),
        ({"settings": {"recrawl.policy": "best"}}, "recrawl.policy"),
        ({"settings": {"recrawl.rate": "5/week"}}, "500/d"),
    ],
)
def test_bad_input_is_named_and_starts_no_run(out, arguments, cause):
    begin(out)
    with pytest.raises(raycrawl.BadInput, match=cause):
        raycrawl.recrawl(out, **arguments)
    assert Folder(out).manifest()["runs"] == 1


def test_there_must_be_a_crawl(out):
    with pytest.raises(raycrawl.BadInput, match="there is no crawl"):
        raycrawl.recrawl(out)
    assert not out.exists()


@pytest.mark.cluster
def test_a_body_that_was_never_stored_is_fetched_once_it_is_wanted(server, crawl, recrawl, out):
    def file(body, content_type, on_304=()):
        def reply(hit, connection):
            if "if-none-match" in hit.headers:
                return response(304, headers=on_304)
            return response(200, body, {"ETag": '"1"'}, content_type)

        return reply

    files = {"/pdf": "application/pdf", "/vague": "application/octet-stream", "/mislabelled": "text/html"}
    bodies = {"/pdf": b"%PDF-1.4 one", "/vague": b"%PDF-1.4 two", "/mislabelled": b"GIF89a"}
    home = "".join(f"<a href={path}>k</a>" for path in files).encode()
    server.add("a.test", {path: file(bodies[path], label) for path, label in files.items()})
    server.add("a.test", {"/": file(home, "text/html", {"X-Robots-Tag": "noindex"})})
    crawl(server.url("a.test"), store__body=False)
    recrawl(store__body=True, fetch__content_types=["text/html", "application/pdf"])
    query = "select body, noindex from pages order by url"
    assert rows(out, query) == [(home, False), (None, False), (bodies["/pdf"], False), (bodies["/vague"], False)]
    assert (recrawl().unchanged, changes(out)) == (4, [])
    assert rows(out, query)[0] == (home, True)
