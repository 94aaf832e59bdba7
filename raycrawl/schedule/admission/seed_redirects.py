"""Decides what comes into scope when a seed redirects: as much as the user meant, and no more.

The URL that a seed's redirects lead to is its *landing*. Within the seed's own domain, the scope follows the seed to
its new place. A landing on another domain may be one customer's corner of a shared platform, so only its path comes
into scope. docs/jobs.md has a table of examples.
"""

import re
from typing import Literal, NamedTuple

from raycrawl.web.urls import domain_of, host_of, path_of, site_of, without_route

_IS_FILE = re.compile(r"\.[A-Za-z]\w{0,4}$").search
_IS_SCRIPT = re.compile(r"\.(?:php\d?|aspx?|jsp|cgi|cfm|pl|do|action|s?html?)$", re.IGNORECASE).search
_STANDS_FOR_ITS_FOLDER = re.compile(r"(?:index|default|home|sitemap[\w-]*|feed|rss|atom)\.[\w.]+", re.I).fullmatch


class Reach(NamedTuple):
    """The part of a site that is in scope: all of it, what lies under a path prefix, or one page."""

    extent: Literal["site", "prefix", "page"]
    prefix: str = "/"
    asks_front_page: bool = False  # The whole site is in scope after all, if its front page also leads to the landing.


def prefix_of(seed: str) -> str:
    """The path prefix that a seed stands for. `/docs`, `/docs/` and `/docs/index.html` all give `/docs/`."""
    folder, _, last = path_of(seed).rpartition("/")
    return f"{folder}/" if _IS_FILE(last) or not last else f"{folder}/{last}/"


def reach_of(seed: str, landing: str, *, is_prefix_mode: bool) -> Reach:
    """What comes into scope because the seed's redirects have led to `landing`."""
    old, new = host_of(seed), host_of(landing)
    meant_a_site = not is_prefix_mode or prefix_of(seed) == "/"
    if domain_of(old) != domain_of(new):
        reach = _reach_on_a_platform(seed, landing)
        return reach._replace(asks_front_page=meant_a_site and reach.extent != "site")
    if meant_a_site:
        return Reach("site")
    prefix = prefix_of(landing)
    # A site redirects a section that is gone to its front page or to the section above. The user did not ask for those.
    is_wider = site_of(old) == site_of(new) and prefix_of(seed).startswith(prefix)
    return Reach("page") if is_wider else Reach("prefix", prefix)


def _reach_on_a_platform(seed: str, landing: str) -> Reach:
    """The reach on another domain, where neighbouring files and other queries may belong to other people."""
    folder, _, last = path_of(landing).rpartition("/")
    if "?" in without_route(landing) and (_IS_SCRIPT(last) or not (folder or last)):
        return Reach("page")
    has_moved_with_its_folder = bool(folder and _IS_SCRIPT(last)) and path_of(seed).endswith(f"/{last}")
    is_folder = not last or _STANDS_FOR_ITS_FOLDER(last) or has_moved_with_its_folder
    prefix = f"{folder}/" if is_folder else f"{folder}/{last}/"
    return Reach("site") if prefix == "/" else Reach("prefix", prefix)
