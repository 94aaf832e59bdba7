"""Measuring in a page's content what a request's `Inspection` asks for. The `Result` carries the answers back."""

import zlib
from collections.abc import Mapping

from xxhash import xxh3_64_intdigest

from raycrawl.records.content import PageHashes
from raycrawl.records.fetches import Result
from raycrawl.records.requests import Request
from raycrawl.web.similarity.features import features_of, features_of_file, hashes_of
from raycrawl.web.similarity.noise import masked, measure

_MAX_SOURCE = 2**20  # A page with more characters is not measured, so its noise counts as content.
_LONGEST_TEXT_FILE = 2048  # A file with more bytes is too costly to read as text, and too long for a calendar's export.


def inspected_page(request: Request, result: Result, title: str | None, html: bytes) -> Result:
    """The result with the answers for an HTML page. `html` is in UTF-8."""
    url, inspection = request.url, request.inspection
    if inspection is None:
        return result
    wants_features = inspection.features_up_to > len(html)
    if not (wants_features or inspection.wants_hashes or inspection.wants_source):
        return result
    source = html.decode(errors="replace")
    if inspection.wants_source and len(source) <= _MAX_SOURCE:
        result = result._replace(source=zlib.compress(source.encode(), 1))
        if inspection.earlier_source:
            earlier = zlib.decompress(inspection.earlier_source).decode()
            result = result._replace(measurement=measure(earlier, source, inspection.noise))
    if inspection.wants_hashes or wants_features:
        source = masked(source, inspection.noise.rules)
    return result._replace(
        features=features_of(url, source) if wants_features else None,
        hashes=hashes_of(url, title, source) if inspection.wants_hashes else None,
    )


def inspected_file(request: Request, result: Result, headers: Mapping[str, str], body: bytes | None) -> Result:
    """The result with the answers for a file that is not HTML. `body` is None if it was not downloaded.

    Such a file is known by its headers, and without a length it is taken to be new.
    """
    if request.inspection is None:
        return result
    if body is not None and len(body) <= _LONGEST_TEXT_FILE and b"\0" not in body:
        return inspected_page(request, result, None, body.replace(b"\n", b"<br>"))
    described = [headers.get("content-length", request.url), headers.get("etag", ""), headers.get("last-modified", "")]
    features = features_of_file(body or repr(described).encode())
    # Two files can have one length, so only their bodies can show that they are the same.
    hashes = PageHashes(xxh3_64_intdigest(body or request.url.encode()), features.exact)
    return result._replace(
        features=features if request.inspection.features_up_to else None,
        hashes=hashes if request.inspection.wants_hashes else None,
    )


def inspected_certificate(result: Result, body: bytes) -> Result:
    """The result with the body's certificates. Authorities label them in many ways, so the label is not looked at."""
    from raycrawl.web.http.certificates import certificates_in  # It is slow to import, and few crawls need it.

    return result._replace(certificates=certificates_in(body))
