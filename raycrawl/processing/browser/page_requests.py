"""Answers the requests of one page, within its budget."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from raycrawl.config.job import Job
from raycrawl.processing.browser import request_rules
from raycrawl.processing.browser.devtools import Message
from raycrawl.processing.browser.tab import Tab
from raycrawl.records.rendering import AssetRequest, Response

Load = Callable[[AssetRequest], Awaitable[Response | None]]

MAX_CODE_REQUESTS = 1000  # These are scripts and stylesheets. An app that is not bundled has hundreds of modules.
MAX_DATA_REQUESTS = 300  # These are data and frames.
DATA_REQUESTS_PER_SCROLL = 20
MAX_SAME_REQUESTS = 3
_MAX_REPLAYS = 200
_MAX_REFUSALS = 1000


class PageRequests:
    """Gives each allowed request to `load`, and refuses the others.

    A request is loaded at most MAX_SAME_REQUESTS times between two scrolls. Later repeats get the last answer again,
    because a page that polls may replace its content with an error message if they fail. A page that still goes on
    asking gets no answer at all, since any answer would only make it ask again.
    """

    def __init__(self, job: Job, tab: Tab, page_url: str, load: Load, on_change: Callable[[], None]) -> None:
        self.progress = 0  # This counts the requests that were loaded and were no repeats.
        self.warning: str | None = None
        self.has_declared_shadow_roots = False
        self.has_blocked_method = False
        self.has_failed_load = False  # `load` gave no response, or one with a status of 400 or more.
        self.failure: BaseException | None = None  # This is an exception that `load` raised.
        self._tab, self._page_url, self._load, self._on_change = tab, page_url, load, on_change
        self._max_body = job.fetch.max_bytes
        self._limits = {
            "scripts and stylesheets": MAX_CODE_REQUESTS,
            "data and frames": MAX_DATA_REQUESTS + DATA_REQUESTS_PER_SCROLL * job.render.scroll,
        }
        self._spent: Counter[str] = Counter()
        self._repeats: Counter[int] = Counter()
        self._last_answers: dict[int, asyncio.Future[Response | None]] = {}
        self._loading: set[asyncio.Future[Response | None]] = set()
        self._unanswered: dict[str, Message] = {}
        self._refusals = 0

    @property
    def is_loading(self) -> bool:
        return bool(self._loading)

    def handle(self, paused: Message) -> None:
        """Answer a `Fetch.requestPaused` event, now or when its response has come."""
        self._unanswered[paused["requestId"]] = paused
        request = request_rules.asset_request(paused, self._page_url)
        if request is None or len(request.body or b"") > self._max_body:
            if preflight := request_rules.preflight_answer(paused):
                self._answer(paused, preflight)
            else:
                self.has_blocked_method |= paused["request"]["method"] not in ("GET", "POST")
                self.refuse(paused)
            return
        key = request_rules.repeat_key(request, time.time())
        self._repeats[key] += 1
        if self._repeats[key] > _MAX_REPLAYS:
            return
        answer = self._last_answers.get(key) or self._start_loading(request, key)
        if answer is None:
            self.refuse(paused)
        else:
            answer.add_done_callback(lambda done: self._deliver(paused, request, done))

    def refuse(self, paused: Message) -> None:
        self._unanswered[paused["requestId"]] = paused
        self._refusals += 1
        if self._refusals <= _MAX_REFUSALS:
            self._answer(paused, None)

    def forget_repeats(self) -> None:
        """Let each request be loaded again. A list may ask for its next items with the same request each time."""
        self._repeats.clear()
        self._last_answers.clear()

    def close(self) -> None:
        for answer in self._loading:
            answer.cancel()
        for paused in list(self._unanswered.values()):
            self._answer(paused, None)

    def _start_loading(self, request: AssetRequest, key: int) -> asyncio.Future[Response | None] | None:
        budget = "scripts and stylesheets" if request.type in ("script", "stylesheet") else "data and frames"
        if self._spent[budget] >= self._limits[budget]:
            self.warning = f"the page reached its limit of {self._limits[budget]} requests for {budget}"
            return None
        self._spent[budget] += 1
        if self._repeats[key] == 1:
            self.progress += 1
        answer = asyncio.ensure_future(self._load(request))
        if self._repeats[key] >= MAX_SAME_REQUESTS:
            self._last_answers[key] = answer
        self._loading.add(answer)
        answer.add_done_callback(self._end_loading)
        self._on_change()
        return answer

    def _end_loading(self, answer: asyncio.Future[Response | None]) -> None:
        self._loading.discard(answer)
        if not answer.cancelled() and answer.exception():
            self.failure = answer.exception()
        self._on_change()

    def _deliver(self, paused: Message, request: AssetRequest, answer: asyncio.Future[Response | None]) -> None:
        response = None if answer.cancelled() or answer.exception() else answer.result()
        if response is None or response.status >= 400:
            self.has_failed_load = True
        if response and request.type in ("script", "stylesheet"):
            response = request_rules.kept_by_tab(response)
        elif response and request.type == "frame":
            response = request_rules.restricted(response)
        if response and b"shadowrootmode" in response.body.lower() and request.type != "script":
            self.has_declared_shadow_roots = True
        self._answer(paused, response)

    def _answer(self, paused: Message, response: Response | None) -> None:
        if self._unanswered.pop(paused["requestId"], None):
            self._tab.answer(paused, response)
