"""Turns a page's content into hashes, which a shard compares with those of the host's other pages.

A line that echoes the page's URL (see echoes.py) is hashed twice, as it stands and without its echoes. A picture's URL
is content even if it has the page's number in it.
"""

import re
from array import array
from collections.abc import Callable
from functools import cache, partial
from urllib.parse import unquote

import numpy as np
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from raycrawl.records.content import Features, PageHashes
from raycrawl.records.fetches import Result
from raycrawl.web.html.content import content_of
from raycrawl.web.html.entities import unescape
from raycrawl.web.link_limit import LinkLimit
from raycrawl.web.parameters import parameters_of
from raycrawl.web.patterns import is_token, looks_generated, pattern_of
from raycrawl.web.similarity.echoes import Echoes, plain, words_in, words_of
from raycrawl.web.urls import after_origin, host_of, site_of, without_anchor

_MAX_LINES = 2048  # A longer page keeps the lines with the smallest hashes, so that all pages are sampled alike.

_NUMBERED_CLASSES = re.compile(r"[0-9](?<=[a-z_-].)[0-9-]*+(?= |$)")  # This finds the 57 of `post-57`.
_LEADS_AWAY = re.compile(r"(?:[a-z][a-z+.-]*:|//)", re.IGNORECASE).match
_ANCHOR = re.compile(
    r"""(<[aA]\s(?:[^<>hH]++|(?!(?i:href=))[hH])*+(?i:href=)("[^"]*+"|'[^']*+'|[^\s>]++)[^<>]*+>)([^<]++)""", re.ASCII
)
_QUERY_VALUE = re.compile(r"=([^&]+)")


def features_of(url: str, html: str) -> Features:
    """The hashes by which a shard tells whether a page has new content. The noise in `html` must be masked already."""
    resolve = LinkLimit(len(html)).route_resolver(url)
    own_pattern = pattern_of(url)

    @cache  # A long page has hundreds of links to its own sections, and to those of a few other pages.
    def is_further_page(reference: str) -> bool:
        target = resolve(reference)
        return target is not None and (looks_generated(target) or pattern_of(target) == own_pattern)

    plain_anchors = partial(_without_own_target, is_further_page)
    content = content_of(_ANCHOR.sub(plain_anchors, html))
    echoes = Echoes(after_origin(url))
    own_path = unquote(after_origin(url))
    # A counting pixel or a share button has the page's own URL in its query, so such a value is dropped.
    pictures = [
        _QUERY_VALUE.sub(lambda value: "=" if unquote(value[1]).endswith(own_path) else value[0], picture)
        for picture in content.pictures
    ]
    # A real page has about 1,500 lines, so they are handled as whole lists.
    written = _hashes(pictures + content.text + content.data)
    bare_lines = echoes.removed_from_each(content.text + content.data)
    places = [place for place, bare in enumerate(bare_lines, len(pictures)) if bare is not None]
    bare = _hashes([line for line in bare_lines if line is not None][:_MAX_LINES])
    echoing = list(zip(places, written[places].tolist(), bare.tolist(), strict=False))
    lines = np.delete(written, places)
    weights = np.delete(2 * np.arange(len(written), dtype=np.uint32) + 1, places)
    arrangement = int((weights * lines).sum(dtype=np.uint64))  # This is the sum of `in_place` for each line.
    # An endless site can vary these too, so they count only towards the arrangement, which the shard trusts less.
    site = site_of(host_of(url))
    away = [link for link in content.links if _LEADS_AWAY(link) and site not in link.split("/")[:3][-1]]
    others = [*echoes.dates, _NUMBERED_CLASSES.sub("", content.layout), *(_bare(echoes, link) for link in away)]
    arrangement += _hash("\n".join(others))
    sample = array("I", np.unique(lines)[:_MAX_LINES].tobytes())
    exact = _hash("\n".join(content.text))
    return Features(sample, echoing, frozenset(echoes.years), arrangement, exact)


def _bare(echoes: Echoes, line: str) -> str:
    """The words of the line, without its echoes."""
    bare = echoes.removed_from(line)
    return " ".join(words_of(plain(line))) if bare is None else bare


def in_place(place: int, line: int) -> int:
    """What the hash of a line at this place adds to a page's `arrangement`, which is a sum of such parts."""
    return (2 * place + 1) * line % 2**32


def features_of_file(identity: bytes) -> Features:
    """The features of a file that is not text. Its body, or whatever else identifies it, counts as one line."""
    digest = xxh32_intdigest(identity)
    return Features(array("I", [digest]), [], frozenset(), digest, digest)


def hashes_of(url: str, title: str | None, html: str) -> PageHashes:
    """The hashes that show whether two URLs that differ in a parameter give the same page.

    The noise in `html` must be masked already. A page may pass its parameters on in its links, and may show a token
    from its URL. Any other echo is content here, since a page that says "128 GB" for `?size=128` is no copy of one that
    says "256 GB".
    """
    content = content_of(html)
    names = {name for name, _ in parameters_of(url)}
    in_links = re.compile(rf"[?&;](?:{'|'.join(map(re.escape, sorted(names)))})=[^&;?#\n]*")
    links = in_links.sub("", "\n".join(content.links))
    said = _without_tokens(url, "\n".join([*content.text, *content.data, content.layout, links]))
    return PageHashes(xxh3_64_intdigest(_encoded("\n".join([said, *content.pictures]))), _hash(title or ""))


def with_fields(url: str, result: Result, fields: str) -> Result:
    """The result of a page, with what was extracted from it counted as content."""
    features, hashes = result.features, result.hashes
    if features:
        bare = _bare(Echoes(after_origin(url)), fields)
        features = features._replace(arrangement=features.arrangement + _hash(bare))
    if hashes:
        hashes = hashes._replace(content=hashes.content ^ _hash(_without_tokens(url, fields)))
    return result._replace(features=features, hashes=hashes)


def with_records(result: Result, records: str, *, is_json: bool) -> Result:
    """The result of a page, with its items as content in which nothing is taken for an echo.

    Ids often repeat a cursor or a page number, and each is still a new row of the user's table. In HTML the items count
    only towards the arrangement, which a shard trusts for a limited number of pages, because a calendar has items too.
    """
    if not (features := result.features):
        return result
    if is_json:
        return result._replace(features=features._replace(lines=array("I", [*features.lines, _hash(records)])))
    return result._replace(features=features._replace(arrangement=features.arrangement + _hash(records)))


def _without_own_target(is_further_page: Callable[[str], bool], anchor: re.Match[str]) -> str:
    """The anchor without the words of its text that repeat its target, if the target looks like a further page.

    A link to the next page or to a date adds nothing by repeating its target. A link to an item does, by naming the
    item.
    """
    if anchor[3].isspace():
        return anchor[0]
    words = words_of(plain(unescape(anchor[3])))
    href = unescape(anchor[2].strip("\"'"))
    if not any(map(plain(href).__contains__, words)) or not (repeated := words_in(href).intersection(words)):
        return anchor[0]
    if not is_further_page(without_anchor(href)):
        return anchor[0]
    return f"{anchor[1]} {' '.join(word for word in words if word not in repeated)} "


def _without_tokens(url: str, text: str) -> str:
    for _, value in parameters_of(url):
        if is_token(value):
            text = text.replace(value, "").replace(unquote(value), "")
    return text


def _hashes(lines: list[str]) -> np.ndarray:
    return np.fromiter(map(xxh32_intdigest, map(str.encode, lines)), np.uint32, len(lines))


def _hash(line: str) -> int:
    return xxh32_intdigest(_encoded(line))


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
