"""What one page is given while it is rendered: its own response, and the answers to its requests."""

from collections.abc import Awaitable, Callable
from http.cookiejar import Cookie
from time import monotonic, time
from typing import NamedTuple

from raycrawl.records.fetches import Fetch
from raycrawl.records.kinds import Kind
from raycrawl.records.rendering import AssetAnswer, AssetContext, AssetRequest, Response, Trial
from raycrawl.records.requests import Request
from raycrawl.web.http import cookies
from raycrawl.web.http.caching import AssetCache, cache_key
from raycrawl.web.http.logins import NamedHosts
from raycrawl.web.http.validators import GONE
from raycrawl.web.media_types import HTML_TYPES
from raycrawl.web.patterns import pattern_of
from raycrawl.web.urls import domain_of, host_of, normalise, origin_of, path_of

AskShard = Callable[[Request], Awaitable[AssetAnswer]]

# With one of these headers, a server would take a POST for a method that is not allowed.
_METHOD_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")
_LONGEST_URL_IN_A_MESSAGE = 200


class PageToRender(NamedTuple):
    """A page in the render queue, with all that its requests need."""

    fetch: Fetch  # It has `unrendered`, and is not masked.
    trial: Trial  # This is what the shard knew of the page's pattern when it gave the lease.
    cookies: list[Cookie]  # The page is masked by these, so the cookies that its assets set are added to them.
    hide: Callable[[str], str]  # This puts placeholders in place of the secrets in a URL, which will be stored.


class Failure(NamedTuple):
    """One request of a page that has failed. verdicts.py decides whether the page can do without it."""

    message: str
    may_hold_content: bool  # The response could have been a part of the page's content.
    may_pass: bool  # It may hold content, and a later run may get it.


class PageAssets:
    """Gets the responses for one page's requests, from the task's cache or else from the shards.

    `load` is the only way out that the page has. `failures` lists what went wrong, in order.
    """

    def __init__(self, page: PageToRender, hosts: NamedHosts, cache: AssetCache, ask_shard: AskShard) -> None:
        self._page, self._cache, self._ask_shard = page, cache, ask_shard
        self._url = url = page.fetch.request.url
        self._has_own_login = hosts.has_own_login(url)
        # Many apps ask who is logged in, and expect a 401.
        self._harmless_statuses = GONE if hosts.has_login(url) else (401, *GONE)
        self.failures: list[Failure] = []

    def document(self) -> Response:
        """The page's response, with the type and encoding that the crawler found, and its site's earlier cookies."""
        fetch, unrendered = self._page.fetch, self._page.fetch.unrendered
        assert unrendered is not None and fetch.result.status is not None
        content_type = fetch.content_type if fetch.content_type in HTML_TYPES else "text/html"
        headers = (fetch.headers or {}) | {"content-type": f"{content_type}; charset={unrendered.encoding}"}
        # A later line replaces an earlier one, and the newest cookies come first in the page's list.
        earlier = (cookie for cookie in reversed(self._page.cookies) if not cookie.is_expired(int(fetch.started)))
        if lines := [_set_cookie_line(cookie) for cookie in earlier if cookies.is_for_host(cookie, host_of(self._url))]:
            headers["set-cookie"] = "\n".join(filter(None, [*lines, headers.get("set-cookie")]))
        return Response(fetch.result.status, headers, unrendered.body)

    async def load(self, asked: AssetRequest) -> Response | None:
        answer = await self._answer_to(asked)
        if answer.error:
            self._note_failure(asked, answer)
        return answer.response

    async def is_dead_end(self, address: str | None) -> bool:
        """Whether the page is a seed, and its router has gone to a path that cannot be fetched.

        A server that has only files knows no such path. To take that move for a redirect would lose the whole site.
        """
        url = address and normalise(address)
        if self._page.fetch.request.depth > 0 or not url or path_of(url) == path_of(self._url):
            return False
        return (await self._answer_to(AssetRequest(url, "frame"))).error is not None

    async def _answer_to(self, asked: AssetRequest) -> AssetAnswer:
        page = self._page
        # A stranger's page must not act as the user on another site. A site that the user logs in to is no stranger.
        has_credentials = self._is_same_site(asked.url) or self._has_own_login
        headers = tuple((name, value) for name, value in asked.headers if name not in _METHOD_OVERRIDES)
        request = Request(
            page.hide(asked.url),
            page.fetch.request.depth + 1,
            page.hide(self._url),
            cash=0.0,
            kind=Kind.ASSET,
            method=asked.method,
            body=asked.body,
            asset=AssetContext(asked.type, headers, has_credentials),
        )
        key = cache_key(request)
        if (answer := self._cache.get(key, monotonic())) is None:
            answer = await self._ask_shard(request)
            self._cache.put(key, answer, monotonic())
        if has_credentials and answer.response and (lines := answer.response.headers.get("set-cookie")):
            page.cookies.extend(cookies.updated((), asked.url, lines, time()))
        return answer

    def _is_same_site(self, url: str) -> bool:
        return domain_of(host_of(url)) == domain_of(host_of(self._url))

    def _note_failure(self, asked: AssetRequest, answer: AssetAnswer) -> None:
        """Data is named by its pattern, so that a summary can count the pages that have the same cause."""
        url = self._page.hide(asked.url)
        if asked.type in ("script", "stylesheet"):
            # Many pages name scripts on other sites that no longer exist, and lose nothing by it.
            name = url
            may_hold_content = asked.type == "script" and self._is_same_site(url)
        else:
            name = origin_of(url) + pattern_of(url)
            may_hold_content = answer.response is None or answer.response.status not in self._harmless_statuses
        message = f"its request for {name[:_LONGEST_URL_IN_A_MESSAGE]} failed: {answer.error}"
        self.failures.append(Failure(message, may_hold_content, may_hold_content and answer.may_pass))


def _set_cookie_line(cookie: Cookie) -> str:
    domain = f"; Domain={cookie.domain}" if cookie.domain_specified else ""
    flags = ("; Secure" if cookie.secure else "") + ("; HttpOnly" if cookie.has_nonstandard_attr("HttpOnly") else "")
    return f"{cookie.name}={cookie.value}; Path={cookie.path}{domain}{flags}"
