"""Headers, cookies and credentials for named hosts: who gets them, and keeping them out of all that is stored."""

import re
from base64 import b64encode
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from raycrawl.errors import BadInput
from raycrawl.job import Job, Login
from raycrawl.web.urls import host_of, host_of_origin, normalise, origin_of

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")

_PLAIN_HEADERS = ("accept", "user-agent", "from", "referer", "cache-control", "dnt")
_CARRIES_A_LOGIN = re.compile(r"cookie|auth|token|key|session", re.IGNORECASE).search
_IS_SENDABLE = re.compile(r"[ -~]*").fullmatch
# To hide anything shorter or plainer would spoil pages that hold the same letters by chance.
_LEAST_SECRET = 8
_TOKEN = re.compile(r"[\w.~+/%-]{8,}", re.ASCII)
_IS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])|.{16}").match
_COOKIE_VALUE = re.compile(r"^([^=;\n]*=)[^;\n]+", re.MULTILINE)


def may_be_secret(header: str) -> bool:
    return not header.lower().startswith(_PLAIN_HEADERS)


class Sent(NamedTuple):
    """A login as it goes out."""

    headers: tuple[tuple[str, str], ...]
    secrets: tuple[re.Pattern[bytes], ...]

    def masked(self, text: str) -> str:
        return self.masked_body(text.encode(errors="replace")).decode()

    def masked_body(self, body: bytes) -> bytes:
        for secret in self.secrets:
            body = secret.sub(lambda echo: b"*" * len(echo[0]), body)
        return body

    def masked_headers(self, headers: dict[str, str]) -> dict[str, str]:
        """A cookie that is set for someone who is logged in is as good as the login."""
        masked = {name: self.masked(value) for name, value in headers.items()}
        if "set-cookie" in masked:
            masked["set-cookie"] = _COOKIE_VALUE.sub(r"\1***", masked["set-cookie"])
        return masked


class _Place(NamedTuple):
    """What a key of `fetch.hosts` stands for."""

    host: str
    scheme: str | None  # None stands for any
    port: int | None

    @classmethod
    def named(cls, name: str) -> "_Place":
        scheme = name.partition("://")[0].lower() if "://" in name else None
        url = normalise(name if scheme else f"http://{name}")
        if url is None:
            raise BadInput(f"fetch.hosts: {name} is not the name of a host")
        origin = origin_of(url)
        return cls(host_of_origin(origin), scheme, _port(origin) if re.search(r":\d+/?$", name) else None)

    def covers(self, origin: str) -> bool:
        is_scheme_right = self.scheme in (None, origin.partition(":")[0])
        return self.host == host_of_origin(origin) and is_scheme_right and self.port in (None, _port(origin))


class NamedHosts:
    """Which origins the job calls the user's own, and which get a login."""

    def __init__(self, job: Job) -> None:
        self._own: dict[str, list[_Place]] = {}
        self._with_login: dict[str, list[_Place]] = {}
        for name, settings in job.fetch.hosts.items():
            place = _Place.named(name)
            if settings.own:
                self._own.setdefault(place.host, []).append(place)
            if settings.cookies or settings.username is not None or any(map(may_be_secret, settings.headers)):
                self._with_login.setdefault(place.host, []).append(place)
        self._logs_in_everywhere = bool(job.plugins.session) or any(map(_CARRIES_A_LOGIN, job.fetch.headers))

    def is_own(self, url: str) -> bool:
        return _is_among(self._own, url)

    def has_login(self, url: str) -> bool:
        """Whether requests for it may be made as someone who is logged in."""
        return self._logs_in_everywhere or _is_among(self._with_login, url)

    def has_own_login(self, url: str) -> bool:
        return _is_among(self._with_login, url)


def _is_among(places: Mapping[str, list[_Place]], url: str) -> bool:
    return bool(places) and any(place.covers(origin_of(url)) for place in places.get(host_of(url), ()))


class Logins:
    def __init__(self, hosts: Mapping[str, Login], environment: Mapping[str, str]) -> None:
        self._by_host: dict[str, list[tuple[_Place, Sent]]] = {}
        for name, login in hosts.items():
            place = _Place.named(name)
            if login.has_credentials:
                logins = self._by_host.setdefault(place.host, [])
                logins.append((place, _sent(f"fetch.hosts.{name}", login, environment)))
                logins.sort(key=lambda each: (each[0].port is None, each[0].scheme is None))

    def __bool__(self) -> bool:
        return bool(self._by_host)

    def of(self, url: str) -> Sent | None:
        return next((sent for place, sent in self._by_host.get(host_of(url), ()) if place.covers(origin_of(url))), None)


@lru_cache(maxsize=1024)
def _port(origin: str) -> int:
    given = re.search(r":(\d+)$", origin)
    return int(given[1]) if given else 443 if origin.startswith("https") else 80


def _sent(key: str, login: Login, environment: Mapping[str, str]) -> Sent:
    secrets: set[str] = set()

    def look_up(variable: re.Match[str]) -> str:
        value = environment.get(variable[1], "").strip()
        if not value:
            raise BadInput(f"{key}: the environment variable {variable[1]} is not set")
        return value

    def expanded(template: str, *, is_secret: bool = True) -> str:
        if is_secret:
            secrets.update(map(look_up, VARIABLE.finditer(template)))
        return VARIABLE.sub(look_up, template)

    headers = {name.title(): expanded(value, is_secret=may_be_secret(name)) for name, value in login.headers.items()}
    if cookies := [f"{name}={expanded(value)}" for name, value in login.cookies.items()]:
        headers["Cookie"] = "; ".join(filter(None, [headers.get("Cookie"), *cookies]))
    if login.username is not None:
        secrets.add(password := expanded(login.password or ""))
        pair = f"{expanded(login.username, is_secret=False)}:{password}".encode(errors="surrogateescape")
        headers["Authorization"] = f"Basic {b64encode(pair).decode()}"
    for name, value in headers.items():
        if not _IS_SENDABLE(value):
            raise BadInput(f"{key}: the header {name} must be printable ASCII on one line")
        if may_be_secret(name):
            bare = " ".join(pair.partition("=")[2] for pair in value.split(";")) if name == "Cookie" else value
            secrets.update(filter(_IS_RANDOM, _TOKEN.findall(bare)))
    secrets = {secret for secret in secrets if len(secret) >= _LEAST_SECRET and secret.isprintable()}
    return Sent(tuple(headers.items()), tuple(map(_however_escaped, sorted(secrets, key=len, reverse=True))))


def _however_escaped(secret: str) -> re.Pattern[bytes]:
    """As it is, or as HTML, JSON or a URL would spell it."""

    def spellings(sign: str) -> str:
        percents = "".join(f"%{octet:02x}" for octet in sign.encode())
        return rf"(?:&#?\w{{2,8}};|(?i:{percents}|\\u{ord(sign):04x})|\\?{re.escape(sign)}{'|[+]' * (sign == ' ')})"

    return re.compile("".join(c if c.isascii() and c.isalnum() else spellings(c) for c in secret).encode())
