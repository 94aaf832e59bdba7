"""Parses and resolves URLs by the URL Standard, and takes them apart.

`normalise` and `resolve` accept any text. The functions that take a URL apart need one that came from those two,
or from `normalise_route` and `resolve_route`.

A *route* is a fragment that starts with `#/` or `#!`, by which a page's scripts choose what to show. No other fragment
is kept in a URL of the crawl. It names a page of its own, but it is never sent to the server.

The crawl itself also writes the method and the body of a request into the fragment: see web/http/payloads.py.
"""

import ipaddress
import re
from collections.abc import Callable
from functools import cache, lru_cache

import ada_url
from publicsuffixlist import PublicSuffixList
from xxhash import xxh3_64_intdigest

MAX_URL_LENGTH = 4096

_LONGEST_CACHED = 300
_SCHEMES = ("http://", "https://")
_IS_FILE_NAME = re.compile(r"\w[\w.-]*", re.ASCII).fullmatch
_IS_PLAIN_PATH = re.compile(r"((?:\.\./)*+)((?:\w[\w.-]*+/)*+\w[\w.-]*+)", re.ASCII).fullmatch
_IGNORES_FILE_NAME = re.compile(r"[\w./][^:]{0,300}").fullmatch
_EMPTY_ROUTES = ("#/", "#!", "#!/")


def normalise(text: str) -> str | None:
    """The absolute HTTP(S) URL in `text`, without its fragment and credentials, or None if there is none."""
    try:
        return _crawlable(ada_url.normalize_url(text))
    except (ValueError, KeyError):
        return None


def resolve(base: str, reference: str) -> str | None:
    """The normalised URL that a reference on the page `base` stands for, or None if that is no HTTP(S) URL."""
    try:
        return _crawlable(ada_url.join_url(base, reference))
    except ValueError:
        return None


def normalise_route(text: str) -> str | None:
    """The same as `normalise`, except that a route is kept."""
    return resolve_route("about:blank", text)


def resolve_route(base: str, reference: str) -> str | None:
    """The same as `resolve`, except that the reference's route is kept."""
    try:
        joined = ada_url.join_url(base, reference)
    except ValueError:
        return None
    url = _crawlable(joined)
    return url and url + route_of(joined)


def route_of(reference: str) -> str:
    """The route of a URL or a reference, with its `#`. It is empty if there is none.

    An empty route, such as `#/`, is the page itself. An anchor or a text directive within a route is no part of it.
    """
    start = reference.find("#")
    if start < 0 or not reference.startswith(("#/", "#!"), start):
        return ""
    route = "#" + reference[start + 1 :].partition("#")[0].partition(":~:")[0]
    return "" if route.removesuffix("?") in _EMPTY_ROUTES else route


def without_anchor(reference: str) -> str:
    """The reference without a fragment that only points within a page. A route stays, even an empty one."""
    document, _, fragment = reference.partition("#")
    return reference if fragment.startswith(("/", "!")) else document


def without_route(url: str) -> str:
    """The URL of the document, which is what the server is asked for."""
    return url.partition("#")[0]


def route_as_path(url: str) -> str:
    """The URL as it would be if the server did the routing: `/app/?a=1#/item?id=3` gives `/app/item?a=1&id=3`.

    This is for judging a URL by its form. The result is not to be requested.
    """
    if "#" not in url:
        return url
    document, _, route = url.partition("#")
    if route[:1].isupper():  # This is a payload, and no route.
        return document
    path, _, query = document.partition("?")
    route_path, _, route_query = route.removeprefix("!").removeprefix("/").partition("?")
    if route_path:
        path = f"{path.removesuffix('/')}/{route_path}"
    query = "&".join(filter(None, (query, route_query)))
    return f"{path}?{query}" if query else path


def absolute(base: str, reference: str) -> str:
    """Resolves a reference of any scheme, and keeps its fragment. Text that is no URL stays as it is."""
    try:
        return ada_url.join_url(base, reference)
    except ValueError:
        return reference


