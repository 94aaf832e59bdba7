"""The browser of one fetch task: its process, its tabs, and what happens when either fails."""

import asyncio

from raycrawl.config.job import Job
from raycrawl.processing.browser.devtools import CommandFailed, Connection, Disconnected
from raycrawl.processing.browser.launch import BrowserProcess, BrowserUnavailable
from raycrawl.processing.browser.page import Page, TabLost
from raycrawl.processing.browser.page_requests import Load
from raycrawl.processing.browser.tab import Tab
from raycrawl.records.rendering import Rendered, Response
from raycrawl.web.urls import origin_of

__all__ = ["TABS", "Browser", "BrowserUnavailable"]

# A page takes the same CPU time with 1 to 8 tabs. More tabs can wait for more hosts at once, but each takes memory,
# and they share one CPU while `render.timeout` runs for all of them.
TABS = 4
PAGES_PER_TAB = 200  # A tab is then replaced, which frees its memory and sets its clock right again.
_TRIES = 3
_OPEN_SECONDS = 60.0


class Browser:
    """Renders pages, at most TABS at a time. The process is started when it is first needed, and again if it ends."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._process: BrowserProcess | None = None
        self._starting: asyncio.Task[Connection] | None = None
        self._idle_tabs: list[Tab] = []  # The one that was used last is at the end.
        self._busy_tabs = 0
        self._retrying = asyncio.Lock()

    async def render(self, url: str, document: Response, load: Load) -> Rendered:
        """Run the page whose response is `document`, and get all that it asks for from `load`.

        A bad page gives a result with an `error`. BrowserUnavailable is raised if no browser can be started.
        """
        try:
            return await self._try(url, document, load, may_reuse_tab=True)
        except TabLost as error:
            cause = str(error)
        # Pages are tried again one at a time, so that one which ends the browser does not take the same others with it.
        async with self._retrying:
            for _ in range(_TRIES - 1):
                if self._starting is None:
                    break  # The browser was closed.
                try:
                    return await self._try(url, document, load, may_reuse_tab=False)
                except TabLost as error:
                    cause = str(error)
        return Rendered(error=cause)

    async def close(self) -> None:
        starting, self._starting = self._starting, None
        process, self._process = self._process, None
        self._idle_tabs.clear()
        if starting:
            starting.cancel()
        if process:
            await process.stop()

    async def _try(self, url: str, document: Response, load: Load, *, may_reuse_tab: bool) -> Rendered:
        connection = await self._connection()
        origin = origin_of(url)
        tab = (self._take_idle_tab(origin) if may_reuse_tab else None) or Tab(connection, origin)
        page = Page(self._job, tab, url, document, load)
        self._busy_tabs += 1
        try:
            while self._idle_tabs and self._busy_tabs + len(self._idle_tabs) > TABS:
                self._idle_tabs.pop(0).close()
            if tab.pages == 0:
                await self._open(tab)
            return await page.render()
        finally:
            self._busy_tabs -= 1
            if page.leaves_tab_clean and tab.pages < PAGES_PER_TAB:
                self._idle_tabs.append(tab)
            else:
                tab.close()

    def _take_idle_tab(self, origin: str) -> Tab | None:
        for tab in reversed(self._idle_tabs):
            if tab.origin == origin and not tab.has_crashed and not tab.connection.closed.done():
                self._idle_tabs.remove(tab)
                return tab
        return None

    async def _open(self, tab: Tab) -> None:
        try:
            async with asyncio.timeout(_OPEN_SECONDS):
                await tab.open()
        except (TimeoutError, CommandFailed, Disconnected) as error:
            tab.connection.close()  # A browser that cannot open a tab is of no use, so the next try starts another.
            raise TabLost(f"the browser could not open a tab ({str(error) or type(error).__name__})") from None

    async def _connection(self) -> Connection:
        """The connection to a running browser. A start that failed is remembered, and its exception is raised again."""
        starting = self._starting
        if starting is None or (starting.done() and not starting.exception() and starting.result().closed.done()):
            starting = self._starting = asyncio.create_task(self._start())
        await asyncio.wait([starting])
        if starting.cancelled():
            raise TabLost("the browser was closed")
        if isinstance(error := starting.exception(), BrowserUnavailable):
            raise BrowserUnavailable(str(error))  # The same exception would gather a traceback for every page.
        return starting.result()

    async def _start(self) -> Connection:
        tries_left = 1
        if self._process:
            tries_left = _TRIES  # It has run before, so a failure to start may pass.
            await self._process.stop()
        while True:
            tries_left -= 1
            process = self._process = BrowserProcess(self._job)
            try:
                await process.start()
                return process.connection
            except BrowserUnavailable:
                await process.stop()
                if not tries_left:
                    raise
