"""Parses the plain seeds of a whole column at once, which is over ten times as fast as `parse_seed`.

A seed is *plain* if all that it may need is a scheme, a slash after its host, the loss of an anchor, and escapes for
the letters beyond ASCII in its path and query. Nearly every seed of a long list is. A test compares the two parsers.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raycrawl.web.urls import MAX_URL_LENGTH

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_HOST = rf"(?:(?:[a-z0-9_-]{{1,63}}\.)+[a-z][a-z0-9-]{{1,62}}|{_OCTET}(?:\.{_OCTET}){{3}}|localhost)"
_PORT = r"(?::(?:[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d))?"
# The ranges beyond ASCII leave out spaces, quotation marks and the character that stands for an undecoded byte.
_ANYWHERE = r"\w!$%&()*+,./:;=@~\[\]\x{c0}-\x{167f}\x{1681}-\x{1fff}\x{3001}-\x{d7ff}\x{10000}-\x{10ffff}-"
_REST = rf"(?:/['{_ANYWHERE}]*(?:\?[?|{_ANYWHERE}]*)?(?:#[\w-][\w.=-]*)?)?"
_MAY_BE_PLAIN = rf"^(?:https?://{_HOST}{_PORT}|{_HOST}){_REST}$"
# These are Punycode, which has to be checked, a default port, a dot segment, and punctuation at the end.
_IS_NOT_PLAIN = r"xn--|:(?:80|443)(?:/|$)|/(?:\.|%2[eE]){1,2}(?:[/?#]|$)|[,;']$"
_ESCAPES = np.array([list(b"%%%02X" % byte) for byte in range(256)], np.uint8)


def plain_seeds(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The `url` and `bare` that `parse_seed` would give for each plain seed. The URL is null for every other cell."""
    is_plain = pc.and_not(
        pc.match_substring_regex(cells, _MAY_BE_PLAIN), pc.match_substring_regex(cells, _IS_NOT_PLAIN)
    )
    is_plain = pc.and_(is_plain, pc.less(pc.binary_length(cells), MAX_URL_LENGTH)).fill_null(False)
    urls = cells.filter(is_plain)
    bare = pc.invert(pc.or_(pc.starts_with(urls, "https://"), pc.starts_with(urls, "http://")))
    if pc.any(bare).as_py():
        urls = pc.binary_join_element_wise(pc.if_else(bare, "https://", ""), urls, "")
    if may_hold(urls, "#"):
        urls = pc.list_element(pc.split_pattern(urls, "#", max_splits=1), 0)
    if not pc.all(has_path := pc.match_substring_regex(urls, "^[^/]*//[^/]*/"), min_count=0).as_py():
        urls = pc.binary_join_element_wise(urls, pc.if_else(has_path, "", "/"), "")
    if not pc.all(pc.string_is_ascii(urls), min_count=0).as_py():
        urls = _escaped(urls)
    places = pc.if_else(is_plain, pc.subtract(pc.cumulative_sum(is_plain.cast(pa.int32())), 1), None)
    return urls.take(places), bare.take(places).fill_null(False)


def may_hold(texts: pa.Array, part: str) -> bool:
    """A quick test, on the bytes of all the texts together. It may also find a part that spans two of them."""
    *_, data = texts.buffers()
    return data is not None and part.encode() in data.to_pybytes()


def _escaped(urls: pa.Array) -> pa.Array:
    """Write each byte beyond ASCII as `%XX`. The array must be a new one, and no slice of another."""
    _, offsets_buffer, data_buffer = urls.buffers()
    offsets = np.frombuffer(offsets_buffer, np.int32, len(urls) + 1)
    data = np.frombuffer(data_buffer, np.uint8, offsets[-1])
    places = np.flatnonzero(data > 127)
    escapes = _ESCAPES[data[places]]
    escaped = np.insert(data, np.repeat(places, 2), escapes[:, :2].ravel())
    escaped[places + 2 * np.arange(1, len(places) + 1)] = escapes[:, 2]
    new_offsets = (offsets + 2 * np.searchsorted(places, offsets)).astype(np.int32)
    return pa.StringArray.from_buffers(len(urls), pa.py_buffer(new_offsets), pa.py_buffer(escaped))
