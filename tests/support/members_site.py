"""A site with a login form, and a crawl of it in virtual time."""

from collections import Counter
from itertools import count
from urllib.parse import parse_qsl, urlsplit

from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.sim.virtual_driver import Response, TaskModel, VirtualDriver
from raycrawl.web.http.logins import Logins
from tests.support.jobs import NO_DELAYS, dotted, job
from tests.support.paper_crawl import ROOT, PaperCrawl, html, prose
from tests.support.virtual import own_address

USER, PASSWORD = "reader", "s3cret & long"
FORM = {"url": "/login", "fields": {"user": USER, "password": "${PASSWORD}"}, "success": "a.account"}
ACCOUNT = '<a class="account" href="/">Account</a>'
HTML = {"content-type": "text/html"}


def redirect(location, status=302, **headers):
    return status, {"location": location} | {name.replace("_", "-"): value for name, value in headers.items()}, ""


class MembersSite:
    """It has `/` and the pages `/item/N`. A session ends after `lifetime` requests, and `turn_away` answers then.

    `routes` overrides paths, or whole URLs of other origins. A route is a reply, or a function of the request and of
    whether its sender is a member. `links` are added to the front page.
    """

    def __init__(self, pages=30, lifetime=10**6, turn_away="redirect", routes=(), links=(), form="method=post"):
        self.paths, self.routes, self.links = [f"/item/{n}" for n in range(pages)], dict(routes), links
        self.lifetime, self.turn_away, self.form_attributes = lifetime, turn_away, form
        self.posts, self.requests, self.shows_members_the_form = [], [], True
        self._left, self._tokens, self._numbers = Counter(), {}, count(10**15)

    def __call__(self, request, cookie):
        self.requests.append(request)
        url, session = urlsplit(request.url), (cookie or "").partition("=")[2]
        if url.path in ("/robots.txt", "/sitemap.xml") and url.path not in self.routes:
            return 404, {}, ""
        is_member = self._left[session] > 0
        self._left[session] -= 1
        values = dict(parse_qsl((request.body or b"").decode() or url.query))
        if "password" in values:
            self.posts.append(values)
        route = self.routes.get(request.url) or self.routes.get(url.path)
        if (reply := route(request, is_member) if callable(route) else route) is not None:
            return reply
        if "password" in values:
            return self._log_in(session, values)
        if url.path == "/login":
            return redirect("/") if is_member and not self.shows_members_the_form else self.login_page()
        if not is_member:
            return self._turned_away(url.path)
        if url.path != "/" and url.path not in self.paths:
            return 404, {}, ""
        links = [*self.paths, *self.links] if url.path == "/" else []
        return 200, HTML, html(f"For members: {prose(url.path)}", ACCOUNT, *links, title=url.path)

    def login_page(self, status=200):
        session, token = f"a{next(self._numbers)}", f"t{next(self._numbers)}"
        self._tokens[session] = token
        forms = f"""<form action=/search><input name=q></form>
            <form method=post action=/join><input name=user><input type=password name=password><input name=town></form>
            <form {self.form_attributes} action=/login><input type=hidden name=csrf value={token}><input name=user>
            <input type=password name=password><button name=go value=1>Go</button></form>"""
        return (
            status,
            HTML | {"set-cookie": f"session={session}; Path=/; Domain=a.test"},
            f"<title>Hello</title>{forms}",
        )

    def _log_in(self, session, values):
        if values != {"csrf": self._tokens.pop(session, None), "user": USER, "password": PASSWORD, "go": "1"}:
            return self.login_page()
        self._left[session := f"m{next(self._numbers)}"] = self.lifetime
        return redirect("/", 303, set_cookie=f"session={session}; Path=/; Domain=a.test")

    def _turned_away(self, path):
        if self.turn_away == "silent":
            return 200, HTML, html(f"For anyone: {prose(path)}", *(self.paths if path == "/" else ()), title=path)
        if self.turn_away == "two redirects" and path != "/gate":
            return redirect("/gate")
        if "redirect" in self.turn_away:
            return redirect(f"/login?next={path}")
        kind, status = self.turn_away.split()
        return self.login_page(int(status)) if kind == "form" else (int(status), {}, "{}")


class LoginCrawl(PaperCrawl):
    """A `PaperCrawl` of a site that is given each whole request. With `runs` false, the test runs `driver` itself."""

    def __init__(self, site, seeds=(ROOT + "/",), hosts=("a.test",), form=(), password=PASSWORD, runs=True, **settings):
        entry = {"form": FORM | dict(form), "own": settings.pop("own", False)}
        self.job = job(**NO_DELAYS | dotted(settings) | {"fetch.hosts": dict.fromkeys(hosts, entry)})
        self.fetches, self.decisions, self._most, self.times = [], [], 3000, []
        self._site, self._reader = site, ResponseReader(self.job)
        logins, model = Logins(self.job.fetch.hosts, {"PASSWORD": password}), TaskModel(call_seconds=0.01, poll_gap=0.2)
        self.driver = VirtualDriver(self.job, self, self, model, self.job.shards or 1, logins)
        self.scheduler = self.driver.shards[0].scheduler
        self.driver.offer(map(Request, seeds))
        if runs:
            assert self.driver.run(until=1e5, max_events=200_000)

    @property
    def kept(self):
        """The rows of pages that the views would show, by path."""
        taken_back = {(each.url, each.seconds) for each in self.decisions if each.kind == "wall"}
        rows = [each for each in self.fetches if each.request.kind == "page" and each.result.outcome != "wall"]
        rows = [each for each in rows if (each.request.url, each.started) not in taken_back]
        kept = {each.request.url.removeprefix(ROOT): each for each in rows}
        assert len(kept) == len(rows), "a URL has two rows"
        return kept

    def look_up(self, host, visit, now):
        return own_address(host)

    def send(self, request, visit, now):
        self.times.append(now)
        reply = self._site(request, visit.cookie_header(request.url, now))
        if isinstance(reply, Result):
            return Response.already_read(Fetch(request, reply, now))
        status, headers, body = reply
        fetch = Fetch(request, Result(Outcome.OK, status), now, headers=headers)
        return Response(fetch, lambda received: self._reader.read(received, body.encode()), 0.001)

    def result_of(self, request):
        """For a test that plays the task itself. The request is sent with no cookies."""
        status, headers, body = self._site(request, None)
        return self._reader.read(Fetch(request, Result(Outcome.OK, status), 0.0, headers=headers), body.encode()).result
