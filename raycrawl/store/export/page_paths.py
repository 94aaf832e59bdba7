"""The path of a page's Markdown file, such as `shop.test/teas/assam-0123456789abcdef.md`.

A path depends on the URL alone, so it is the same in every export. Its words are only there to be read. The hash of
the whole URL is what keeps two pages apart, even where a file system ignores case or Unicode's forms.

Only a host's folder and a file have a dot in their names, and they are never side by side. So no file can have the name
of a folder.
"""

import hashlib
import re
import unicodedata
from itertools import groupby
from urllib.parse import unquote, urlsplit

# With these limits a path has about 200 bytes at most. Windows allows 260 characters, with the destination's own.
_HOST_BYTES, _FOLDERS_BYTES, _NAME_BYTES = 60, 60, 58
_HTML_ENDING = re.compile(r"\.x?html?$", re.IGNORECASE)
_IS_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)").match


def page_path(url: str) -> str:
    parts = urlsplit(url)
    *folders, name = parts.path.split("/")
    host = _cut(".".join(filter(None, map(_words, parts.netloc.split(".")))), _HOST_BYTES) or "host"
    path = _cut("/".join(filter(None, map(_words, folders))), _FOLDERS_BYTES)
    name = _words(f"{_HTML_ENDING.sub('', name) or 'index'} {parts.query} {parts.fragment}") or "page"
    file = f"{_cut(name, _NAME_BYTES)}-{hashlib.sha256(url.encode()).hexdigest()[:16]}.md"
    return "/".join([*map(_not_a_device, filter(None, [host, *path.split("/")])), file])


def _words(text: str) -> str:
    """Return the runs of letters and digits in a part of a URL, in lower case and joined by hyphens."""
    plain = unicodedata.normalize("NFKC", unquote(text)).lower()
    return "-".join("".join(run) for is_word, run in groupby(plain, _is_in_word) if is_word)


def _is_in_word(character: str) -> bool:
    return character == "_" or unicodedata.category(character)[0] in "LMN"  # M has the vowel signs of Indic scripts.


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore").rstrip("-./")


def _not_a_device(name: str) -> str:
    return f"_{name}" if _IS_WINDOWS_DEVICE(name) else name
