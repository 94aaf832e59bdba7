"""Renders one page in a tab.

The page's clock is virtual. It stands still while a response is awaited, and otherwise jumps from timer to timer. It is
run for one period at a time, and the page has *settled* after a period in which it asked for nothing new and did
not grow.

The clock does not wait for frames, workers or databases. shims.js counts their use, and only a page that uses them is
given real time for them between the periods.
"""

import asyncio
import contextlib
from time import time
from typing import Any

from raycrawl.config.job import Job
from raycrawl.processing.browser.devtools import CommandFailed, Disconnected, Message
from raycrawl.processing.browser.launch import MAX_SCRIPT_MEMORY
from raycrawl.processing.browser.page_requests import Load, PageRequests
from raycrawl.processing.browser.reader import DomReader, PageFailed
from raycrawl.processing.browser.request_rules import restricted
from raycrawl.processing.browser.tab import Tab
from raycrawl.processing.browser.timer import PausableTimer
from raycrawl.records.rendering import Rendered, Response
from raycrawl.web.documents.shells import stayed_empty
from raycrawl.web.urls import normalise

# These are seconds on the page's clock.
PERIOD = 5.0
MIN_SETTLE = 10.0
MAX_SETTLE = 30.0
MAX_WAIT_FOR = 120.0
_STEP = 0.25

# These are real seconds.
_STALL_SECONDS = 0.25
_THREAD_SECONDS = 0.02
_MAX_TASK_SECONDS = 5.0
_CLEAR_SECONDS = 2.0

_MAX_TASKS_WITHOUT_TIME = 200  # After this many tasks the clock moves on, or endless messages would hold it still.
_IDLE_PATH = "/.raycrawl-idle"
# These counts of shims.js may explain why a page has stayed empty.
_OBSTACLES = {
    "sockets": "it opened a WebSocket or an event stream, which is blocked",
    "reloads": "it asked to be reloaded, which is blocked",
    "errors": "one of its scripts failed",
}


class TabLost(Exception):
    """The tab or the browser failed, and the page may not be the cause."""


