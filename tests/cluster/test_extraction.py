"""Fields and plug-ins in real crawls."""

import json
from collections import Counter

import pytest
import ray

import raycrawl
from raycrawl.cluster.workers import fetch_task
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, column, rows, run
from tests.support.server import in_turn, page, response

PLUGINS = "tests.support.plugins"


def product(name, *links):
    return page(f"<h1>{name}</h1><ul><li>a<li>b</ul>", *links)


def test_fields_become_columns_and_a_plugin_that_misbehaves_costs_one_row(crawl, server, out):
    faults = ["/raises", "/crashes", "/hangs"]
    server.add("a.test", {path: product("Odd") for path in [*faults, "/listed"]})
    server.add("a.test", {"/": product("Tea", *faults, "/list", "/unwanted", "/puzzling")})
    server.add("a.test", {"/list": response(200, "List\n/listed", content_type="text/uri-list")})
    summary = crawl(
        server.url("a.test"),
        extract={"heading": "h1", 'it\'s "all"; --': {"selector": "li", "many": True}},
        plugins__processor=f"{PLUGINS}:measure",
        plugins__url_filter=f"{PLUGINS}:is_wanted",
        plugins__parsers={"text/uri-list": f"{PLUGINS}:parse_lines"},
        plugins__timeout=1,
    )
    assert (summary.ended, summary.pages, summary.plugin_errors) == ("finished", 6, 4)
    assert summary.skipped == {"filtered": 1, "plugin_error": 1}
    query = 'select heading, shouted, words, lines, "it\'s ""all""; --" from pages where depth = 0 or title = \'List\''
    assert rows(out, query + " order by url") == [("Tea", "TEA", 5, None, ["a", "b"]), (None, "", 1, 2, None)]
    assert rows(out, "select words from pages where url like '%/listed'") == [(7,)]
    errors = rows(out, "select plugin_error, title from pages where plugin_error is not null order by url")
    for (error, title), cause in zip(errors, ["ended its process", "plugins.timeout", "ZeroDivision"], strict=True):
        assert (cause in error, title) == (True, "T")


def test_a_bad_selector_fails_before_the_first_request(server, out):
    done = run("crawl", server.url("127.0.0.1"), "--out", out, "--set", "extract.price=div >")
    assert (done.returncode, "extract.price" in done.stderr) == (2, True)
    assert (server.connections, out.exists()) == ([], False)


@pytest.mark.cluster
def test_extracting_again_makes_no_request_and_changes_nothing_else(shared_ray, server, anywhere):
    server.add("a.test", {"/": product("Tea", "/2", "/raises"), "/raises": product("Odd")})
    server.add("a.test", {"/2": in_turn(product("Old"), product("New"))})
    job = {"seeds": server.url("a.test"), "out": anywhere, "extract": {"item": "li", "gone": "p"}}
    raycrawl.crawl(ON_LOOPBACK | NO_DELAYS | job)
    raycrawl.recrawl(anywhere)
    untouched = "select * exclude (fields, plugin_error) from fetches order by fetch_id"
    before, requests = rows(anywhere, untouched), len(server.hits)

    fields = {"heading": "h1", "item": {"selector": "li", "many": True}}
    summary = raycrawl.extract(anywhere, settings={"extract": fields, "plugins.processor": f"{PLUGINS}:measure"})
    assert (summary.pages, summary.plugin_errors, len(server.hits)) == (4, 1, requests)
    assert rows(anywhere, untouched) == before
    assert rows(anywhere, "select shouted, item from pages order by url") == [
        (name, ["a", "b"]) for name in ("TEA", "NEW", None)
    ]
    assert column(anywhere, "select heading from versions") == ["New", "Odd", "Old", "Tea"]
    assert "gone" not in raycrawl.open(anywhere).table("pages").columns


@pytest.mark.cluster
def test_the_extract_command_and_later_runs_keep_its_fields(crawl, server, out):
    server.add("a.test", {"/": product("Tea", "/2"), "/2": product("Pot")})
    crawl(server.url("a.test"), limits__max_pages=1)
    done = run("extract", out, "--set", "extract.heading=h1", "--format", "json")
    assert json.loads(done.stdout)["pages"] == 1
    assert run("crawl", "--out", out, "--set", "limits.max_pages=2").returncode == 0
    assert column(out, "select heading from pages") == ["Pot", "Tea"]


