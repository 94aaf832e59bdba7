"""The shop that jobs/shop.yaml scrapes. To follow docs/scraping.md, serve it with `python -m tests.support.shop`.

All of it is closed to anonymous visitors, and a session lasts for only a few requests. It has paged lists, a cursor
API, a page that scripts build, an archive behind a GET form, stock levels behind a POST form, and a newsletter form.
"""

import json
import secrets
import threading
from datetime import date, timedelta
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl, urlsplit

from tests.support.server import Server, redirect, response, robots

USER, PASSWORD = "ada.buyer", "pu-erh & c0ffee"
TEAS = "Assam Ceylon Darjeeling Gunpowder Keemun Lapsang Matcha Oolong Sencha".split()
GRADES = "broken classic first-flush golden reserve".split()
PAGE_SIZE = 10

# Each row is a name, a price, whether it has the badge "New", the day on which it was added, and a path.
PRODUCTS = [
    (
        f"{tea} {grade}",
        None if n == 3 else 1299.0 if n < 2 else 4.5 + n,
        n % 3 == 0,
        date(2026, 1, 5) + timedelta(n),
        f"/tea/{n}",
    )
    for n, (grade, tea) in enumerate((grade, tea) for grade in GRADES for tea in TEAS)
]
OFFERS = [(100 + n, 9.25 + n, n % 2 == 0) for n in range(35)]
DEALS = [("Teapot", 24.0), ("Strainer", 3.5), ("Caddy", 12.75)]
ARCHIVE = {str(year): [f"{tea} of {year}" for tea in TEAS[year % 4 :][:4]] for year in (2022, 2023, 2024)}
STOCK = {town: [(tea, 7 * n + len(town)) for n, tea in enumerate(TEAS[:3])] for town in ("Bath", "Leeds", "Reading")}

_DEALS_PAGE = """<title>Deals</title><div id="root"></div><script>
fetch("/api/deals").then(answer => answer.json()).then(deals => {
  document.getElementById("root").innerHTML = "<h1>Deals of the week</h1>" + deals.map(
    ([name, price]) => `<div class="deal"><h2>${name}</h2><span class="price">$${price}</span></div>`).join("");
});</script>"""


class Shop:
    """A route for `Server.fallback`. A session ends after `session_requests` GET requests."""

    def __init__(self, session_requests=25):
        self.logins, self.refusals = 0, 0
        self._session_requests = session_requests
        self._tokens, self._requests_left = {}, {}

    def __call__(self, hit, connection):
        url = urlsplit(hit.path)
        cookie = SimpleCookie(hit.headers.get("cookie", "")).get("session")
        session, values = cookie and cookie.value, dict(parse_qsl(hit.body.decode() or url.query))
        if url.path == "/robots.txt":
            return robots("User-agent: *\nDisallow: /cart")
        if url.path == "/login":
            return self._log_in(session, values) if hit.method == "POST" else self._login_page()
        if hit.method == "GET" and session in self._requests_left:
            self._requests_left[session] -= 1
        if self._requests_left.get(session, -1) < 0:
            return _json({"error": "log in"}, 401) if url.path.startswith("/api/") else redirect("/login", 302)
        if url.path == "/logout":
            del self._requests_left[session]
            return redirect("/login", 302)
        return _members_page(hit.method, url.path, values)

    def _login_page(self, message=""):
        session = secrets.token_hex(12)
        token = self._tokens[session] = secrets.token_hex(12)
        form = f"""<title>Log in</title><p>{message}</p><form method="post" action="/login">
            <input type="hidden" name="csrf" value="{token}"><input name="user"><input type="password" name="password">
            <button>Log in</button></form>"""
        return response(200, form, {"Set-Cookie": f"session={session}; Path=/; HttpOnly"})

    def _log_in(self, session, values):
        if values != {"csrf": self._tokens.pop(session, "none"), "user": USER, "password": PASSWORD}:
            self.refusals += 1
            return self._login_page("Wrong name or password.")
        self.logins += 1
        self._requests_left[session := secrets.token_hex(12)] = self._session_requests
        return redirect("/", 303, {"Set-Cookie": f"session={session}; Path=/; HttpOnly"})


