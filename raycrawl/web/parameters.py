"""Reads the parameters of a URL, and takes unwanted ones out of it.

A parameter is a `name=value` in the query, or after a semicolon in the path. A route can have both too.
"""

import re
from collections.abc import Callable, Container
from fnmatch import translate
from functools import lru_cache

from raycrawl.config.job import Parameters
from raycrawl.records.anchors import END, Anchors
from raycrawl.records.links import Links
from raycrawl.web.http.payloads import has_payload
from raycrawl.web.urls import normalise_route, origin_of, route_as_path, route_of

# These parameters never change a page's content. A name that some sites use for content, such as `sid`, does not
# belong here: the crawl has to learn for each host whether it matters.
_KNOWN = (
    "utm_* gclid gclsrc gbraid wbraid gad_source dclid srsltid _ga _gl fbclid igshid msclkid yclid twclid ttclid "
    "li_fat_id mc_cid mc_eid _hsenc _hsmi __hstc __hssc __hsfp hsctatracking mkt_tok pk_campaign pk_kwd mtm_campaign "
    "mtm_kwd mtm_source mtm_medium oly_anon_id oly_enc_id vero_id _openstat phpsessid jsessionid aspsessionid* "
    "oscsid zenid cftoken"
).split()
_IN_PATH = re.compile(r";([^;/=]+)=([^;/]*)")
_NAMES_IN_QUERY = re.compile(r"([^&=]*+)[^&]*+&?").findall
_EQUALS, _BRACKET = b"=("  # Searching bytes for a number is several times as fast as for a bytes object.
_ASP_NET_SESSION = re.compile(r"(?<!/)/\((?:[ASF]\([\w-]{20,}\))+\)(?=/)")


def parameters_of(url: str) -> list[tuple[str, str]]:
    """The name and the value of each parameter, as they are written."""
    path, _, query = route_as_path(url).partition("?")
    return _IN_PATH.findall(path, len(origin_of(url))) + [part.partition("=")[::2] for part in query.split("&") if part]


def without(url: str, is_unwanted: Callable[[str, str], bool]) -> str:
    """The URL without the parameters whose name and value `is_unwanted` accepts. The rest stays byte for byte."""
    origin = origin_of(url)
    target, mark, route = url[len(origin) :].partition("#")
    document = origin + _without(target, is_unwanted)
    if has_payload(url):
        return document + mark + route
    return document + route_of(_without(mark + route, is_unwanted)) if mark else document


def _without(target: str, is_unwanted: Callable[[str, str], bool]) -> str:
    path, mark, query = target.partition("?")
    path = _IN_PATH.sub(lambda match: "" if is_unwanted(match[1], match[2]) else match[0], path)
    kept = [part for part in query.split("&") if not (part and is_unwanted(*part.partition("=")[::2]))]
    return path + mark + "&".join(kept) if kept else path


def without_names(url: str, names: Container[str]) -> str:
    return without(url, lambda name, _: name in names)


def name_test(patterns: list[str]) -> Callable[[str], object]:
    """A test of whether a name matches one of the shell-style patterns, in any case."""
    return re.compile("|".join(map(translate, patterns)) or "(?!)", re.IGNORECASE).match


class LinkCleaner:
    """Takes session ids and tracking parameters out of URLs, where their names are known.

    The job key `parameters.drop` adds to the built-in names, and `parameters.keep` overrides both.
    """

    def __init__(self, settings: Parameters) -> None:
        self._is_known = name_test(_KNOWN + settings.drop)
        self._is_kept = name_test(settings.keep)
        self._is_unwanted = lru_cache(maxsize=1024)(self._is_unwanted_name)

    def url(self, url: str) -> str:
        if has_payload(url):
            document, mark, payload = url.partition("#")
            return self.url(document) + mark + payload
        clean = _ASP_NET_SESSION.sub("", url) if "/(" in url and not self._is_kept("asp.net") else url
        path, _, query = url.partition("?")
        has_only_query = clean == url and ";" not in path and "#" not in url
        if "=" in url and (not has_only_query or any(map(self._is_unwanted, _NAMES_IN_QUERY(query)))):
            clean = without(clean, lambda name, _: self._is_unwanted(name))
        # A changed path is normalised again, since cleaning `..;jsessionid=1` leaves a dot segment.
        return clean if has_only_query or clean == url else normalise_route(clean) or url

    def links(self, links: Links) -> Links:
        """The same links and assets with clean URLs. Those that then have the same URL become one."""
        if links.assets:
            assets: dict[str, str] = {}
            for given, kind in links.assets.items():
                assets.setdefault(self.url(given), kind)
            links = links._replace(assets=assets)
        anchors = Anchors.of(links.anchors)
        if b"=" not in anchors.targets and b"/(" not in anchors.targets:
            return links
        targets = anchors.targets.split(END)[:-1]
        clean = [self.url(url.decode()).encode() if _EQUALS in url or _BRACKET in url else url for url in targets]
        if clean == targets:
            return links
        texts: dict[bytes, bytes] = {}
        for url, text in zip(clean, anchors.texts.split(END), strict=False):
            texts[url] = texts.get(url) or text
        # A link stays nofollow only if all those that became it were.
        barred = set(map(str.encode, links.nofollow))
        followed = {url for url, given in zip(clean, targets, strict=True) if given not in barred} if barred else texts
        return links._replace(
            anchors=Anchors(END.join([*texts, b""]), END.join([*texts.values(), b""]), len(texts)),
            nofollow={url.decode() for url in texts.keys() - followed},
            unsafe=set(map(self.url, links.unsafe)),
        )

    def _is_unwanted_name(self, name: str) -> bool:
        name = name.removeprefix("amp;")  # Some pages escape their links twice.
        return bool(self._is_known(name)) and not self._is_kept(name)