@pytest.mark.cluster
def test_there_is_nothing_to_extract_from_without_bodies(crawl, server, out):
    server.add("a.test", {"/": product("Tea")})
    crawl(server.url("a.test"), store__body=False, extract={"heading": "h1"})
    with pytest.raises(raycrawl.CrawlError, match=r"store\.body"):
        raycrawl.extract(out, settings={"extract.item": "li"})
    assert column(out, "select heading from pages") == ["Tea"]


@pytest.mark.cluster
def test_the_users_session_makes_the_requests(crawl, server):
    server.add("a.test", {"/": page()})
    seeds, logins = map(server.url, ["a.test", "b.test"]), {"b.test": {"headers": {"authorization": "Own"}}}
    assert crawl(*seeds, plugins__session=f"{PLUGINS}:session", fetch__hosts=logins).pages == 1
    sent = {
        (hit.headers["x-made-by"], hit.headers["authorization"], hit.headers["user-agent"][:8]) for hit in server.hits
    }
    assert sent == {("the user", "Basic YW5uOnB3", "raycrawl"), ("the user", "Own", "raycrawl")}


def slow_page(seconds, *links):
    return page(*links, headers={"X-Sleep": seconds})


def requests_for_pages(server):
    return Counter(hit.path for hit in server.hits if hit.path not in ("/robots.txt", "/sitemap.xml"))


@pytest.mark.cluster
def test_processors_that_hang_do_not_hold_up_the_host_or_repeat_a_request(crawl, server, out, monkeypatch):
    monkeypatch.setattr(fetch_task, "LIFETIME", 4.0)  # The task drains while its queue is full of such pages.
    paths = ["/1", "/2", "/3"]
    server.add("a.test", {"/": page(*paths)} | {path: slow_page(600) for path in paths})
    summary = crawl(server.url("a.test"), plugins__processor=f"{PLUGINS}:sleep_as_told", plugins__timeout=2)
    assert (summary.ended, summary.pages, summary.plugin_errors) == ("finished", 4, 3)
    assert requests_for_pages(server) == Counter(["/", *paths])
    times = column(out, "select epoch(fetched_at) from pages where depth = 1")
    assert max(times) - min(times) < 2


@pytest.mark.cluster
def test_a_stop_drops_unprocessed_pages_and_the_next_run_fetches_them(crawl, server, out):
    server.add("a.test", {"/": page("/slow"), "/slow": in_turn(slow_page(600), page())})
    settings = {"plugins__processor": f"{PLUGINS}:sleep_as_told", "plugins__timeout": 600}
    summary = crawl(server.url("a.test"), limits__max_time=5, **settings)
    assert (summary.ended, summary.pages) == ("max_time", 1)
    assert column(out, "select outcome from fetches where url like '%/slow'") == ["interrupted"]
    summary = crawl(server.url("a.test"), limits__max_time=None, **settings)
    assert (summary.ended, summary.pages, requests_for_pages(server)) == ("finished", 2, {"/": 1, "/slow": 2})


@pytest.mark.cluster
def test_a_slow_processor_delays_the_rebuild_of_a_shard_only_briefly(crawl, server, caplog):
    def kill_the_shard(hit, connection):
        if requests_for_pages(server)["/slow"] > 1:
            return page()
        for name in ray.util.list_named_actors():
            if name.startswith("shard-"):
                ray.kill(ray.get_actor(name))
        return slow_page(600)

    server.add("a.test", {"/": page("/slow"), "/slow": kill_the_shard})
    summary = crawl(server.url("a.test"), plugins__processor=f"{PLUGINS}:sleep_as_told", plugins__timeout=600)
    assert (summary.ended, summary.pages, requests_for_pages(server)) == ("finished", 2, {"/": 1, "/slow": 2})
    assert "shard 0 was lost" in caplog.text
    first, second = (hit.arrived for hit in server.hits if hit.path == "/slow")
    assert second - first < 30  # The driver would give up on the task only after that, and then wait for its leases.


def test_a_crawl_with_more_pages_than_the_queue_holds_requests_each_once(crawl, server, out):
    paths = [f"/{n}" for n in range(60)]
    server.add(
        "a.test", {"/": page(*paths)} | {path: page(f"<p>page {path}", headers={"X-Sleep": 0.01}) for path in paths}
    )
    assert crawl(server.url("a.test"), plugins__processor=f"{PLUGINS}:sleep_as_told").pages == 61
    assert rows(out, "select count(process) from pages") == [(61,)]
    assert requests_for_pages(server) == Counter(["/", *paths])
