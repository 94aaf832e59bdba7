"""Which of a page's requests may be made, and how requests and responses are spelled for the browser."""

import re
from base64 import b64decode, b64encode

from raycrawl.processing.browser.devtools import Message
from raycrawl.records.rendering import AssetRequest, AssetType, Response
from raycrawl.web.documents.trackers import is_tracker
from raycrawl.web.urls import host_of, normalise, origin_of

_TYPES: dict[str, AssetType] = {
    "Script": "script",
    "Stylesheet": "stylesheet",
    "XHR": "data",
    "Fetch": "data",
    "Document": "frame",
}
_TOKEN = re.compile(r"[a-z0-9!#$%&'*+.^_`|~-]+")
_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# These describe the browser or its connection, and not the request.
_DROPPED_FROM_REQUESTS = frozenset(
    "accept-encoding connection content-length host upgrade-insecure-requests user-agent".split()
)
_DROPPED_FROM_RESPONSES = frozenset(
    # These describe the body as it was sent.
    "connection content-encoding content-length keep-alive trailer transfer-encoding "
    # These ask for downloads, prefetching, reports or a request made again.
    "accept-ch alt-svc content-disposition content-security-policy-report-only critical-ch link nel report-to "
    "reporting-endpoints speculation-rules "
    # These would cost the tab a new process, or change it for the pages that follow.
    "clear-site-data cross-origin-embedder-policy cross-origin-opener-policy document-isolation-policy "
    "origin-agent-cluster strict-transport-security "
    # These would open a dialog.
    "proxy-authenticate www-authenticate".split()
)
_FRESHNESS = ("age", "cache-control", "date", "expires", "pragma")
_NUMBER_IN_QUERY = re.compile(r"(?<=[?&=])(?:0\.\d{8,}|\d{10}|\d{13})(?=&|$)")
_DAY = 86_400


def asset_request(paused: Message, page_url: str) -> AssetRequest | None:
    """The request in a `Fetch.requestPaused` event, or None if a page may not make it."""
    request = paused["request"]
    url = normalise(request["url"])
    method = request["method"]
    headers = _request_headers(request)
    kind = _TYPES.get(paused["resourceType"])
    if paused["resourceType"] == "Other" and headers.get("accept") == "*/*":
        kind = "script"  # This is how a worker's script is asked for, and also a compression dictionary.
    if url is None or kind is None or is_tracker(host_of(url), host_of(page_url)):
        return None
    if method != "GET" and (method, kind) != ("POST", "data"):
        return None
    if kind == "frame" and origin_of(url) != origin_of(page_url):
        return None
    is_prefetch = "prefetch" in headers.get("sec-purpose", "") + headers.get("purpose", "")
    if is_prefetch or "service-worker" in headers or headers.get("accept") == "text/event-stream":
        return None
    body = None
    if method == "POST":
        parts = request.get("postDataEntries", [])
        if any("bytes" not in part for part in parts) or (request.get("hasPostData") and not parts):
            return None  # The body is a stream, which the browser does not hand over.
        body = b"".join(b64decode(part["bytes"]) for part in parts)
    kept = sorted(
        (name, value)
        for name, value in headers.items()
        if name not in _DROPPED_FROM_REQUESTS and not name.startswith(("sec-", "proxy-"))
        if _TOKEN.fullmatch(name) and value.isascii() and value.isprintable()
    )
    return AssetRequest(url, kind, method, tuple(kept), body)


def preflight_answer(paused: Message) -> Response | None:
    """The answer to a CORS preflight, or None if the request is no preflight.

    It allows everything. The request that follows is judged by itself, and its response must still pass CORS.
    """
    headers = _request_headers(paused["request"])
    if paused["request"]["method"] != "OPTIONS" or "access-control-request-method" not in headers:
        return None
    allowed = {
        "access-control-allow-origin": headers.get("origin", "*"),
        "access-control-allow-methods": headers["access-control-request-method"],
        "access-control-allow-headers": headers.get("access-control-request-headers", ""),
        "access-control-allow-credentials": "true",
    }
    return Response(204, allowed, b"")


def repeat_key(request: AssetRequest, now: float) -> int:
    """A value that is equal for repeats of a request, even if each has the time or a random fraction in its query."""

    def masked(match: re.Match[str]) -> str:
        number = match[0]
        return "" if number.startswith("0.") or abs(int(number[:10]) - now) < _DAY else number

    # A script's own headers may say what it wants, such as a range or a cursor.
    headers = tuple((name, value) for name, value in request.headers if name not in ("cookie", "referer"))
    return hash((request.method, _NUMBER_IN_QUERY.sub(masked, request.url), headers, request.body))


def kept_by_tab(response: Response) -> Response:
    """A script or a stylesheet, marked so that the tab keeps it for later pages, unless it may differ between pages.

    The tab then neither receives nor compiles it again.
    """
    headers = response.headers
    varies = set(headers.get("vary", "").lower().replace(",", " ").split()) - {"accept-encoding", "origin"}
    if response.status != 200 or varies or "set-cookie" in headers or "no-store" in headers.get("cache-control", ""):
        return response
    kept = {name: value for name, value in headers.items() if name not in _FRESHNESS and name != "vary"}
    return response._replace(headers=kept | {"cache-control": "max-age=86400"})


def restricted(document: Response) -> Response:
    """A document that may neither submit forms nor embed objects, since interception would take either for a frame."""
    policies = [document.headers.get("content-security-policy"), "form-action 'none'; object-src 'none'"]
    return document._replace(headers=document.headers | {"content-security-policy": "\n".join(filter(None, policies))})


def fulfilment(response: Response) -> Message:
    """The arguments of `Fetch.fulfillRequest` that give this response."""
    headers = [
        {"name": name, "value": _CONTROLS.sub(" ", line).encode(errors="replace").decode()}
        for name, lines in response.headers.items()
        if name not in _DROPPED_FROM_RESPONSES and _TOKEN.fullmatch(name)
        for line in lines.split("\n")
    ]
    return {
        "responseCode": response.status,
        "responsePhrase": "OK" if response.status == 200 else "Status",  # Without one, an unknown status is an error.
        "responseHeaders": headers,
        "body": b64encode(response.body).decode(),
    }


def _request_headers(request: Message) -> dict[str, str]:
    return {name.lower(): value for name, value in request["headers"].items()}
