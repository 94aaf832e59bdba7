"""Cookies by RFC 6265. Those that one host may be sent are a tuple, which travels with its lease.

A name or a value has one character for each byte that the server sent (Latin-1), so that the same bytes can go back.
`http.cookiejar` lends only its record. Its parser follows older standards, and drops cookies that browsers keep.
"""

import re
from http.cookiejar import Cookie

from raycrawl.web.http.headers import unix_time
from raycrawl.web.urls import domain_of, host_of, path_of

# §6.1 asks for at least this many. A host's own cookies and its domain's are counted apart, so that one host
# cannot push out the cookies of its siblings.
MAX_COOKIES = 50
_MAX_COOKIE_LENGTH = 4096
_SPACES = " \t"
# The requests library takes the bytes 85 and A0 for spaces, and refuses a header that begins with one.
_CANNOT_BE_SENT = re.compile(r"[^\t\x20-\x7e\x80-\xff]|^[\x85\xa0]").search
_IS_SECONDS = re.compile(r"-?[0-9]+").fullmatch


def cookie_header(cookies: tuple[Cookie, ...], url: str, now: float) -> str | None:
    """The cookies for a request, those with longer paths first (§5.4). `now` is Unix time."""
    host = host_of(url)
    path = path_of(url)
    is_secure = url.startswith("https:")
    wanted = [
        cookie
        for cookie in cookies
        if is_for_host(cookie, host)
        and _is_for_path(cookie, path)
        and (is_secure or not cookie.secure)
        and not cookie.is_expired(int(now))
    ]
    wanted.sort(key=lambda cookie: -len(cookie.path))
    return "; ".join(f"{cookie.name}={cookie.value}" for cookie in wanted) or None


def cookie_pairs(header: str) -> list[tuple[str, str]]:
    """Split a request's Cookie header into its names and values."""
    return [(name, value) for name, _, value in (pair.strip().partition("=") for pair in header.split(";"))]


def cookie_names(header: str) -> set[str]:
    return {name.strip() for name, _ in cookie_pairs(header)}


def updated(cookies: tuple[Cookie, ...], url: str, set_cookie: str, now: float) -> tuple[Cookie, ...]:
    """The cookies after a response, oldest first. `set_cookie` has a line for each Set-Cookie field."""
    received = (cookie for line in set_cookie.split("\n") if (cookie := _parsed(line, url, now)))
    latest = {identity_of(cookie): cookie for cookie in (*cookies, *received)}
    live = [cookie for cookie in latest.values() if not cookie.is_expired(int(now))]
    own = [cookie for cookie in live if not cookie.domain_specified]
    shared = [cookie for cookie in live if cookie.domain_specified]
    too_old = own[:-MAX_COOKIES] + shared[:-MAX_COOKIES]
    return tuple(cookie for cookie in live if cookie not in too_old)


def identity_of(cookie: Cookie) -> tuple[str, str, str]:
    """A new cookie replaces the one that has the same name, domain and path (§5.3)."""
    return cookie.name, cookie.domain, cookie.path


def _parsed(line: str, url: str, now: float) -> Cookie | None:
    """Read one Set-Cookie field by §5.2 and §5.3.

    An attribute that cannot be read is ignored, and the cookie is kept.
    """
    pair, *attributes = line.split(";")
    name, value = _name_and_value(pair)
    if "=" not in pair or not name or len(name + value) > _MAX_COOKIE_LENGTH or _CANNOT_BE_SENT(name + value):
        return None
    said = {key.lower(): text for key, text in map(_name_and_value, attributes) if _is_readable(key.lower(), text)}
    host = host_of(url)
    domain = said.get("domain", "").removeprefix(".").lower()
    path = said.get("path", "")
    expires = _expiry(said, now)
    cookie = Cookie(
        version=0,
        name=name,
        value=value,
        port=None,
        port_specified=False,
        domain=domain or host,
        domain_specified=bool(domain),
        domain_initial_dot=False,
        path=path if path.startswith("/") else path_of(url).rpartition("/")[0] or "/",
        path_specified=path.startswith("/"),
        secure="secure" in said,
        expires=expires,
        discard=expires is None,
        comment=None,
        comment_url=None,
        rest={"HttpOnly": ""} if "httponly" in said else {},
    )
    return cookie if is_for_host(cookie, host) else None


def _name_and_value(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    return name.strip(_SPACES), value.strip(_SPACES)


def _is_readable(attribute: str, value: str) -> bool:
    if len(value) > _MAX_COOKIE_LENGTH:
        return False
    if attribute == "max-age":
        return bool(_IS_SECONDS(value))
    if attribute == "expires":
        return unix_time(value) is not None
    return attribute != "domain" or bool(value)


def _expiry(attributes: dict[str, str], now: float) -> int | None:
    if "max-age" in attributes:
        return int(now) + max(min(int(attributes["max-age"]), 2**32), -1)
    date = unix_time(attributes.get("expires", ""))
    return None if date is None else int(date)


def is_for_host(cookie: Cookie, host: str) -> bool:
    """Whether a host may set the cookie, and be sent it. A cookie may name a parent domain, but no public suffix."""
    is_above = host.endswith(f".{cookie.domain}") and len(cookie.domain) >= len(domain_of(host))
    return host == cookie.domain or (cookie.domain_specified and is_above)


def _is_for_path(cookie: Cookie, path: str) -> bool:
    return path == cookie.path or path.startswith(cookie.path.removesuffix("/") + "/")