def resolver_for(base: str) -> Callable[[str], str | None]:
    """A faster `resolve` for the links of one page.

    Plain relative paths are joined without the parser. Other references are cached by folder, since the pages of a
    folder share many of their links.
    """
    origin, folder = origin_of(base), folder_of(base)
    in_folder = _resolve_cached if len(folder) <= _LONGEST_CACHED else resolve

    def resolve_link(reference: str) -> str | None:
        if _IS_FILE_NAME(reference):
            return folder + reference
        if plain := _IS_PLAIN_PATH(reference):
            return f"{origin}{folder[len(origin) :].rsplit('/', len(plain[1]) // 3 + 1)[0]}/{plain[2]}"
        if reference.startswith(_SCHEMES) and len(reference) <= _LONGEST_CACHED:
            return _resolve_cached("about:blank", reference)
        return in_folder(folder, reference) if _IGNORES_FILE_NAME(reference) else resolve(base, reference)

    return resolve_link


_resolve_cached = lru_cache(maxsize=65536)(resolve)


def _crawlable(url: str) -> str | None:
    if not url.startswith(_SCHEMES):
        return None
    if "#" in url:
        url = url[: url.index("#")]
    if "@" in url and "@" in origin_of(url):
        url = url[: url.index("//") + 2] + url[url.index("@") + 1 :]
    return url


def origin_of(url: str) -> str:
    """The scheme, host and port of a URL. An origin is what one robots.txt governs."""
    return url[: url.index("/", 8)]


def folder_of(url: str) -> str:
    """The URL up to the last slash of its path, which is what a relative reference is joined to."""
    return without_route(url).partition("?")[0].rpartition("/")[0] + "/"


def path_and_query(url: str) -> str:
    """What a request for the URL names as its target. A route is no part of that."""
    return after_origin(url).partition("#")[0]


def after_origin(url: str) -> str:
    """The path, the query and the route, which together tell a page from the others of its origin."""
    return url[len(origin_of(url)) :]


def path_of(url: str) -> str:
    return path_and_query(url).partition("?")[0]


@lru_cache(maxsize=65536)
def host_of_origin(origin: str) -> str:
    authority = origin.partition("//")[2]
    if authority.startswith("["):
        return authority[1 : authority.index("]")]
    # A final dot names the same server, so it is dropped, and both spellings share one politeness delay.
    return authority.partition(":")[0].removesuffix(".")


def host_of(url: str) -> str:
    return host_of_origin(origin_of(url))


@lru_cache(maxsize=65536)
def is_address(host: str) -> bool:
    """Whether the host is an IP address and not a name."""
    if ":" not in host and not host[-1:].isdigit():
        return False
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@cache
def _suffix_list() -> PublicSuffixList:
    return PublicSuffixList()


@lru_cache(maxsize=65536)
def domain_of(host: str) -> str:
    """The registrable domain, or the host itself where it has none."""
    return host if is_address(host) else _suffix_list().privatesuffix(host) or host


def site_of(host: str) -> str:
    """The host without a leading `www.`, so that `a.test` and `www.a.test` count as one site."""
    return host[4:] if host.startswith("www.") and host != domain_of(host) else host


def tld_of(host: str) -> str | None:
    return None if is_address(host) else host.rpartition(".")[2]


def ascii_name(name: str) -> str:
    """Spells a host name, a suffix or a pattern from a job as a normalised URL would spell it."""
    labels = name.strip().strip(".").lower().split(".")
    return ".".join(label if label.isascii() else ada_url.idna.encode(label).decode() for label in labels)


def dotted_suffix(suffix: str) -> str:
    """Spells a suffix with one leading dot: `cl`, `.CL` and `*.cl` all give `.cl`."""
    return "." + ascii_name(suffix.removeprefix("*"))


def fingerprint(text: str) -> int:
    """A 64-bit hash of the text, which is the same in every process and every run."""
    return xxh3_64_intdigest(text.encode())


fingerprint_of_bytes = xxh3_64_intdigest  # This is the same hash, for a text that is in UTF-8 already.
