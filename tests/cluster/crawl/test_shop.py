"""jobs/shop.yaml against the shop that it was written for."""

import os
import threading
from collections import Counter
from urllib.parse import quote_plus

import pytest

import raycrawl
from tests.support import shop as goods
from tests.support.browser import needs_browser
from tests.support.jobs import ROOT, rows
from tests.support.processes import Crawl, family, send
from tests.support.shop import PASSWORD, USER, Shop

pytestmark = [pytest.mark.cluster, needs_browser]

SECRETS = {"SHOP_USER": USER, "SHOP_PASSWORD": PASSWORD}
FAST = "politeness: {delay: 0.01, latency_factor: 0, address_delay: 0}\nstore: {flush_interval: 0.2}\n"


@pytest.fixture
def job_file(server, tmp_path, out):
    """The job as it is shipped, but for its port, its folder and its delays."""
    text = (ROOT / "jobs/shop.yaml").read_text().replace(":8000", f":{server.port}").replace("out/shop", str(out))
    (tmp_path / "shop.yaml").write_text(text + FAST)
    return tmp_path / "shop.yaml"


def assert_exact_tables(out, server):
    def table(name, columns="* exclude (url, position)"):
        return Counter(rows(out, f"select {columns} from items.{name}"))

    def url(path):
        return server.url("localhost", path)

    products = [
        (
            url(f"/teas?page={n // 10 + 1}" if n >= 10 else "/teas"),
            n % 10 + 1,
            name,
            price,
            "New" if is_new else None,
            added,
            url(path),
        )
        for n, (name, price, is_new, added, path) in enumerate(goods.PRODUCTS)
    ]
    assert table("products", "*") == Counter(products)
    assert table("offers") == Counter(goods.OFFERS)
    assert table("deals") == Counter(goods.DEALS)
    assert table("archive") == Counter(
        (name.split()[0], int(year)) for year, names in goods.ARCHIVE.items() for name in names
    )
    assert table("stock") == Counter((town, *row) for town, stock in goods.STOCK.items() for row in stock)


def posts_but_the_login(server):
    return sorted((hit.path, hit.body.decode()) for hit in server.hits if hit.method == "POST" and hit.path != "/login")


def test_the_job_gives_the_exact_typed_tables(shared_ray, server, job_file, out, monkeypatch):
    shop = server.fallback = Shop()
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)
    summary = raycrawl.crawl(job_file)
    assert (summary.ended, summary.failed, summary.left_out) == ("finished", {}, [])
    assert_exact_tables(out, server)
    types = {name: [row[1] for row in rows(out, f"describe items.{name}")][2:] for name in ("products", "offers")}
    assert types == {
        "products": ["VARCHAR", "DOUBLE", "VARCHAR", "DATE", "VARCHAR"],
        "offers": ["BIGINT", "DOUBLE", "BOOLEAN"],
    }
    assert (shop.logins, shop.refusals) == (3, 0), "the shop takes three sessions to crawl"
    assert posts_but_the_login(server) == [("/stock", f"town={town}") for town in goods.STOCK]
    assert rows(out, "select split_part(action, '/', 4), used, reason, requests from forms order by action") == [
        ("archive", True, "no_yield", 3),
        ("login", True, "login", 3),
        ("newsletter", False, "post", 0),
        ("stock", True, "no_yield", 3),
    ]
    assert not {"/logout", "/cart"} & set(server.paths("localhost"))
    assert server.least_rest() >= 0.01
    stored = (
        str(rows(out, "from fetches") + rows(out, f"from '{out}/decisions/*.parquet'"))
        + (out / "crawl.json").read_text()
    )
    sessions = {hit.headers["cookie"].removeprefix("session=") for hit in server.hits if "cookie" in hit.headers}
    assert not [secret for secret in (PASSWORD, quote_plus(PASSWORD), *sessions) if secret in stored]


def test_a_kill_loses_no_item_and_doubles_none(shared_ray, server, job_file, out, tmp_path, monkeypatch):
    """The kill comes while a request is open, soon after the first POST and before the whole API has been read."""
    shop, is_time, is_killed = Shop(), threading.Event(), threading.Event()

    def hold_a_later_page(hit, connection):
        if hit.path.startswith("/tea/") and posts_but_the_login(server) and not is_killed.is_set():
            is_time.set()
            is_killed.wait(90)
        return shop

    server.fallback = hold_a_later_page
    job_file.write_text(job_file.read_text().replace("fetch:\n", "fetch:\n  timeout: 3\n"))
    with Crawl(tmp_path / "log", job_file, env=os.environ | SECRETS) as crawl:
        crawl.until(is_time.is_set)
        send(family(crawl.process))
    is_killed.set()
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)
    summary = raycrawl.crawl(job_file)
    assert summary.ended == "finished"
    assert summary.new_pages > 0
    assert_exact_tables(out, server)
    assert posts_but_the_login(server) == [("/stock", f"town={town}") for town in goods.STOCK]
    assert shop.refusals == 0
