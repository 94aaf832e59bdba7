"""One host's cookies, as a value that can travel with a lease."""

from email.message import Message
from http.cookiejar import Cookie, CookieJar
from urllib.request import Request

_MAX_COOKIES = 50
_MAX_COOKIE_LENGTH = 4096


class _Response:
    """As much of a urllib response as CookieJar reads."""

    def __init__(self, set_cookie: str) -> None:
        self._message = Message()
        for value in set_cookie.split("\n"):
            if len(value) <= _MAX_COOKIE_LENGTH and value.isascii() and value.isprintable():
                self._message["Set-Cookie"] = value

    def info(self) -> Message:
        return self._message


def _jar(cookies: tuple[Cookie, ...]) -> CookieJar:
    jar = CookieJar()
    for cookie in cookies:
        jar.set_cookie(cookie)
    return jar


def cookie_header(cookies: tuple[Cookie, ...], url: str) -> str | None:
    request = Request(url)
    _jar(cookies).add_cookie_header(request)
    return request.get_header("Cookie")


def updated(cookies: tuple[Cookie, ...], url: str, set_cookie: str) -> tuple[Cookie, ...]:
    jar = _jar(cookies)
    jar.extract_cookies(_Response(set_cookie), Request(url))  # type: ignore[arg-type]
    return tuple(jar)[-_MAX_COOKIES:]
