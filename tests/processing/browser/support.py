"""Renders pages whose sites are dictionaries, in a real browser."""

import asyncio
import inspect
import shutil
from contextlib import suppress

import psutil
import pytest
import uvloop
from selectolax.lexbor import LexborHTMLParser

from raycrawl.processing.browser.browser import Browser
from raycrawl.records.rendering import Response
from tests.support.jobs import job
from tests.support.processes import family

ORIGIN = "https://a.test"
slow = pytest.mark.cluster
_TYPES = {"js": "text/javascript", "css": "text/css", "html": "text/html; charset=utf-8"}
# A page calls `show` to put a word into its body.
_SHOW = "<script>show = (text) => document.documentElement.lastChild.append(` ${text} `)</script>"


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def cases(table, quick):
    """Return the names in `table` as parameters. All but the `quick` ones are left to the slow tests."""
    assert set(quick) <= set(table)
    return [name if name in quick else pytest.param(name, marks=slow) for name in table]


def document(markup, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(200, {"content-type": _TYPES["html"], **headers}, markup.encode())


def page(script="", body="", **headers):
    return document(f"<!doctype html>{_SHOW}<body>{body}<script>{script}</script>", **headers)


def tree(rendered):
    assert rendered.dom is not None, rendered
    return LexborHTMLParser(rendered.dom.decode())


def text(rendered):
    parsed = tree(rendered)
    parsed.strip_tags(["script", "style"])
    return " ".join(parsed.body.text(separator=" ").split())


class Site:
    """A `load` that notes its requests. A path maps to a body, a Response, None, or a function that gives one."""

    def __init__(self, files=None):
        self.files, self.requests = files or {}, []

    @property
    def paths(self):
        return [request.url.removeprefix(ORIGIN) for request in self.requests]

    async def __call__(self, request):
        self.requests.append(request)
        path = request.url.removeprefix(ORIGIN).partition("?")[0]
        found = self.files.get(path, "")
        found = found(request) if callable(found) else found
        found = await found if inspect.isawaitable(found) else found
        if not isinstance(found, str):
            return found
        headers = {"content-type": _TYPES.get(path.rpartition(".")[2], "text/plain"), "cache-control": "no-store"}
        return Response(200, headers, found.encode())


class Renderer:
    """One browser on one event loop, for many tests."""

    def __init__(self, **settings):
        self._settings = settings
        self._runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
        self.run = self._runner.run
        self.browser = Browser(job(**settings))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.run(self.browser.close())
        self._runner.close()

    def configure(self, **settings):
        """Change the job, so that a test of another setting does not have to start another browser."""
        self.browser._job = job(**self._settings | settings)

    def __call__(self, response, site=None, url=f"{ORIGIN}/page", **settings):
        self.configure(**settings)
        return self.run(self.browser.render(url, response, site or Site()))


def processes(render):
    """Return the processes of a renderer's browser, the first one first."""
    return family(psutil.Process(render.browser._process._process.pid))


def renderers(render):
    """Return the processes in which pages run."""
    found = []
    for process in processes(render):
        with suppress(psutil.Error):
            if "--type=renderer" in " ".join(process.cmdline()):
                found.append(process)
    return found
