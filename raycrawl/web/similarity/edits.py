"""Compares stored pages by their content: two versions of one URL, or two URLs that may be duplicates.

Noise is left out first. That is the noise that was measured on the page's host (noise.py), and the stamps that need no
measuring (stamps.py).
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple
from urllib.parse import unquote

from xxhash import xxh3_128_hexdigest

from raycrawl.records.content import NoiseRule
from raycrawl.web.html.content import Content, content_of
from raycrawl.web.html.xhtml import html_of
from raycrawl.web.media_types import DOCUMENT_TYPES, HTML_TYPES, PDF, true_type
from raycrawl.web.parameters import without
from raycrawl.web.similarity.noise import masked
from raycrawl.web.similarity.stamps import differ_in_stamps, without_stamps, without_the_time, without_tokens
from raycrawl.web.urls import after_origin, origin_of

Size = Literal["none", "minor", "major"]

_MAJOR_SHARE, _FEWEST_MAJOR_WORDS, _ALWAYS_MAJOR_WORDS = 0.2, 6, 200
_MAJOR_GROWTH = 0.1  # For a file without text, a change of size by more than this share is major.
_WORDS = re.compile(r"[\u0e00-\u0eff\u2e80-\u9fff]|[^\s\u0e00-\u0eff\u2e80-\u9fff]+").findall
_IS_SESSION_ID = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9]{16,}").fullmatch
# This finds the data of each picture, which a PDF never packs into another stream. A match cannot fail once it has
# begun, so the time is linear.
_PICTURES_IN_PDF = re.compile(rb"/Subtype\s*+/Image.*?(?:stream|\Z)(.*?)(?:endstream|\Z)", re.DOTALL).findall
_BUSTS_CACHES = re.compile(r"_|t|ts|time(?:stamp)?|cb|rand(?:om)?|nocache|cache(?:bust(?:er)?)?", re.I).fullmatch


class Version(NamedTuple):
    """One stored version of a page. What the crawl did not store is None."""

    at: float  # It was fetched at this Unix time.
    digest: str | None
    size: int  # This is the size of the body in bytes.
    title: str | None
    text: str | None
    targets: Sequence[str] | None
    url: str = "http://host/"
    body: bytes | None = None
    content_type: str | None = None  # This is the whole header, with its charset.
    canonical: str | None = None


def size_of_edit(old: Version, new: Version, noise: Sequence[NoiseRule] = ()) -> Size:
    """How much a page has changed between two versions, apart from its noise.

    An edit is major if it changes a large part of the text. Any other change of text, data, pictures or links is minor.
    """
    if old.digest is not None and old.digest == new.digest:
        return "none"
    if old.digest is None and new.digest is not None and old.size in (0, new.size):
        return "none"  # The body is stored for the first time, and nothing shows that it has changed.
    if old.text is None or new.text is None:
        return "major" if abs(new.size - old.size) > _MAJOR_GROWTH * old.size else "minor"
    one, other = _content(old, noise), _content(new, noise)
    if one is None or other is None:
        one, other = (Content([v.title or "", v.text or ""], [], [], list(v.targets or ()), "") for v in (old, new))
    before, after = " ".join(one.text), " ".join(other.text)
    if before != after and not differ_in_stamps(before, after, old.at, new.at):
        return _size_by_words(before, after)
    has_same_data = len(one.data) == len(other.data) and all(
        differ_in_stamps(without_tokens(before), without_tokens(after), old.at, new.at)
        for before, after in zip(one.data, other.data, strict=True)
        if before != after
    )
    is_same = has_same_data and one.pictures == other.pictures and _targets(one) == _targets(other)
    return "none" if is_same else "minor"


def content_key(page: Version, noise: Sequence[NoiseRule] = ()) -> str | None:
    """A hash that two pages share if they differ only in noise, or in naming their own URLs.

    It is None if the body was not stored, since the text alone cannot show that the pictures and the data are the same.
    """
    if (content := _content(page, noise)) is None:
        return None
    path = after_origin(page.url)
    own_path = re.compile(rf"(?<![\w/])(?:{re.escape(path)}|{re.escape(unquote(path))})(?![\w/?&-])")

    def without_own_url(lines: Sequence[str]) -> str:
        text = "\n".join(lines).replace(origin_of(page.url), "")
        return text if path == "/" else own_path.sub("", text)

    parts = [
        without_stamps(without_own_url(content.text), page.at),
        without_the_time(without_tokens(without_own_url(content.data)), page.at),
        "\n".join(content.pictures).replace(origin_of(page.url), ""),
        # Pages that name one canonical URL say that their links make no difference.
        page.canonical.removeprefix(origin_of(page.url)) if page.canonical else without_own_url(content.links),
        content.layout,
    ]
    return xxh3_128_hexdigest("\0".join(parts).encode(errors="replace"))


def _content(page: Version, noise: Sequence[NoiseRule]) -> Content | None:
    label = page.content_type or ""
    if page.body is None:
        return None
    content_type = true_type(label.partition(";")[0].strip().lower() or None, page.body, page.url)
    if content_type in DOCUMENT_TYPES:
        pictures = list(map(xxh3_128_hexdigest, _PICTURES_IN_PDF(page.body))) if content_type == PDF else []
        links = [target.removeprefix(origin_of(page.url)) for target in page.targets or ()]
        return Content([page.title or "", page.text or ""], [], pictures, links, "")
    if content_type not in HTML_TYPES:
        return None
    return content_of(masked(html_of(page.body, label, page.url).utf8.decode(errors="replace"), noise))


def _size_by_words(before: str, after: str) -> Size:
    old, new = (Counter(pairwise(_WORDS(text))) for text in (before, after))
    changed = max((old - new).total(), (new - old).total())
    whole = max(old.total(), new.total())
    return "major" if changed >= min(max(_MAJOR_SHARE * whole, _FEWEST_MAJOR_WORDS), _ALWAYS_MAJOR_WORDS) else "minor"


def _targets(content: Content) -> set[str]:
    """Where the links lead, without the parameters that only carry a session or defeat a cache."""
    return {without(f"http://host/{link}", _is_volatile) for link in content.links}


def _is_volatile(name: str, value: str) -> bool:
    return bool(_BUSTS_CACHES(name)) or bool(_IS_SESSION_ID(value))
