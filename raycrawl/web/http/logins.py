"""Headers, cookies and credentials: which hosts get them, and which of their parts are secret."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from http.cookiejar import Cookie
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from raycrawl.config.job import Job, Login
from raycrawl.errors import BadInput
from raycrawl.web.http.secrets import Secret
from raycrawl.web.urls import host_of, host_of_origin, normalise, origin_of

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")

OF_THE_SESSION = "session."  # It begins the placeholder of a credential that `plugins.session` sends.

HeaderPairs = tuple[tuple[str, str], ...]

_PLAIN_HEADERS = ("accept", "user-agent", "from", "referer", "cache-control", "dnt")
_NAMES_A_CREDENTIAL = re.compile(r"cookie|auth|token|key|sess|secret|pass|credential|jwt", re.IGNORECASE).search
_NAMES_A_SESSION = re.compile(
    r"sess|sid(?![a-z])|auth(?!ors?(?![a-z]))|token|ticket|jwt|log(?:in|ged)|remember|[cx]srf", re.IGNORECASE
).search
_HAS_SCHEME = re.compile(r"(?:bearer|basic|token) +", re.IGNORECASE).match
_IS_SENDABLE = re.compile(r"[ -~]*").fullmatch
_TOKEN = re.compile(r"[\w.~+/%-]{8,}", re.ASCII)
_IS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])|.{16}").match
_LONG_RUN = re.compile(r"[A-Za-z0-9]{16,}")


def may_be_secret(header: str) -> bool:
    return not header.lower().startswith(_PLAIN_HEADERS)


def holds_a_credential(name: str, value: str) -> bool:
    """Whether a request header looks like one that logs in, by its name or by its value."""
    return may_be_secret(name) and bool(_NAMES_A_CREDENTIAL(name) or _HAS_SCHEME(value) or _has_random_run(value))


def headers_for_seeds(job: Job) -> HeaderPairs:
    """The credentials among `fetch.headers`, which only the seeds' hosts get."""
    headers, for_proxy = ((name.title(), value) for name, value in job.fetch.headers.items()), headers_for_proxy(job)
    return tuple(header for header in headers if holds_a_credential(*header) and header not in for_proxy)


def headers_for_proxy(job: Job) -> HeaderPairs:
    """A proxy takes its own header out of a plain request. In a tunnel it could not, so the host would get it."""
    headers = ((name.title(), value) for name, value in job.fetch.headers.items())
    return tuple(header for header in headers if job.fetch.proxy and header[0] == "Proxy-Authorization")


def secrets_for_every_host(job: Job) -> list[Secret]:
    """Those of `fetch.headers` and of `fetch.proxy`."""
    secrets = list(secrets_in_headers(job.fetch.headers))
    if job.fetch.proxy and (proxy := urlsplit(job.fetch.proxy)).password:
        user, password = unquote(proxy.username or ""), unquote(proxy.password)
        secrets += [Secret(password, "proxy.password", user), Secret(_basic(user, password), "proxy.login")]
    return secrets


def secrets_in_headers(headers: Mapping[str, str], prefix: str = "", *, of_a_login: bool = False) -> Iterable[Secret]:
    """In a login any header may be secret. Elsewhere it has to look like a credential."""
    for name, value in headers.items():
        is_credential = holds_a_credential(name, value)
        if not (is_credential or (of_a_login and may_be_secret(name))):
            continue
        if name.lower() == "cookie":
            pairs = _cookie_pairs(value)
            named = [text for key, text in pairs if _names_a_login_cookie(key)]
            values = list(dict.fromkeys([*named, *_random_tokens(" ".join(text for _, text in pairs))]))
        else:
            bare = value[scheme.end() :] if (scheme := _HAS_SCHEME(value)) else value
            values = list(dict.fromkeys([*([bare] if is_credential else []), *_random_tokens(bare)]))
        for number, each in enumerate(values, 1):
            yield Secret(each, _placeholder_name(prefix + name.title() + (f".{number}" if number > 1 else "")))


def secrets_sent(headers: Mapping[str, str], cookies: Sequence[Cookie]) -> list[Secret]:
    """The credentials in a request that a user's Session prepared. `cookies` are those that the host has set.

    The order of cookies changes from one request to the next, so their placeholders go by name.
    """
    others = {name.title(): value for name, value in headers.items()}
    sent, of_the_host = others.pop("Cookie", ""), {cookie.name for cookie in cookies}
    named = [
        Secret(value, _placeholder_name(f"{OF_THE_SESSION}cookie.{name}"))
        for name, value in _cookie_pairs(sent)
        if name not in of_the_host and (_names_a_login_cookie(name) or _has_random_run(value))
    ]
    unnamed = [Secret(secret.value) for secret in secrets_in_headers({"Cookie": sent})]
    return [*secrets_in_headers(others, OF_THE_SESSION), *named, *unnamed]


