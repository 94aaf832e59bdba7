import gzip

from raycrawl.records.leases import Lookup
from raycrawl.records.outcomes import Outcome
from tests.support.paper_crawl import ROOT, PaperCrawl, html
from tests.support.virtual import OK, Virtual, own_address, rules


def urlset(*urls, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{ROOT * url.startswith('/')}{url}</loc></{entry}>" for url in urls)
    return 200, {"content-type": "application/xml"}, f"<{root}>{entries}</{root}>"


def index(*urls):
    return urlset(*urls, root="sitemapindex", entry="sitemap")


def text(body):
    return 200, {"content-type": "text/plain"}, body


def crawl_of(routes, **settings):
    return PaperCrawl(lambda path: routes.get(path, html("") if "/p" in path or path == "/" else None), **settings)


def test_robots_txt_and_the_usual_place_lead_to_sitemaps():
    routes = {
        "/robots.txt": text("Sitemap: /index.xml\nUser-agent: *\nDisallow: /no\nSitemap: http://cdn.test/m"),
        "/index.xml": index("/1.xml.gz", "/moved", "/index.xml", "/no.xml", "http://other.test/m"),
        "/1.xml.gz": (200, {"content-type": "application/gzip"}, gzip.compress(urlset("/p1", "/no")[2].encode())),
        "/moved": (301, {"location": "/2.txt"}, ""),
        "/2.txt": text(f"{ROOT}/p2?utm_source=map\r\n"),
        "/sitemap.xml": urlset("/p3", "http://other.test/p"),
        "http://cdn.test/m": urlset("/p4"),
    }
    crawl = crawl_of(routes, scope__mode="any")
    assert sorted(crawl.pages) == ["/", "/p1", "/p2", "/p3", "/p4"]
    assert len(crawl.paths) == len(set(crawl.paths))
    assert crawl.paths[:2] == ["/robots.txt", "/"]
    assert "http://cdn.test/sitemap.xml" not in crawl.paths
    assert list(crawl.skipped("cross_host")) == ["http://other.test/p"]
    assert list(crawl.skipped("cross_host", "sitemap")) == ["http://other.test/m"]
    assert list(crawl.skipped("robots", "sitemap")) == ["/no.xml"]


def test_a_seed_can_be_a_sitemap_and_is_read_once():
    crawl = crawl_of({"/sitemap.xml": index("/a.xml"), "/a.xml": urlset("/p1")}, seeds=[ROOT + "/sitemap.xml"])
    assert crawl.paths == ["/robots.txt", "/sitemap.xml", "/a.xml", "/p1"]
    assert crawl.scheduler.host_table.pages == 1


def test_an_html_page_named_as_a_sitemap_is_still_a_page():
    routes = {"/robots.txt": text("Sitemap: /map.html"), "/": html("", "/map.html"), "/map.html": html("", "/p1")}
    assert crawl_of(routes).pages == ["/", "/map.html", "/p1"]


def test_none_is_looked_for_when_told_not_to_or_with_a_depth_limit():
    routes = {"/sitemap.xml": urlset("/p1")}
    assert crawl_of(routes, sitemaps=False).paths == crawl_of(routes, limits__max_depth=3).paths == ["/robots.txt", "/"]
    assert crawl_of(routes, limits__max_depth=3, sitemaps=True).pages == ["/", "/p1"]
    assert crawl_of(routes, follow=[{"selector": "a.next"}]).pages == ["/"]
    assert crawl_of(routes, follow=[{"json": "next"}]).pages == ["/", "/p1"]


def test_priorities_order_a_sitemaps_own_urls_and_outbid_no_link():
    entries = "".join(f"<url><loc>{ROOT}/p{n}</loc><priority>{n / 10}</priority></url>" for n in (1, 10, 5))
    crawl = crawl_of({"/sitemap.xml": (200, {}, f"<urlset>{entries}</urlset>"), "/": html("", "/pa", "/pb")})
    assert crawl.pages == ["/", "/pa", "/pb", "/p10", "/p5", "/p1"]


def test_endless_indexes_end():
    crawl = PaperCrawl(lambda path: index(*(f"{path}/{n}" for n in range(5))) if "sitemap" in path else "", most=200)
    assert crawl.skipped("trap", "sitemap")


def test_an_index_of_many_indexes_is_read_whole():
    routes = {"/sitemap.xml": index(*(f"/index{n}" for n in range(150)))}
    for n in range(150):
        routes |= {f"/index{n}": index(f"/leaf{n}"), f"/leaf{n}": urlset(f"/p{n}")}
    assert len(crawl_of(routes).pages) == 151


def test_the_sitemaps_of_a_site_that_has_moved():
    def site(path):
        if path.startswith("http://old.test"):
            return 301, {"location": path.replace("old", "a")}, ""
        return {"/robots.txt": text("Sitemap: /map"), "/map": urlset("/p1"), "/": html(""), "/p1": html("")}.get(path)

    crawl = PaperCrawl(site, ["http://old.test/"])
    assert (crawl.pages, crawl.paths.count("/map")) == (["/", "/p1"], 1)
    assert "http://old.test/sitemap.xml" not in crawl.paths


def test_a_sitemap_on_a_name_that_is_gone_leaves_nothing_waiting():
    robots = rules()._replace(rules=rules().rules._replace(sitemaps=("http://gone.test/map",)))
    crawl = Virtual(
        ROOT + "/",
        answer=lambda url, now: robots if url.endswith("robots.txt") else OK,
        look_up=lambda host, now: Lookup(Outcome.DNS_NOT_FOUND) if host == "gone.test" else own_address(host),
        sitemaps=True,
    ).run()
    assert crawl.decided("sitemap")["http://gone.test/map"] == "no_such_host"
    assert crawl.decided("set_aside") == {}
