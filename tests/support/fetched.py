"""A response as a fetch task reads it, with no server."""

from raycrawl.processing.extraction.extractor import Extractor
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from tests.support.jobs import job


def fetched(body, content_type="text/html", path="/", terms=None, **headers):
    headers["content-type"] = content_type
    fetch = Fetch(Request(f"http://a.test{path}", 1), Result(Outcome.OK, 200), 0, headers=headers)
    reader = ResponseReader(terms or job(fetch__content_types=["*"]))
    return reader.read(fetch, body.encode() if isinstance(body, str) else body)


def extracted(body, path="/", content_type="text/html", **settings):
    terms = job(**settings)
    return Extractor(terms).extract(fetched(body, content_type, path, terms))
