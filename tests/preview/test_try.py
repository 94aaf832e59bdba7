import json
import os

import pytest
import yaml

from raycrawl.inputs.job_file import nested
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, dotted, run, run_process
from tests.support.server import page, redirect, response, robots

LIST = """<title>Teas \x1b[31m</title><h1>Teas</h1>
<div class=product><h2>Assam</h2><span class=price>$1,299.00</span><a href=/p/1>more</a></div>
<div class=product><h2>Oolong</h2><span class=price>Ask us</span><a href=/private/2>more</a></div>
<a href=http://other.test/>Other</a><a href=/cart>Cart</a>"""
SHOP = {
    "extract": {"heading": "h1"},
    "items": {
        "products": {
            "selector": ".product",
            "fields": {"name": "h2", "price": {"selector": ".price", "type": "number"}},
        }
    },
    "scope.exclude": ["/cart"],
}


@pytest.fixture
def job_file(tmp_path):
    def write(**settings):
        (tmp_path / "job.yaml").write_text(
            yaml.safe_dump(nested(ON_LOOPBACK | NO_DELAYS | dotted(settings)), sort_keys=False)
        )
        return tmp_path / "job.yaml"

    return write


@pytest.fixture
def shop(server):
    routes = {"/robots.txt": robots("User-agent: *\nDisallow: /private"), "/old": redirect("/list")}
    server.add("a.test", routes | {"/list": response(200, LIST), "/away": redirect("/private/2")})
    return server


def test_one_page_is_fetched_politely_and_without_ray(shop, job_file, tmp_path):
    (tmp_path / "ray.py").write_text("raise SystemExit('Ray was imported')")
    job = job_file(**SHOP, politeness__delay=0.2, out=str(tmp_path / "out"))
    done = run_process(
        "try",
        shop.url("a.test", "/old"),
        job,
        env=os.environ | {"PYTHONPATH": f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}"},
    )
    assert done.returncode == 0, done.stderr
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert {'heading "Teas"', "items.products: 2", "position name price", "1 Assam 1299.0", "2 Oolong"} <= set(lines)
    assert "values that did not convert: items.products.price 1" in lines
    assert lines[-3:-1] == ["links to follow: 1", shop.url("a.test", "/p/1")]
    assert "\x1b" not in done.stdout
    assert [hit.path for hit in shop.hits] == ["/robots.txt", "/old", "/list"]
    assert shop.least_rest() >= 0.2
    assert not (tmp_path / "out").exists()


def test_each_link_that_would_be_skipped_has_its_reason(shop, job_file):
    done = run("try", shop.url("a.test", "/list"), job_file(scope__exclude=["/cart"]), "--format", "json")
    assert json.loads(done.stdout)["skipped_links"] == {
        shop.url("a.test", "/private/2"): "robots",
        "http://other.test/": "out_of_scope",
        shop.url("a.test", "/cart"): "excluded",
    }


def test_links_are_judged_by_the_seeds_of_the_job(server, job_file):
    server.add("a.test", {"/shop/teas/assam": page("/shop/cups", "/blog")})
    job = job_file(seeds=[server.url("a.test", "/shop/")], scope__mode="prefix")
    done = run("try", server.url("a.test", "/shop/teas/assam"), job, "--format", "json")
    assert json.loads(done.stdout)["links"] == [server.url("a.test", "/shop/cups")]


@pytest.mark.parametrize(
    ("path", "cause"),
    [("/private/2", "robots"), ("/away", "robots"), ("/missing", "HTTP 404"), ("/broken", "HTTP 500")],
)
def test_a_page_that_cannot_be_had_is_explained(shop, job_file, path, cause):
    shop.add("a.test", {"/broken": response(500)})
    done = run("try", shop.url("a.test", path), job_file())
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
    assert "/private/2" not in shop.paths("a.test")


def test_the_address_guard_applies(shop, job_file):
    done = run("try", shop.url("a.test", "/list"), job_file(network__allow=[]))
    assert done.returncode == 1
    assert "network.allow" in done.stderr
    assert not shop.connections


def test_a_bad_selector_is_refused_before_any_request(shop, job_file):
    done = run("try", shop.url("a.test", "/list"), job_file(), "--set", "extract.name=h1[")
    assert done.returncode == 2
    assert "extract.name" in done.stderr
    assert not shop.connections


def test_a_seed_with_a_body_is_sent_as_the_job_gives_it(server, job_file, monkeypatch):
    monkeypatch.setenv("API_KEY", "k3y-of-the-shop")
    server.add("a.test", {"/api": response(200, '{"next": "/api/2"}', content_type="application/json")})
    job = job_file(
        seeds=[{"url": server.url("a.test", "/api"), "json": {"key": "${API_KEY}"}}], follow=[{"json": "next"}]
    )
    done = run("try", server.url("a.test", "/api"), job, "--format", "json")
    assert json.loads(done.stdout)["links"] == [server.url("a.test", "/api/2")]
    assert (server.hits[-1].method, json.loads(server.hits[-1].body)) == ("POST", {"key": "k3y-of-the-shop"})
    assert "k3y" not in done.stdout + done.stderr
