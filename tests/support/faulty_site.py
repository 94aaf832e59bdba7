"""A site with one of each fault that the funnel tells apart."""

import html

from tests.support.server import endless, hang, page, redirect, response, robots, then_close

TITLE = "</td><script>document.title='run'</script><img src=x onerror=alert(1)> [bold]$x$ \x1b[2J\u202e"
MARKED_PATH = "/gone?q=`{{7*7}}`&lt;b&gt;&amp;[red]"

_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
_FAULTS = {
    "stall": hang,
    "endless": endless(_HEAD + b"\r\n", b"x" * 9999),
    "status": then_close(b"HTTQ/9 what\r\n\r\n"),
    "chunks": then_close(_HEAD + b"Transfer-Encoding: chunked\r\n\r\nzz\r\nabc"),
    "gzip": response(200, b"\x1f\x8b\x08 not really", {"Content-Encoding": "gzip"}),
    "headers": then_close(_HEAD + b"X: " + b"y" * 400_000 + b"\r\n\r\n"),
    "cut": then_close(_HEAD + b"Content-Length: 99\r\n\r\nab"),
    "error": response(500),
}


def plant_faults(server):
    """Add the site to the server, and return its seed.

    The seed's page has 32 references. Two are not HTTP, two are repeats, and the other 28 are distinct URLs.
    """
    url = server.url
    for name, route in _FAULTS.items():
        server.add(f"{name}.b.test", {"/": route})
    server.add("filler.b.test", {"/robots.txt": page(), "/": page(url("a.test", "/missing"))})
    server.add("busy.b.test", {"/robots.txt": response(500)})
    links = [
        *("mailto:x@a.test", "javascript:go()", "/copy#one", "/copy#two"),
        *("/", "/copy", "/original", "/moved", "/missing", html.escape(MARKED_PATH), "/notes.txt"),
        *("/private", "/excluded", '<a href="/shy" rel="nofollow">k</a>', "http://outside.example/"),
        *(url(f"{name}.b.test") for name in (*_FAULTS, "filler", "busy")),
        *("http://nowhere.test/1", "http://nowhere.test/2", "http://private.test/"),
        *("http://shut.b.test:1/", f"https://tls.b.test:{server.port}/"),
        *("http://outside.example/2", "http://other.example/"),
    ]
    anchors = "".join(link if link.startswith("<") else f'<a href="{link}">k</a>' for link in links)
    listed = f"<urlset><url><loc>{url('a.test', '/listed')}</loc></url></urlset>"
    routes = {
        "/robots.txt": robots("User-agent: *\nDisallow: /private"),
        "/sitemap.xml": response(200, listed, content_type="application/xml"),
        "/": response(200, f"<meta charset=utf-8><title>{html.escape(TITLE)}</title><a href=#top>up</a>{anchors}"),
        "/original": page("/"),
        "/copy": page("/"),
        "/moved": redirect("/landed"),
        "/landed": response(200, "<title>Landed</title><p>Somewhere new"),
        "/listed": response(200, "<title>Listed</title><p>No link leads here"),
        "/notes.txt": response(200, "plain", content_type="text/plain"),
    }
    server.add("a.test", routes)
    return url("a.test")
