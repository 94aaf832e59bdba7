"""Recognises credentials: which headers and cookies look like a login, and which parts of them are secret.

The secrets that are found here are replaced by masking.py. Which hosts get a credential is decided in logins.py.
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from http.cookiejar import Cookie
from urllib.parse import unquote, urlsplit

from raycrawl.config.job import Job
from raycrawl.web.http.cookies import cookie_pairs
from raycrawl.web.http.secrets import Secret

# The name of a placeholder starts with this if its secret is one that the user's Session (`plugins.session`) sends.
SESSION_PLUGIN_PREFIX = "session."

_PLAIN_HEADERS = ("accept", "user-agent", "from", "referer", "cache-control", "dnt")
_NAMES_A_CREDENTIAL = re.compile(r"cookie|auth|token|key|sess|secret|pass|credential|jwt", re.IGNORECASE).search
_NAMES_A_SESSION = re.compile(
    r"sess|sid(?![a-z])|auth(?!ors?(?![a-z]))|token|ticket|jwt|log(?:in|ged)|remember|[cx]srf", re.IGNORECASE
).search
_HAS_SCHEME = re.compile(r"(?:bearer|basic|token) +", re.IGNORECASE).match
_TOKEN = re.compile(r"[\w.~+/%-]{8,}", re.ASCII)
_IS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])|.{16}").match
_LONG_RUN = re.compile(r"[A-Za-z0-9]{16,}")


def may_be_secret(header: str) -> bool:
    """False for the few request headers, such as Accept, that never carry a credential."""
    return not header.lower().startswith(_PLAIN_HEADERS)


def holds_a_credential(name: str, value: str) -> bool:
    """Whether a request header looks like one that logs in, by its name or by its value."""
    return may_be_secret(name) and bool(_NAMES_A_CREDENTIAL(name) or _HAS_SCHEME(value) or _has_random_run(value))


def secrets_in_job(job: Job) -> list[Secret]:
    """The secrets in `fetch.headers` and `fetch.proxy`. Those in `fetch.hosts` are in `Logins.secrets`."""
    secrets = list(secrets_in_headers(job.fetch.headers))
    if job.fetch.proxy and (proxy := urlsplit(job.fetch.proxy)).password:
        user = unquote(proxy.username or "")
        password = unquote(proxy.password)
        secrets += [Secret(password, "proxy.password", user), Secret(basic_credentials(user, password), "proxy.login")]
    return secrets


def secrets_in_headers(headers: Mapping[str, str], prefix: str = "", *, of_a_login: bool = False) -> Iterable[Secret]:
    """The secrets in request headers. Each placeholder is named by `prefix` and the header.

    In a login of `fetch.hosts`, any header may be secret. Elsewhere a header has to look like a credential.
    """
    for name, value in headers.items():
        is_credential = holds_a_credential(name, value)
        if not (is_credential or (of_a_login and may_be_secret(name))):
            continue
        if name.lower() == "cookie":
            pairs = cookie_pairs(value)
            named = [text for key, text in pairs if _names_a_login_cookie(key)]
            values = list(dict.fromkeys([*named, *_random_tokens(" ".join(text for _, text in pairs))]))
        else:
            bare = value[scheme.end() :] if (scheme := _HAS_SCHEME(value)) else value
            values = list(dict.fromkeys([*([bare] if is_credential else []), *_random_tokens(bare)]))
        for number, each in enumerate(values, 1):
            yield Secret(each, placeholder_name(prefix + name.title() + (f".{number}" if number > 1 else "")))


def secrets_of_session_plugin(headers: Mapping[str, str], cookies: Sequence[Cookie]) -> list[Secret]:
    """The credentials in a request that a user's Session prepared. `cookies` are those that the host has set.

    The order of cookies changes from one request to the next, so their placeholders go by name.
    """
    others = {name.title(): value for name, value in headers.items()}
    sent = others.pop("Cookie", "")
    set_by_host = {cookie.name for cookie in cookies}
    named = [
        Secret(value, placeholder_name(f"{SESSION_PLUGIN_PREFIX}cookie.{name}"))
        for name, value in cookie_pairs(sent)
        if name not in set_by_host and (_names_a_login_cookie(name) or _has_random_run(value))
    ]
    unnamed = [Secret(secret.value) for secret in secrets_in_headers({"Cookie": sent})]
    return [*secrets_in_headers(others, SESSION_PLUGIN_PREFIX), *named, *unnamed]


def secrets_in_cookies(cookies: Sequence[Cookie]) -> list[Secret]:
    """The values of those cookies that may keep a user logged in.

    A cookie that only looks random may be the id of an item that was viewed. A placeholder for it would later stand
    for another item. So it gets no placeholder: it is masked in text, but URLs keep it.
    """
    secrets = []
    for cookie in cookies:
        value = unquote(cookie.value or "").strip('"')
        is_named = _NAMES_A_SESSION(cookie.name) and len(value) >= 8 and _IS_RANDOM(value)
        if is_named or (cookie.has_nonstandard_attr("HttpOnly") and _has_random_run(value)):
            secrets.append(Secret(value, placeholder_name(f"cookie.{cookie.name}")))
        elif _has_random_run(value):
            secrets.append(Secret(value))
    return secrets


def basic_credentials(user: str, password: str) -> str:
    """The text that follows `Basic` in an Authorization header (RFC 7617)."""
    return b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()


def _names_a_login_cookie(name: str) -> bool:
    return bool(_NAMES_A_SESSION(name) or _NAMES_A_CREDENTIAL(name))


def _random_tokens(text: str) -> list[str]:
    return list(filter(_IS_RANDOM, _TOKEN.findall(text)))


def _has_random_run(text: str) -> bool:
    return any(not (run.isalpha() or run.isdigit()) for run in _LONG_RUN.findall(text))


def placeholder_name(name: str) -> str:
    """The name with only such characters as a placeholder may have."""
    return re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)
