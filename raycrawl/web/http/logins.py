"""Decides which hosts get the headers, cookies and passwords that a job configures.

A login in `fetch.hosts` goes to its named host alone, and a credential in `fetch.headers` to the seeds' hosts alone.
A cookie that such a host sets may go further, to every host of its registrable domain (RFC 6265).
"""

import re
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from raycrawl.config.forms import LoginForm
from raycrawl.config.job import Job, Login
from raycrawl.errors import BadInput
from raycrawl.web.http.cookies import cookie_names, cookie_pairs
from raycrawl.web.http.credentials import (
    basic_credentials,
    holds_a_credential,
    may_be_secret,
    placeholder_name,
    secrets_in_headers,
)
from raycrawl.web.http.form_logins import FormLogin
from raycrawl.web.http.secrets import Secret
from raycrawl.web.urls import domain_of, host_of, host_of_origin, normalise, origin_of, resolve

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")

HeaderPairs = tuple[tuple[str, str], ...]

_IS_SENDABLE = re.compile(r"[ -~]*").fullmatch


def headers_for_seeds(job: Job) -> HeaderPairs:
    """The credentials among `fetch.headers`, which only the seeds' hosts get."""
    headers = ((name.title(), value) for name, value in job.fetch.headers.items())
    for_proxy = headers_for_proxy(job)
    return tuple(header for header in headers if holds_a_credential(*header) and header not in for_proxy)


def headers_for_proxy(job: Job) -> HeaderPairs:
    """The Proxy-Authorization header among `fetch.headers`, which must be sent only with plain HTTP requests.

    A proxy takes the header out of a plain request. It cannot do that in a tunnel, so there the host would get it.
    """
    headers = ((name.title(), value) for name, value in job.fetch.headers.items())
    return tuple((name, value) for name, value in headers if job.fetch.proxy and name == "Proxy-Authorization")


def with_page_headers(ours: HeaderPairs, of_the_page: HeaderPairs) -> HeaderPairs:
    """Add the headers with which a rendered page made a request. They replace no header or cookie of a login."""
    logins = dict(ours)
    headers = {name.title(): value for name, value in of_the_page}
    if "Cookie" in logins and "Cookie" in headers:
        taken = cookie_names(logins["Cookie"])
        others = (f"{name}={value}" for name, value in cookie_pairs(headers["Cookie"]) if name not in taken)
        logins["Cookie"] = "; ".join([logins["Cookie"], *others])
    return tuple((headers | logins).items())


class _Origins(NamedTuple):
    """The origins that a key of `fetch.hosts` stands for. A scheme or a port of None stands for any."""

    host: str
    scheme: str | None
    port: int | None

    @classmethod
    def named(cls, name: str) -> "_Origins":
        scheme = name.partition("://")[0].lower() if "://" in name else None
        url = normalise(name if scheme else f"http://{name}")
        if url is None:
            raise BadInput(f"fetch.hosts: {name} is not the name of a host")
        origin = origin_of(url)
        return cls(host_of_origin(origin), scheme, _port(origin) if re.search(r":\d+/?$", name) else None)

    @property
    def breadth(self) -> tuple[bool, bool]:
        """Sorting by this puts a key with a port first, and then one with a scheme."""
        return self.port is None, self.scheme is None

    def covers(self, origin: str) -> bool:
        is_scheme_right = self.scheme in (None, origin.partition(":")[0])
        return self.host == host_of_origin(origin) and is_scheme_right and self.port in (None, _port(origin))


class NamedHosts:
    """Says which origins the job calls the user's own, and where a request may be made as a user who is logged in.

    It holds no credentials, so it needs no environment variables. It reads `fetch.hosts`, `fetch.headers` and
    `plugins.session`.
    """

    def __init__(self, job: Job) -> None:
        self._own: dict[str, list[_Origins]] = {}
        self._with_login: dict[str, list[_Origins]] = {}
        self._login_domains: set[str] = set()
        for name, settings in job.fetch.hosts.items():
            origins = _Origins.named(name)
            if settings.own:
                self._own.setdefault(origins.host, []).append(origins)
            if settings.form:
                self._login_domains.add(domain_of(origins.host))
            elif settings.cookies or settings.username is not None or any(map(may_be_secret, settings.headers)):
                self._with_login.setdefault(origins.host, []).append(origins)
        self._login_domains.update(map(domain_of, self._with_login))
        self._logs_in_everywhere = bool(job.plugins.session) or bool(headers_for_seeds(job))

    def is_own(self, url: str) -> bool:
        """Whether the job marks the URL's origin with `own: true`."""
        return _is_among(self._own, url)

    def has_login(self, url: str) -> bool:
        """Whether a request for the URL may be made as a user who is logged in, so that a link could do harm."""
        return self._logs_in_everywhere or self.is_in_login_domain(url)

    def is_in_login_domain(self, url: str) -> bool:
        """Whether a host of the URL's registrable domain has a login, whose session cookie may reach the URL."""
        return bool(self._login_domains) and domain_of(host_of(url)) in self._login_domains

    def has_own_login(self, url: str) -> bool:
        """Whether `fetch.hosts` has a login for the URL's own origin that cannot be renewed, as a form's can."""
        return _is_among(self._with_login, url)


def _is_among(named: Mapping[str, list[_Origins]], url: str) -> bool:
    return bool(named) and any(origins.covers(origin_of(url)) for origins in named.get(host_of(url), ()))


class _Login(NamedTuple):
    origins: _Origins
    headers: HeaderPairs
    form: FormLogin | None


