"""How a request with a method and a body is written as a URL.

The method and the body go into the fragment, as in `https://a.test/api#POST;application/json;{%22page%22:1}`. Such a
request is then queued, seen, stored and resumed like any URL. A server never sees a fragment. No page can make one of
these either, because a link keeps its fragment only if that is a route, which begins with `/` or `!`.
"""

from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes


class Payload(NamedTuple):
    method: str
    content_type: str
    body: bytes
    is_form: bool = False  # It submits a form, so it is never sent a second time.


def with_payload(url: str, payload: Payload) -> str:
    """`url` must have no fragment."""
    method = f"{payload.method}-form" if payload.is_form else payload.method
    return f"{url}#{method};{quote(payload.content_type, safe='/=')};{quote(payload.body, safe='/=&:,+{}[]')}"


def payload_of(url: str) -> Payload | None:
    fragment = url.partition("#")[2]
    if not fragment[:1].isupper():
        return None
    method, content_type, body = fragment.split(";", 2)
    name, _, form = method.partition("-")
    return Payload(name, unquote(content_type), unquote_to_bytes(body), bool(form))
