"""Makes the request for an API's next page, by setting one parameter of the request for this page."""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, unquote_plus

from raycrawl.config.selections import FollowRule
from raycrawl.web.extraction.conversions import as_text
from raycrawl.web.extraction.document import applies
from raycrawl.web.http.payloads import payload_of, with_payload, without_payload
from raycrawl.web.parameters import parameters_of

# These are the parameters that an API may set in the URL of its next page, where no rule names them.
_NAMES_PAGING = re.compile(r"token|cursor|after|offset|start|page|limit|count|(?:page_?)?size|per_?page", re.IGNORECASE)


def with_parameter(url: str, name: str, value: str | float | list[Any] | dict[str, Any]) -> str:
    """The URL with the parameter set. The rest of its query, or of its form, stays byte for byte.

    If the request has a JSON object or a form as its body, the parameter goes there, unless the query already has it.
    In JSON, a name such as `variables.after` is a path.
    """
    document, mark, fragment = url.partition("#")
    path, _, query = document.partition("?")
    payload = payload_of(url)
    if payload and not any(_is_named(part, name) for part in query.split("&")):
        if (fields := _json_object(payload.body)) is not None:
            if "${" in json.dumps(value):  # A variable in a body is filled in, so a server could ask for any secret.
                raise ValueError(f"the value for {name} has `${{` in it, which would name an environment variable")
            _put(fields, name, value)
            return with_payload(document, payload._replace(body=json.dumps(fields, separators=(",", ":")).encode()))
        if "x-www-form-urlencoded" in payload.content_type.lower():
            body = _with_pair(payload.body.decode("latin-1"), name, value).encode("latin-1")
            return with_payload(document, payload._replace(body=body))
    return f"{path}?{_with_pair(query, name, value)}{mark}{fragment}"


def is_next_page(rules: Iterable[FollowRule], url: str, via: str) -> bool:
    """Whether the URL is `via` with only its paging changed, and a rule with `json` could have made it."""
    url, via = without_payload(url), without_payload(via)
    if url.partition("?")[0] != via.partition("?")[0]:
        return False
    changed = {unquote_plus(name) for name, _ in set(parameters_of(url)) - set(parameters_of(via))}
    return any(
        changed <= {rule.parameter} if rule.parameter else all(map(_NAMES_PAGING.fullmatch, changed))
        for rule in rules
        if rule.json_path and applies(rule.urls, via)
    )


def _is_named(pair: str, name: str) -> bool:
    return unquote_plus(pair.partition("=")[0]) == name


def _with_pair(query: str, name: str, value: object) -> str:
    text = json.dumps(value, separators=(",", ":")) if isinstance(value, list | dict) else as_text(value)
    pairs = query.split("&") if query else []
    place = next((place for place, pair in enumerate(pairs) if _is_named(pair, name)), len(pairs))
    written = pairs[place].partition("=")[0] if place < len(pairs) else quote(name, safe="[]")
    later = [pair for pair in pairs[place:] if not _is_named(pair, name)]
    return "&".join([*pairs[:place], f"{written}={quote(text, safe='')}", *later])


def _json_object(body: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(body)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _put(fields: dict[str, Any], name: str, value: object) -> None:
    *sections, last = [name] if name in fields else name.split(".")
    for section in sections:
        if not isinstance(fields.get(section), dict):
            fields[section] = {}
        fields = fields[section]
    fields[last] = value
