"""The requests of pages that are being rendered, from their arrival at a shard until their answers go back.

A task sends each request to the shard that owns its host. The shard answers from its cache if it can. Otherwise the
request waits at the front of its origin's queues, and is leased to any task, under the same rules as a page. The
response comes back in the lease's report, and goes to the task that waits for it with that task's next call.

Every request gets exactly one answer, unless its task withdraws it or ends. Nothing here outlives the shard, since a
page that was not finished is fetched and rendered again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from raycrawl.records.fetches import Result
from raycrawl.records.outcomes import Outcome, Refusal, Skip
from raycrawl.records.rendering import AssetAnswer
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import Scope
from raycrawl.schedule.failures import retries
from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.leases.origin_health import OriginHealth
from raycrawl.web.http.caching import FAILURE_LIFETIME, AssetCache, cache_key, lifetime_of
from raycrawl.web.patterns import pattern_of
from raycrawl.web.urls import origin_of

_CACHE_BYTES = 256 * 2**20
_MAX_URLS_REMEMBERED = 100_000


class AssetRequests:
    """The assets of one shard. All methods but `take_answers` and `withdraw` are called while hosts may be changed."""

    def __init__(self, host_table: HostTable, scope: Scope, health: OriginHealth) -> None:
        self._host_table, self._scope, self._health = host_table, scope, health
        self._cache = AssetCache(_CACHE_BYTES)
        # Each task's requests are known by their numbers. These have no answer yet, and these have one.
        self._open: defaultdict[int, set[int]] = defaultdict(set)
        self._answers: defaultdict[int, dict[int, AssetAnswer]] = defaultdict(dict)
        self.fetched_urls: set[str] = set()  # These have lately got a lasting answer, so they need no link check.

    def offer(self, requests: Sequence[Request], now: float) -> None:
        for request, refusal in zip(requests, self._scope.refusals(requests), strict=True):
            assert request.asset is not None
            self._open[request.asset.task].add(request.asset.number)
            if cached := self._cache.get(cache_key(request), now):
                self._answer(request, cached)
            elif refusal:
                self._refuse(request, refusal, now)
            else:
                self._host_table.origin(origin_of(request.url)).push(request)

    def withdraw(self, task: int, numbers: Iterable[int]) -> None:
        """The pages that made these requests have ended, so those that have not been sent never are."""
        self._open[task].difference_update(numbers)

    def forget_task(self, task: int) -> None:
        self._open.pop(task, None)
        self._answers.pop(task, None)

    def take_answers(self, task: int) -> dict[int, AssetAnswer]:
        """Return the task's answers since the last call, by the numbers of their requests."""
        return self._answers.pop(task, {})

    def pick(self, origin: Origin, most: int, judge: Callable[[Request], Refusal | None], now: float) -> list[Request]:
        """Take requests for a lease. Of several with one key only the first goes, as its answer may serve them all."""
        picked: dict[str, Request] = {}
        waiting, origin.assets = origin.assets, []
        for request in filter(self._is_open, waiting):
            if (key := cache_key(request)) in picked or len(picked) >= most:
                origin.assets.append(request)
            elif refusal := judge(request):
                self._refuse(request, refusal, now)
            else:
                picked[key] = request
        return list(picked.values())

    def take_result(self, origin: Origin, request: Request, result: Result, now: float) -> None:
        self._health.observe(origin, result, now)
        if not retries.is_trouble(result):
            origin.strikes = 0
            origin.failing_assets.discard(pattern_of(request.url))
        elif self._take_trouble(origin, request, result, now):
            return
        may_pass = retries.is_trouble(result) or result.outcome is Outcome.WALL
        if request.method == "GET" and result.outcome in (Outcome.OK, Outcome.HTTP_ERROR) and not may_pass:
            if len(self.fetched_urls) >= _MAX_URLS_REMEMBERED:
                self.fetched_urls.clear()
            self.fetched_urls.add(request.url)
        lifetime = lifetime_of(request, result.response) if result.response and not may_pass else FAILURE_LIFETIME
        answer, key = AssetAnswer(result.response, result.error, may_pass, lifetime), cache_key(request)
        self._answer(request, answer)
        self._cache.put(key, answer, now)
        if cached := self._cache.get(key, now):
            waiting, origin.assets = origin.assets, []
            for other in waiting:
                if other.url == request.url and cache_key(other) == key:
                    self._answer(other, cached)
                else:
                    origin.assets.append(other)

    def refuse_all(self, origin: Origin, refusal: Refusal, now: float) -> None:
        """Answer all that waits on an origin which cannot be contacted."""
        waiting, origin.assets = origin.assets, []
        for request in waiting:
            self._refuse(request, refusal, now)

    def _take_trouble(self, origin: Origin, request: Request, result: Result, now: float) -> bool:
        """Return whether the request is tried again.

        One broken endpoint that every page calls must neither set a site aside nor stall it. So only a failure of the
        whole origin is a strike, and a pattern whose tries were in vain gets no more retries until it has worked.
        """
        pattern = pattern_of(request.url)
        is_retried = pattern not in origin.failing_assets and self._may_retry(request, result)
        if is_retried:
            origin.push_front(request._replace(attempt=request.attempt + 1))
        elif request.attempt:
            origin.failing_assets.add(pattern)
        if retries.was_not_sent(result) or result.status == 429:
            self._health.strike(origin, request, result, now)
        elif is_retried or result.status in (None, 503):
            self._health.back_off(origin, request, result, now)
        return is_retried

    def _may_retry(self, request: Request, result: Result) -> bool:
        """A request that timed out may be a long poll, and a POST that reached the application may have had effect."""
        assert request.asset is not None
        if request.attempt >= self._host_table.job.fetch.retries:
            return False
        if retries.was_not_sent(result) or result.status in (429, 503):
            return True
        return request.method == "GET" and not (request.asset.type == "data" and result.outcome is Outcome.TIMEOUT)

    def _refuse(self, request: Request, refusal: Refusal, now: float) -> None:
        (reason, detail), key = refusal, cache_key(request)
        answer = AssetAnswer(None, f"{reason} ({detail})", reason is Skip.HOST_UNAVAILABLE, FAILURE_LIFETIME)
        if not self._cache.get(key, now):
            self._host_table.skip(request, refusal)
            self._cache.put(key, answer, now)
        self._answer(request, answer)

    def _is_open(self, request: Request) -> bool:
        return request.asset is not None and request.asset.number in self._open.get(request.asset.task, ())

    def _answer(self, request: Request, answer: AssetAnswer) -> None:
        if request.asset and self._is_open(request):
            self._open[request.asset.task].remove(request.asset.number)
            self._answers[request.asset.task][request.asset.number] = answer
