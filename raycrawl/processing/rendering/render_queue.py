"""The pages of a fetch task that are waiting for the browser, or are in it.

A page comes here after its host has been released, because it needs that host again for its assets. It leaves as the
fetch that is to be stored: read from its DOM, turned into a redirect, or plain as it came. Pages leave in any order.
"""

import asyncio
from collections.abc import Callable
from functools import partial

from raycrawl.config.job import Job
from raycrawl.processing.browser.browser import TABS, Browser, BrowserUnavailable
from raycrawl.processing.rendering.page_assets import AskShard, PageAssets, PageToRender
from raycrawl.processing.rendering.trials import RunningTrial
from raycrawl.processing.rendering.verdicts import judged
from raycrawl.processing.responses import ResponseReader
from raycrawl.processing.unrendered import left_plain
from raycrawl.records.fetches import Fetch
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import Need, TrialResult
from raycrawl.web.documents.shells import adds_content
from raycrawl.web.http.caching import AssetCache
from raycrawl.web.http.logins import NamedHosts
from raycrawl.web.http.validators import as_unchanged
from raycrawl.web.urls import host_of

MAX_PAGES = 32  # A task requests no further page while it has this many. A stop throws them away.
_CACHE_BYTES = 64 * 2**20  # This cache only spares calls to the shards, which have the one that all tasks share.


class RenderQueue:
    """Renders the pages that are added to it, a few at a time. The browser is started when the first page needs it.

    With `hands_back`, this node has no browser and another has. Each page is then dropped, and its shard gives the
    host only to tasks that can render.
    """

    def __init__(self, job: Job, reader: ResponseReader, ask_shard: AskShard, *, hands_back: bool = False) -> None:
        self._reader, self._ask_shard, self._drops_pages = reader, ask_shard, hands_back
        self._renders_all = job.render_mode == "always"
        self._hosts = NamedHosts(job)
        self._browser = Browser(job)
        self._tabs = asyncio.Semaphore(TABS)
        self._cache = AssetCache(_CACHE_BYTES)
        self._pages: set[asyncio.Task[Fetch]] = set()
        self._trials: dict[tuple[str, str], RunningTrial] = {}  # The key is the host and the pattern.
        self._has_no_browser = False

    def __len__(self) -> int:
        return len(self._pages)

    @property
    def has_room(self) -> bool:
        """Whether a page may be requested. Those that are already on their way can still come in when it is full."""
        return len(self._pages) < MAX_PAGES

    def add(self, page: PageToRender, on_done: Callable[[Fetch | None], None]) -> None:
        """`on_done` is called once: with the fetch to store, or with None if the page is dropped."""
        if self._drops_pages:
            on_done(None)
            return
        task = asyncio.create_task(self._process(page))
        self._pages.add(task)
        task.add_done_callback(partial(self._finish, on_done))

    def abandon(self) -> None:
        """Drop every page that is not yet done, and every page that is added from now on."""
        self._drops_pages = True
        for task in self._pages:
            task.cancel()

    async def close(self) -> None:
        self.abandon()
        if self._pages:
            await asyncio.wait(self._pages)
        await self._browser.close()

    def _finish(self, on_done: Callable[[Fetch | None], None], task: asyncio.Task[Fetch]) -> None:
        self._pages.remove(task)
        on_done(None if task.cancelled() else task.result())

    async def _process(self, page: PageToRender) -> Fetch:
        plain, stored = page.fetch, page.fetch.request.stored_version
        assert plain.unrendered is not None
        is_unclear = plain.unrendered.need is Need.UNCLEAR and not self._renders_all
        was_rendered_or_missed = stored is not None and stored.needs_browser
        if not plain.request.rules.is_page:
            fetch = plain if is_unclear and not page.trial.has_helped else await self._render_probe(page)
        elif is_unclear and not was_rendered_or_missed:
            fetch = await self._try(page)
        else:
            fetch = await self._render(page, is_needed=plain.unrendered.need is not Need.NONE)
        fetch = fetch._replace(unrendered=None)
        if fetch.result.outcome is Outcome.OK and was_rendered_or_missed:
            return as_unchanged(fetch, fetch.content) or fetch
        return fetch

    async def _try(self, page: PageToRender) -> Fetch:
        """Render an unclear page if the trial of its pattern calls for that (see trials.py).

        A page that gains nothing is stored plain like the rest of its pattern, so that no recrawl renders it.
        """
        plain = page.fetch
        trial = self._trials.setdefault((host_of(plain.request.url), page.trial.pattern), RunningTrial(page.trial))
        trial.hear(page.trial)
        if not await trial.admit():
            return _with_trial(plain, TrialResult.NOT_TRIED)
        fetch = await self._render(page, is_needed=trial.known.has_helped)
        if fetch.needs_rendering or self._has_no_browser:
            trial.finish(None)
            return fetch
        has_gained = fetch.result.location is not None or (fetch.dom is not None and adds_content(plain, fetch))
        result = TrialResult.HELPED if has_gained else TrialResult.DID_NOT_HELP
        trial.finish(result)
        if fetch.dom is not None and not trial.known.has_helped:
            fetch = plain._replace(render_error=fetch.render_error)
        return _with_trial(fetch, result)

    async def _render_probe(self, page: PageToRender) -> Fetch:
        """Measure noise in the DOM. A probe that cannot be rendered measures nothing, as its shell would mislead."""
        probe = page.fetch
        fetch = await self._render(page, is_needed=True)
        if fetch.dom is None or fetch.needs_rendering:
            return probe._replace(result=probe.result._replace(source=None, measurement=None))
        return probe._replace(result=fetch.result)

    async def _render(self, page: PageToRender, *, is_needed: bool) -> Fetch:
        """`is_needed` says that the page is known to lack its content until it has been rendered."""
        plain = page.fetch
        assets = PageAssets(page, self._hosts, self._cache, self._ask_shard)
        try:
            async with self._tabs:
                rendered = await self._browser.render(plain.request.url, assets.document(), assets.load)
            if rendered.error:
                return left_plain(plain, rendered.error, is_needed=is_needed)
            if await assets.is_dead_end(rendered.address):
                rendered = rendered._replace(address=None)
            return judged(plain, self._reader.read_rendered(plain, rendered), assets.failures, is_needed=is_needed)
        except BrowserUnavailable as error:
            self._has_no_browser = True
            return left_plain(plain, str(error), is_needed=is_needed)
        except Exception as error:  # One page must cost one row, and not the task.
            return left_plain(plain, repr(error), is_needed=is_needed)


def _with_trial(fetch: Fetch, result: TrialResult) -> Fetch:
    return fetch._replace(result=fetch.result._replace(trial=result))
