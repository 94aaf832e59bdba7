"""What a page has to say, as hashes that a host's other pages can be compared with.

Dates, and words that only repeat the URL, are left out: an endless site has no end of those.
"""

import re
from collections.abc import Iterable
from urllib.parse import unquote_to_bytes

import numpy as np
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from raycrawl.records import Features, Likeness
from raycrawl.web.sketches import sketch_of

_MAX_TEXT = 48 * 1024  # of a longer page, the middle: menus are at the ends
_MAX_HTML = 2**20
_LEAST_DOCUMENT = 2048
_MAX_HASHES = 512  # of a long page, the smallest: the same sample for every page

_IS_DATE = re.compile(
    rb"\W*(?:\d\d?(?:st|nd|rd|th|am|pm)?|(?:19|20)\d\d(?:\d\d){0,2}|(?:\d{4}|\d\d?)(?:[-/:]\d\d?)++.{0,20}"
    rb"|\d\d?\.\d\d?\.\d{2,4})\W*"
).fullmatch
_MONTHS = b"january february march april may june july august september october november december".split()
_DAYS = b"monday tuesday wednesday thursday friday saturday sunday".split()
_DATE_WORDS = {name[:length] for name in _MONTHS + _DAYS for length in (3, None)}
_RUNS = re.compile(rb"[a-z0-9\x80-\xff]+").findall
_HAS_DIGIT = re.compile(rb"\d").search
_UNSPACED = re.compile(rb"([\xe0\xe1\xe3-\xed]..)")  # a character of an Indic or East Asian script
_MEDIA = re.compile(rb"""<(?:img|video|audio|source|embed)\s[^<>]{0,500}?src=["']?([^\s"'<>?;]+)""", re.IGNORECASE)
_MIXER = np.uint32(0x9E3779B1)


def features_of(url: str, text: bytes, html: bytes) -> Features:
    echoes = _DATE_WORDS.union(_RUNS(unquote_to_bytes(url).lower()))
    sample = text[max(len(text) - _MAX_TEXT, 0) // 2 :][:_MAX_TEXT]
    tokens = b" ".join(_UNSPACED.split(sample)).lower().split()
    hashes = {token: _classed_hash(token, echoes) for token in set(tokens)}
    sequence = np.fromiter(map(hashes.__getitem__, tokens), np.int64, len(tokens))
    return Features(
        shingles=_shingles(sequence[sequence > 0], 3) + _shingles(sequence[sequence < 0], 2),
        pictures=_shingles(np.fromiter(map(xxh32_intdigest, _media(html)), np.int64), 1),
        text=xxh32_intdigest(text),
    )


def likeness_of(title: str | None, text: bytes, html: bytes, links: Iterable[str]) -> Likeness:
    paths = "\n".join(link.partition("?")[0].partition(";")[0] for link in links)
    frame = b"\0".join([f"{title}".encode(), *_media(html)])
    return Likeness(xxh3_64_intdigest(frame + paths.encode() + text), xxh3_64_intdigest(frame), sketch_of(text))


def features_of_document(body: bytes | None, length: str) -> Features | None:
    """One that was not downloaded is known by its length. A small one, like a calendar's export, proves nothing."""
    size = len(body) if body is not None else int(length) if re.fullmatch(r"[0-9]{1,18}", length) else 0
    return Features(b"", b"", xxh32_intdigest(body or length.encode()), True) if size >= _LEAST_DOCUMENT else None


def _media(html: bytes) -> list[bytes]:
    return _MEDIA.findall(html, 0, _MAX_HTML)


def _classed_hash(token: bytes, echoes: set[bytes]) -> int:
    """Positive for a word, negative for a figure, and 0 for what is left out."""
    if token.isalpha():
        return 0 if token in echoes else xxh32_intdigest(token)
    if echoes.issuperset(_RUNS(token)):
        return 0
    if not _HAS_DIGIT(token):
        return xxh32_intdigest(token)
    return 0 if _IS_DATE(token) else -xxh32_intdigest(token)


def _shingles(hashes: np.ndarray, length: int) -> bytes:
    tokens = hashes.astype(np.uint32)
    shingles = tokens.copy()
    for step in range(1, length):
        shingles[step:] = shingles[step:] * _MIXER + tokens[:-step]
    shingles.sort()
    return np.concatenate([shingles[:1], shingles[1:][shingles[1:] != shingles[:-1]]])[:_MAX_HASHES].tobytes()