def _members_page(method, path, values):
    match method, path.strip("/").split("/"):
        case "GET", [""]:
            return _page(
                "The tea shop",
                _menu_form("get", "/archive", "year", ARCHIVE) + _menu_form("post", "/stock", "town", STOCK),
            )
        case "GET", ["teas"]:
            return _product_list(int(values.get("page", 1)))
        case "GET", ["tea", number]:
            return _page(name := PRODUCTS[int(number)][0], f"<p>{name} is packed in tins of {50 + int(number)} g.</p>")
        case "GET", ["account"]:
            return _page("Your account", "<p>You have no open orders.</p>")
        case "GET", ["deals"]:
            return response(200, _DEALS_PAGE)
        case "GET", ["api", "deals"]:
            return _json(DEALS)
        case "GET", ["api", "offers"]:
            return _offers(int(values.get("after", "c0")[1:]))
        case "GET", ["archive"]:
            return _page(
                "Archive", "".join(f'<p class="old">{name}</p>' for name in ARCHIVE.get(values.get("year"), ()))
            )
        case "POST", ["stock"]:
            rows = (
                f"<tr><td>{values['town']}<td>{tea}<td>{tins} tins" for tea, tins in STOCK.get(values.get("town"), ())
            )
            return _page("Stock", f'<table id="stock">{"".join(rows)}</table>')
    return response(404)


def _product_list(number):
    cards = []
    for n, (name, price, is_new, added, path) in enumerate(PRODUCTS[(number - 1) * PAGE_SIZE :][:PAGE_SIZE]):
        dollars = f"{price or 0:,.2f}"
        shown = dollars.translate(str.maketrans(",.", ".,")) + " €" if n % 2 else f"${dollars}"
        badge = '<span class="badge">New</span>' if is_new else ""
        cards.append(f"""<div class="product"><a href="{path}"><h2>{name}</h2></a>{badge}
            <span class="price">{shown if price else "Ask us"}</span><time>{added.day} {added:%B %Y}</time></div>""")
    pager = f'<a class="next" href="/teas?page={number + 1}">Next</a>' if number * PAGE_SIZE < len(PRODUCTS) else ""
    return _page(f"Teas, page {number}", "".join(cards) + pager)


def _offers(start):
    offers = OFFERS[start:][:PAGE_SIZE]
    results = [{"id": id_, "price": {"amount": f"{price:.2f}"}, "in_stock": stocked} for id_, price, stocked in offers]
    return _json({"results": results, "cursor": f"c{start + PAGE_SIZE}" if start + PAGE_SIZE < len(OFFERS) else None})


def _menu_form(method, action, name, options):
    menu = "".join(f"<option>{option}</option>" for option in options)
    return (
        f'<form method="{method}" action="{action}"><select name="{name}">{menu}</select><button>Show</button></form>'
    )


def _page(title, content):
    html = f"""<title>{title}</title><nav><a href="/teas">Teas</a> <a href="/deals">Deals</a> <a href="/cart">Cart</a>
        <a class="account" href="/account">Account</a> <a href="/logout">Log out</a></nav><h1>{title}</h1>{content}
        <form method="post" action="/newsletter"><input type="email" name="email"><button>Subscribe</button></form>"""
    return response(200, html, content_type="text/html; charset=utf-8")


def _json(value, status=200):
    return response(status, json.dumps(value), content_type="application/json")


if __name__ == "__main__":
    with Server(port=8000) as server:
        server.fallback = Shop()
        print(f"The shop is at http://localhost:8000/. Log in as {USER}, with the password {PASSWORD!r}.", flush=True)
        threading.Event().wait()