class Page:
    """One try at rendering a page. Afterwards, `leaves_tab_clean` says whether the tab can take another."""

    def __init__(self, job: Job, tab: Tab, url: str, document: Response, load: Load) -> None:
        self.leaves_tab_clean = False
        self._job, self._tab, self._url, self._document = job, tab, url, document
        self._requests = PageRequests(job, tab, url, load, self._on_loading_change)
        self._reader = DomReader(tab)
        self._reader.may_have_closed_roots = b"shadowrootmode" in document.body.lower()
        self._time_limit = PausableTimer(job.render.timeout, self._on_timeout)
        self._outcome: asyncio.Future[Rendered] = asyncio.get_running_loop().create_future()
        self._not_loading = asyncio.Event()
        self._period_ended = asyncio.Event()
        self._clock = 0.0  # This counts the seconds that the page's own clock has run.
        self._is_stepping = False  # The clock has stalled once, and is now run by `_step_clock`.
        self._has_overrun = False  # Something that works in real time did not finish, and is no longer waited for.
        self._is_served = self._is_committed = False
        self._location: str | None = None
        self._workers: set[str] = set()
        self._started_workers = 0
        self._warnings: list[str] = []
        self._uses: dict[str, int] = {}  # These are the counts of shims.js, as they were last read.

    async def render(self) -> Rendered:
        """Raises TabLost, or what `load` raised."""
        tab = self._tab
        tab.pages += 1
        tab.listener = self._on_event
        tab.connection.closed.add_done_callback(self._on_disconnect)
        work = asyncio.create_task(self._work())
        try:
            return await self._outcome
        finally:
            work.cancel()
            self._time_limit.end()
            self._requests.close()
            tab.listener = None
            tab.connection.closed.remove_done_callback(self._on_disconnect)

    async def _work(self) -> None:
        try:
            self._on_loading_change()
            await self._navigate()
            rendered = await self._read()
            self._time_limit.end()
            self._tab.listener = None
            self._requests.close()
            await self._clear()
            self._end(rendered)
        except CommandFailed as error:
            self._end(TabLost(f"the browser could not go on with the page ({error})"))
        except Disconnected:
            self._on_disconnect(None)
        except Exception as error:
            self._end(error)

    async def _navigate(self) -> None:
        # The clock must not run until the page is there, or it would be spent on the document before.
        self._tab.send("Emulation.setVirtualTimePolicy", {"policy": "pause"})
        result = await self._tab.call("Page.navigate", {"url": self._url})
        if "errorText" in result:
            raise PageFailed(f"the browser did not open the page ({result['errorText']})")
        self._tab.send("Runtime.evaluate", {"expression": f"__raycrawl('setTime', {time() * 1000:.0f})"})

    async def _read(self) -> Rendered:
        settings = self._job.render
        await self._settle(MIN_SETTLE)
        if settings.wait_for:
            self._warn(await self._wait_for(settings.wait_for))
        address = None
        if settings.scroll and not self._location:
            address = await self._reader.run("address")
            self._warn(await self._scroll(settings.scroll))
        if self._location:
            return Rendered(location=self._location)
        # An array buffer that does not fit crashes nothing. Its script just fails, and may leave the DOM half built.
        heap = await self._tab.call("Runtime.getHeapUsage")
        if heap["usedSize"] + heap.get("backingStorageSize", 0) > MAX_SCRIPT_MEMORY:
            raise self._crash()
        limit = self._job.fetch.max_bytes
        page = await self._reader.run("read", limit)
        if page["isMalformed"]:
            return Rendered(error="the page is sent as XHTML, and is not well-formed XML")
        if page["html"] is None or len(dom := page["html"].encode()) > limit:
            return Rendered(error=f"the DOM is larger than fetch.max_bytes, {limit:,} bytes")
        if (obstacle := self._obstacle()) and stayed_empty(self._document.body, dom):
            return Rendered(error=f"the page stayed empty: {obstacle}")
        self._warn(self._requests.warning)
        warning = "; ".join(self._warnings)
        return Rendered(dom=dom, address=address or page["address"], warning=warning or None)

    def _obstacle(self) -> str | None:
        if self._requests.has_failed_load:
            return None  # The owner of `load` knows which request failed and why, which says more.
        if self._requests.has_blocked_method:
            return "it made a request other than GET or POST, which is blocked"
        return next((cause for name, cause in _OBSTACLES.items() if self._uses.get(name)), None)

    def _warn(self, warning: str | None) -> None:
        if warning and warning not in self._warnings:
            self._warnings.append(warning)

    async def _clear(self) -> None:
        """Make the tab ready for another page, if that can be done."""
        if self._uses.get("workers") or self._uses.get("databases") or self._is_stepping or self._has_overrun:
            return  # Only the end of the tab is sure to stop or remove what such a page has left.
        with contextlib.suppress(TimeoutError, PageFailed, CommandFailed):
            async with asyncio.timeout(_CLEAR_SECONDS):
                await self._reader.run("clear", _IDLE_PATH)
                await self._tab.call("Network.clearBrowserCookies")
                self.leaves_tab_clean = True

    async def _settle(self, at_least: float) -> None:
        """Run the clock for at least this many seconds, and on until a period passes in which nothing new happens."""
        began = self._clock
        while not self._location and self._clock - began < MAX_SETTLE:
            requests = self._requests.progress
            activity = self._uses.get("activity", 0)
            await self._run_period()
            is_quiet = (requests, activity) == (self._requests.progress, self._uses.get("activity", 0))
            if is_quiet and self._clock - began >= at_least:
                return
            if self._clock - began >= MAX_SETTLE and self._requests.progress > requests:
                self._warn(f"the page was still making new requests after {MAX_SETTLE:g} s on its own clock")

    async def _wait_for(self, selector: str) -> str | None:
        """Run the page until an element matches. Returns a warning if none ever does."""
        has_waited = False
        while not self._location:
            matches = await self._reader.run("matches", selector)
            if matches is None:
                raise PageFailed(f"render.wait_for is not a valid CSS selector: {selector!r}")
            if matches:
                break
            is_short_of_time = self._time_limit.seconds_left < self._job.render.timeout / 2
            if self._clock >= MAX_WAIT_FOR or is_short_of_time:
                return f"nothing matched render.wait_for, {selector!r}"
            await self._run_period()
            has_waited = True
        if has_waited:
            await self._settle(PERIOD)
        return None

    async def _scroll(self, times: int) -> str | None:
        """Scroll until nothing grows. Returns a warning if the page was still growing at the end."""
        size = await self._reader.run("size")
        for done in range(times):
            if self._time_limit.seconds_left < self._job.render.timeout / 4:
                return f"the page was still growing after {done} scrolls, when render.timeout was nearly used up"
            self._requests.forget_repeats()
            try:
                async with asyncio.timeout(self._time_limit.seconds_left / 2):
                    await self._reader.run("scroll")
            except TimeoutError:
                self._has_overrun = True
                return "the page could not be scrolled within render.timeout"
            await self._settle(PERIOD)
            before, size = size, await self._reader.run("size")
            if self._location or all(new <= old for new, old in zip(size, before, strict=True)):
                return None
        return f"the page was still growing after render.scroll, {times} scrolls"

    async def _run_period(self) -> None:
        if self._is_stepping or not await self._run_clock():
            self._is_stepping = True
            await self._step_clock()
        self._clock += PERIOD
        await self._count_uses()
        if self._location:
            return
        if not self._has_overrun and (self._uses["frames"] or self._uses["workers"] or self._uses["tasks"]):
            await self._give_real_time()
        await self._not_loading.wait()

    async def _run_clock(self) -> bool:
        """Run the clock for a period. Returns False if it stalls.

        It stalls on a request that never ends: one that is left unanswered, or whose body the page does not read.
        """
        self._grant("pauseIfNetworkFetchesPending", PERIOD)
        last_reading = None
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_STALL_SECONDS):
                    await self._period_ended.wait()
                return True
            if self._requests.is_loading:
                await self._not_loading.wait()
                last_reading = None
                continue
            # A tab that is merely busy answers late, and its clock has then moved.
            reading = await self._evaluate("new Event('').timeStamp"), self._requests.progress
            if reading == last_reading and not self._period_ended.is_set():
                return False
            last_reading = reading

    async def _step_clock(self) -> None:
        """Run the clock for a period in short steps, whatever is pending, and wait for `load` between the steps."""
        for _ in range(round(PERIOD / _STEP)):
            if self._location:
                return
            await self._step(_STEP)
            # A request is reported once its cookies have been looked up. So after this, none is still on its way.
            await self._tab.call("Network.getCookies", {"urls": []})
            if self._requests.is_loading:
                await self._not_loading.wait()
                await asyncio.sleep(_THREAD_SECONDS)

    async def _step(self, seconds: float) -> None:
        self._grant("advance", seconds)
        await self._period_ended.wait()

    def _grant(self, policy: str, seconds: float) -> None:
        self._period_ended.clear()
        grant = {"budget": seconds * 1000, "maxVirtualTimeTaskStarvationCount": _MAX_TASKS_WITHOUT_TIME}
        self._tab.send("Emulation.setVirtualTimePolicy", {"policy": policy, **grant})

    async def _give_real_time(self) -> None:
        """Wait for frames, workers and tasks, but not for long."""
        try:
            async with asyncio.timeout(min(_MAX_TASK_SECONDS, self._time_limit.seconds_left / 3)):
                if self._uses["frames"]:
                    await self._reader.run("frame")
                while (
                    self._uses["tasks"] > 0
                    or self._uses["workers"] > self._started_workers + self._uses["endedWorkers"]
                ):
                    await asyncio.sleep(_THREAD_SECONDS)
                    if self._requests.is_loading:
                        return  # The page has asked for more, so another period follows in any case.
                    await self._step(0.001)  # Some results are delivered only while the clock runs.
                    await self._count_uses()
                for worker in list(self._workers):
                    await asyncio.sleep(_THREAD_SECONDS)
                    # A worker answers when it has finished what it is doing.
                    with contextlib.suppress(CommandFailed):
                        await self._tab.connection.call("Runtime.evaluate", {"expression": "0"}, worker)
        except TimeoutError:
            self._has_overrun = True
            self._warn("the page was read before its workers, databases or drawing had finished")
        if self._workers:
            await self._step(0.001)
        await self._count_uses()

    async def _count_uses(self) -> None:
        uses = await self._evaluate("__raycrawl()")
        if not isinstance(uses, dict):
            raise PageFailed("the browser did not show the page as a document")
        self._uses = uses
        if uses["closedRoots"] or self._requests.has_declared_shadow_roots:
            self._reader.may_have_closed_roots = True

    async def _evaluate(self, expression: str) -> Any:
        reply = await self._tab.call("Runtime.evaluate", {"expression": expression, "returnByValue": True})
        return reply["result"].get("value")

    def _on_event(self, method: str, params: Message) -> None:
        if method == "Fetch.requestPaused":
            self._on_request(params)
        elif method == "Emulation.virtualTimeBudgetExpired":
            self._period_ended.set()
        elif method == "Page.frameNavigated" and params["frame"]["id"] == self._tab.main_frame:
            if self._is_committed:
                self._end(Rendered(error="the page replaced itself with a document that is no web page"))
            self._is_committed = True
        elif method == "Target.attachedToTarget" and params["targetInfo"]["type"] == "worker":
            self._workers.add(params["sessionId"])
            self._started_workers += 1
        elif method == "Target.detachedFromTarget":
            self._workers.discard(params["sessionId"])
        elif method in ("Inspector.targetCrashed", "Inspector.detached"):
            self._end(self._crash())

    def _crash(self) -> Exception:
        """In a tab that has had other pages, the memory may have gone to those."""
        cause = "the page crashed its tab, or ran out of memory"
        return TabLost(cause) if self._tab.pages > 1 else PageFailed(cause)

    def _on_request(self, paused: Message) -> None:
        request = paused["request"]
        is_main = paused["resourceType"] == "Document" and paused["frameId"] == self._tab.main_frame
        if is_main and not self._is_served:
            self._is_served = True
            self._tab.answer(paused, restricted(self._document)._replace(status=200))
        elif not self._is_served or self._location:
            self._requests.refuse(paused)
        elif is_main:
            self._requests.refuse(paused)
            url = normalise(request["url"])
            is_elsewhere = url not in (None, normalise(self._url), self._tab.origin + _IDLE_PATH)
            if is_elsewhere and request["method"] == "GET":
                self._location = request["url"] + request.get("urlFragment", "")
                self._requests.close()
        else:
            self._requests.handle(paused)

    def _on_loading_change(self) -> None:
        """Keep the time limit running only while no `load` is."""
        if self._requests.failure:
            self._end(self._requests.failure)
        if self._requests.is_loading:
            self._not_loading.clear()
            self._time_limit.pause()
        else:
            self._not_loading.set()
            self._time_limit.resume()

    def _on_timeout(self) -> None:
        cause = f"rendering took over render.timeout, {self._job.render.timeout:g} s"
        # If the page never got into the tab, it is the page before that hangs.
        self._end(TabLost(cause) if self._tab.pages > 1 and not self._is_committed else Rendered(error=cause))

    def _on_disconnect(self, _: object) -> None:
        self._end(TabLost("the browser ended while it had the page"))

    def _end(self, outcome: Rendered | BaseException) -> None:
        if self._outcome.done():
            return
        if isinstance(outcome, PageFailed):
            outcome = Rendered(error=str(outcome))
        if self._location and isinstance(outcome, Rendered | TabLost):
            # A real browser would have left the page, so nothing that the page did afterwards counts.
            self._outcome.set_result(Rendered(location=self._location))
        elif isinstance(outcome, Rendered):
            self._outcome.set_result(outcome)
        else:
            self._outcome.set_exception(outcome)
