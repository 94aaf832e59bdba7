"""Crawl folders that are written row by row with the real writers, and no crawl."""

from itertools import count

from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.links import Links
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.partition import PARTITIONS
from raycrawl.store.checkpoints.manifest import Sources
from raycrawl.store.checkpoints.steps import Step
from raycrawl.store.resume.reader import ResumeReader
from raycrawl.store.tables.schema import FETCHES, fetch_row
from raycrawl.store.tables.writer import DecisionWriter, Writer

_numbers = count()


def answer(url, status=200, *, links=(), assets=None, at=1.0, **request):
    """A response to a request. A redirect has its Location as its one link."""
    if status >= 400:
        result = Result(Outcome.HTTP_ERROR, status, error=f"HTTP {status}")
    else:
        result = Result(Outcome.REDIRECT if status >= 300 else Outcome.OK, status)
    found = Links(dict.fromkeys(links, "text"), assets=assets or {})
    return Fetch(Request(url, **{"depth": 1} | request), result, at, links=found)


SHELL = b"<title>App</title><p>Loading<script src=/app.js></script>"


def shell(url, cause="render.mode is never", **request):
    """A page of an app that was not rendered."""
    page = answer(url, **request)._replace(body=SHELL, title="App", text=b"Loading", content_type="text/html")
    return page._replace(headers={"content-type": "text/html"}, needs_rendering=True, render_error=cause)


def rendered(url, text, **request):
    """A page of the same app, whose scripts have written `text`."""
    dom = f"<title>App</title><p>{text}</p>".encode()
    return shell(url, None, **request)._replace(dom=dom, text=text.encode(), needs_rendering=False)


def write(folder, fetches=(), decisions=(), *, run=1, final=True, round=0, keep_body=True):
    writer = Writer(folder, f"fetches/test{next(_numbers)}", FETCHES)
    for fetch in fetches:
        writer.add(fetch_row(fetch, f"id{next(_numbers)}", run, final=final, keep_body=keep_body, round=round))
    writer.flush()
    writer = DecisionWriter(folder, run, f"test{next(_numbers)}")
    writer.record(decisions)
    writer.flush()


def journal_files(folder):
    return folder.files("fetches") | folder.files("decisions")


def resume_reader(folder):
    """What one shard would be loaded from, with no checkpoint."""
    reader = ResumeReader(folder, Sources([], journal_files(folder)))
    reader.select(Step(range(PARTITIONS)))
    return reader
