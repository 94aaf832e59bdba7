"""Reads what a page says of itself: its description, its language and its JSON-LD."""

import json
import re
from collections.abc import Iterable, Mapping, Set
from typing import Any

from pydantic_core import to_json

from raycrawl.records.fetches import PageMetadata

_LANGUAGE = re.compile(r"\s*+([a-z]{2,3})((?:[-_][a-z\d]{1,8}){0,6})(?![\w-])", re.IGNORECASE | re.ASCII)
# Old templates wrap a script in comments or CDATA, to hide it from old browsers and from XML parsers.
_WRAPPING = re.compile(r"(?:\s|/\*|\*/|//|<!--|<!\[CDATA\[)*+")
_JSON = json.JSONDecoder(strict=False)  # Many descriptions hold a raw line break, which strict JSON forbids.


def metadata_of(
    directives: Set[str], language: str | None, metas: Mapping[str, str], scripts: list[str]
) -> PageMetadata:
    """`metas` has the content of meta tags by lower-case name, and `scripts` has the texts of the JSON-LD scripts."""
    if not (metas or scripts):
        return PageMetadata("noarchive" in directives, None, language_tag(language))
    description = metas.get("description") or metas.get("og:description")
    return PageMetadata(
        "noarchive" in directives,
        description and " ".join(description.split()),
        language_tag(language) or language_tag(metas.get("content-language")),
        _json_ld(scripts),
    )


def language_tag(declared: str | None) -> str | None:
    """The first language that is declared, spelled as BCP 47 recommends: `EN_us` gives `en-US`."""
    if not (declared and (tag := _LANGUAGE.match(declared))):
        return None
    rest = tag[2].replace("_", "-").split("-")[1:]
    return "-".join([tag[1].lower(), *map(_cased, rest)])


def _cased(subtag: str) -> str:
    """A subtag of two letters is a region, and one of four is a script."""
    if len(subtag) == 2:
        return subtag.upper()
    return subtag.title() if len(subtag) == 4 else subtag.lower()


def _json_ld(scripts: Iterable[str]) -> str | None:
    items = [item for script in scripts for item in _items(script)]
    return f"[{','.join(items)}]" if items else None


def _items(script: str) -> list[str]:
    """The objects in a script, each as strict JSON. A script that is not JSON has none."""
    wrapping = _WRAPPING.match(script)
    try:
        value: Any = _JSON.raw_decode(script, wrapping.end() if wrapping else 0)[0]
        items = value if isinstance(value, list) else [value]
        return [to_json(item, inf_nan_mode="null").decode() for item in items if isinstance(item, dict)]
    except (ValueError, RecursionError):
        return []
