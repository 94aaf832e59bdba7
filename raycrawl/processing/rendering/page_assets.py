"""The requests of one page that is being rendered: how each becomes a `Request`, and which of them failed."""

from collections.abc import Awaitable, Callable
from time import monotonic
from typing import NamedTuple

from raycrawl.records.kinds import Kind
from raycrawl.records.rendering import AssetAnswer, AssetContext, AssetRequest, Response
from raycrawl.records.requests import Request
from raycrawl.web.http.caching import AssetCache, cache_key
from raycrawl.web.http.logins import NamedHosts
from raycrawl.web.urls import domain_of, host_of

AskShard = Callable[[Request], Awaitable[AssetAnswer]]

# The crawler sets the first three itself. With the others a server would take a POST for a method that is not allowed.
_DROPPED_HEADERS = frozenset(
    "user-agent accept-encoding host x-http-method-override x-http-method x-method-override".split()
)
_LONGEST_URL_IN_A_MESSAGE = 200


class Failure(NamedTuple):
    message: str
    is_answer: bool  # The server refused it for good, as with a 404 or a 401, which many apps expect.
    may_pass: bool  # The page may lack content that a later run would get.


class PageAssets:
    """`load` is the only way out that a page's browser has. `failures` lists what went wrong, in order."""

    def __init__(
        self, page: Request, hide: Callable[[str], str], hosts: NamedHosts, cache: AssetCache, ask_shard: AskShard
    ) -> None:
        """`hide` puts placeholders in place of the secrets in a URL, since the URL will be stored."""
        self._page, self._hide, self._cache, self._ask_shard = page, hide, cache, ask_shard
        self._domain, self._has_own_login = domain_of(host_of(page.url)), hosts.has_own_login(page.url)
        self.failures: list[Failure] = []

    async def load(self, asked: AssetRequest) -> Response | None:
        is_same_site = domain_of(host_of(asked.url)) == self._domain
        # A stranger's page must not act as the user on another site. A site that the user logs in to is no stranger.
        has_credentials = is_same_site or self._has_own_login
        headers = tuple((name, value) for name, value in asked.headers if name not in _DROPPED_HEADERS)
        request = Request(
            self._hide(asked.url),
            self._page.depth + 1,
            self._hide(self._page.url),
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
        if answer.error:
            message = f"its request for {request.url[:_LONGEST_URL_IN_A_MESSAGE]} failed: {answer.error}"
            # Many pages name other sites that no longer exist, and lose nothing by it.
            may_pass = answer.may_pass and (is_same_site or answer.response is not None)
            self.failures.append(Failure(message, answer.response is not None and not answer.may_pass, may_pass))
        return answer.response
