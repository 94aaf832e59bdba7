"""Writes a crawl as Markdown files, one for each page, with the page's URL and title as YAML front matter."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import yaml

from raycrawl.errors import BadInput
from raycrawl.store.export.page_paths import page_path
from raycrawl.store.files.folder import Folder

Page = tuple[str, str | None, str]  # These are the URL, the title and the Markdown.

_AT_ONCE = 16  # Most of the time is spent waiting for the disk, or for round trips to S3.
_PAGES_IN_MEMORY = 256


def require_empty(destination: Folder) -> None:
    """Refuse a folder with files in it: they may be the user's own, or pages that the crawl no longer has."""
    with destination.reading():
        # A name such as .git is no page's, since no part of a page's path begins with a dot.
        is_used = any(not name.startswith(".") for name in destination.storage.top_names())
    if is_used:
        raise BadInput(f"{destination.name} is not empty; give a new folder, or first remove the earlier export")


def write_markdown(pages: Iterable[Page], destination: Folder) -> int:
    """Return the number of files written. Each appears whole or not at all."""

    def write(page: Page) -> None:
        url, title, markdown = page
        front_matter = f"---\nurl: {_scalar(url)}\ntitle: {_scalar(title)}\n---\n"
        destination.write_text(page_path(url), f"{front_matter}\n{markdown}" + ("" if markdown[-1] == "\n" else "\n"))

    count, remaining = 0, iter(pages)
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        while batch := list(islice(remaining, _PAGES_IN_MEMORY)):
            count += len(list(threads.map(write, batch)))
    return count


def _scalar(text: str | None) -> str:
    """Text is always quoted and on one line, since the versions of YAML differ on which plain words are numbers."""
    if text is None:
        return "null"
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).rstrip("\n")