class Logins:
    """The logins of `fetch.hosts` as request headers and forms, with their environment variables filled in.

    `secrets` lists what must be masked because of them. The constructor raises BadInput if a variable is not set, or
    if a header or a form cannot be sent.
    """

    def __init__(self, hosts: Mapping[str, Login], environment: Mapping[str, str]) -> None:
        self._by_host: dict[str, list[_Login]] = {}
        self.secrets: list[Secret] = []
        self.forms: list[FormLogin] = []
        for name, login in hosts.items():
            origins = _Origins.named(name)
            if login.has_credentials:
                headers, secrets = _filled_in(name, login, environment)
                self.secrets += secrets
                form = None
                if login.form:
                    form, form_secrets = _filled_in_form(name, origins, login.form, environment, bool(headers))
                    self.forms.append(form)
                    self.secrets += form_secrets
                logins = self._by_host.setdefault(origins.host, [])
                logins.append(_Login(origins, headers, form))
                logins.sort(key=lambda each: each.origins.breadth)

    def headers_for(self, url: str) -> HeaderPairs:
        """The headers of the most specific login that covers the URL, or none."""
        return login.headers if (login := self._login_for(url)) else ()

    def form_for(self, url: str) -> FormLogin | None:
        """The form of the most specific login that covers the URL."""
        return login.form if (login := self._login_for(url)) else None

    def has_own_cookies(self, origin: str) -> bool:
        """Whether the origin's form login is for its port alone, and another port of its host has one too.

        Cookies know no ports (RFC 6265 §8.5), so two such applications would overwrite each other's sessions.
        """
        if len(self.forms) < 2 or (login := self._login_for(origin + "/")) is None:
            return False
        ports = {each.origins.port for each in self._by_host[login.origins.host] if each.form}
        return login.form is not None and login.origins.port is not None and len(ports) > 1

    def _login_for(self, url: str) -> _Login | None:
        logins = self._by_host.get(host_of(url), ())
        return next((login for login in logins if login.origins.covers(origin_of(url))), None)


@lru_cache(maxsize=1024)
def _port(origin: str) -> int:
    if given := re.search(r":(\d+)$", origin):
        return int(given[1])
    return 443 if origin.startswith("https") else 80


def _filled_in(host: str, login: Login, environment: Mapping[str, str]) -> tuple[HeaderPairs, list[Secret]]:
    """The headers of one login, and the secrets in them. A secret from a variable is named by that variable."""
    key = f"fetch.hosts.{host}"
    variables = dict[str, str]()

    look_up = partial(_value_of, key, environment)

    def expanded(template: str, *, is_secret: bool = True) -> str:
        if is_secret:
            variables.update((variable[1], look_up(variable)) for variable in VARIABLE.finditer(template))
        return VARIABLE.sub(look_up, template)

    headers = {name.title(): expanded(value, is_secret=may_be_secret(name)) for name, value in login.headers.items()}
    if cookies := [f"{name}={expanded(value)}" for name, value in login.cookies.items()]:
        headers["Cookie"] = "; ".join(filter(None, [headers.get("Cookie"), *cookies]))
    user, literals = None, []
    if login.username is not None:
        user = expanded(login.username, is_secret=False)
        password = expanded(login.password or "")
        headers["Authorization"] = f"Basic {basic_credentials(user, password)}"
        literals.append(Secret(password, placeholder_name(f"{host}.password"), user))
    for name, value in headers.items():
        if not _IS_SENDABLE(value):
            raise BadInput(f"{key}: the header {name} must be printable ASCII on one line")
    literals += secrets_in_headers(headers, f"{host}.", of_a_login=True)
    secrets = [Secret(value, name, user) for name, value in variables.items()]
    return tuple(headers.items()), secrets + [each for each in literals if each.value not in variables.values()]


def _filled_in_form(
    name: str, origins: _Origins, form: LoginForm, environment: Mapping[str, str], has_headers: bool
) -> tuple[FormLogin, list[Secret]]:
    key = f"fetch.hosts.{name}.form"
    look_up = partial(_value_of, key, environment)

    def as_typed(variable: re.Match[str]) -> str:
        """A password may begin or end with a space, but no line break can be typed into it."""
        return look_up(variable) and environment[variable[1]].strip("\r\n")

    url = VARIABLE.sub(look_up, form.url)
    if (page := resolve(f"{origins.scheme or 'http'}://{origins.host}/", url)) is None:
        raise BadInput(f"{key}.url is not an HTTP(S) URL or a path")
    if domain_of(host_of(page)) != domain_of(origins.host):
        raise BadInput(f"{key}.url is on {host_of(page)}, whose cookies cannot reach {origins.host}")
    if origins.scheme == "https" and page.startswith("http:"):
        raise BadInput(f"{key}.url uses HTTP, but the host's credentials are for HTTPS alone")
    fields = {field: VARIABLE.sub(as_typed, value) for field, value in form.fields.items()}
    variables = {field: whole[1] for field, value in form.fields.items() if (whole := VARIABLE.fullmatch(value))}
    login = FormLogin(key, origins.host, url, fields, form.success, has_headers)
    in_query = (Secret(look_up(variable), variable[1]) for variable in VARIABLE.finditer(form.url.partition("?")[2]))
    return login, [*login.secrets(variables), *in_query]


def _value_of(key: str, environment: Mapping[str, str], variable: re.Match[str]) -> str:
    value = environment.get(variable[1], "").strip()
    if not value:
        raise BadInput(f"{key}: the environment variable {variable[1]} is not set")
    return value
