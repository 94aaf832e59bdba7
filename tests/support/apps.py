"""Small apps that need a browser, as routes for `Server`."""

import json

import pytest

from raycrawl.processing.browser.launch import find_browser
from tests.support.jobs import job
from tests.support.paper_crawl import prose
from tests.support.server import response

needs_browser = pytest.mark.skipif(find_browser(job()) is None, reason="Chromium is not installed")

# The app shows what /api gives for its path or its route.
APP = """
const name = location.hash.replace(/^#!?/, "") || location.pathname;
fetch("/api" + name).then(response => response.json()).then(({title, html}) => {
  document.title = title;
  document.getElementById("app").innerHTML = html;
});
"""


def script(source, headers=()):
    return response(200, source, headers, "text/javascript")


def data(value, headers=()):
    return response(200, json.dumps(value), headers, "application/json")


def shell(source=None, src="/app.js", headers=()):
    """A page with nothing but a script: `source` if it is given, or else the one at `src`."""
    element = f'<script src="{src}"></script>' if source is None else f"<script>{source}</script>"
    return response(200, f'<!doctype html><title>App</title><div id="app"></div>{element}', headers)


def content(name, *links):
    anchors = "".join(f'<a href="{link}">go</a>' for link in links)
    return data({"title": f"Title {name}", "html": f"<h1>Heading {name}</h1><p>{prose(name)}</p>{anchors}"})


def app(links, src="/app.js"):
    """The routes of an app with history routes. `links` gives each path the links that its page has."""
    routes = {"/app.js": script(APP, {"Cache-Control": "no-store"})}
    for path, targets in links.items():
        routes |= {path: shell(src=src), "/api" + path: content(path, *targets)}
    return routes