def session_secrets(cookies: Sequence[Cookie]) -> list[Secret]:
    """The cookies that may keep a user logged in.

    One that only looks random may be the id of an item that was viewed. A placeholder for it would later stand for
    another item, so it gets none, and URLs keep it.
    """
    secrets = []
    for cookie in cookies:
        value = unquote(cookie.value or "").strip('"')
        is_named = _NAMES_A_SESSION(cookie.name) and len(value) >= 8 and _IS_RANDOM(value)
        if is_named or (cookie.has_nonstandard_attr("HttpOnly") and _has_random_run(value)):
            secrets.append(Secret(value, _placeholder_name(f"cookie.{cookie.name}")))
        elif _has_random_run(value):
            secrets.append(Secret(value))
    return secrets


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
        self._logs_in_everywhere = bool(job.plugins.session) or bool(headers_for_seeds(job))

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
    """The logins of `fetch.hosts`, with their variables filled in."""

    def __init__(self, hosts: Mapping[str, Login], environment: Mapping[str, str]) -> None:
        self._by_host: dict[str, list[tuple[_Place, HeaderPairs]]] = {}
        self.secrets: list[Secret] = []
        for name, login in hosts.items():
            place = _Place.named(name)
            if login.has_credentials:
                headers, secrets = _filled_in(name, login, environment)
                self.secrets += secrets
                logins = self._by_host.setdefault(place.host, [])
                logins.append((place, headers))
                logins.sort(key=lambda each: (each[0].port is None, each[0].scheme is None))

    def headers_for(self, url: str) -> HeaderPairs:
        logins = self._by_host.get(host_of(url), ())
        return next((headers for place, headers in logins if place.covers(origin_of(url))), ())


@lru_cache(maxsize=1024)
def _port(origin: str) -> int:
    given = re.search(r":(\d+)$", origin)
    return int(given[1]) if given else 443 if origin.startswith("https") else 80


def _filled_in(host: str, login: Login, environment: Mapping[str, str]) -> tuple[HeaderPairs, list[Secret]]:
    key, variables = f"fetch.hosts.{host}", dict[str, str]()

    def look_up(variable: re.Match[str]) -> str:
        value = environment.get(variable[1], "").strip()
        if not value:
            raise BadInput(f"{key}: the environment variable {variable[1]} is not set")
        return value

    def expanded(template: str, *, is_secret: bool = True) -> str:
        if is_secret:
            variables.update((variable[1], look_up(variable)) for variable in VARIABLE.finditer(template))
        return VARIABLE.sub(look_up, template)

    headers = {name.title(): expanded(value, is_secret=may_be_secret(name)) for name, value in login.headers.items()}
    if cookies := [f"{name}={expanded(value)}" for name, value in login.cookies.items()]:
        headers["Cookie"] = "; ".join(filter(None, [headers.get("Cookie"), *cookies]))
    user, literals = None, []
    if login.username is not None:
        user, password = expanded(login.username, is_secret=False), expanded(login.password or "")
        headers["Authorization"] = f"Basic {_basic(user, password)}"
        literals.append(Secret(password, _placeholder_name(f"{host}.password"), user))
    for name, value in headers.items():
        if not _IS_SENDABLE(value):
            raise BadInput(f"{key}: the header {name} must be printable ASCII on one line")
    literals += secrets_in_headers(headers, f"{host}.", of_a_login=True)
    secrets = [Secret(value, name, user) for name, value in variables.items()]
    return tuple(headers.items()), secrets + [each for each in literals if each.value not in variables.values()]


def _basic(user: str, password: str) -> str:
    return b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()


def _cookie_pairs(header: str) -> list[tuple[str, str]]:
    return [pair.strip().partition("=")[::2] for pair in header.split(";")]


def _names_a_login_cookie(name: str) -> bool:
    return bool(_NAMES_A_SESSION(name) or _NAMES_A_CREDENTIAL(name))


def _random_tokens(text: str) -> list[str]:
    return list(filter(_IS_RANDOM, _TOKEN.findall(text)))


def _has_random_run(text: str) -> bool:
    return any(not (run.isalpha() or run.isdigit()) for run in _LONG_RUN.findall(text))


def _placeholder_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)
