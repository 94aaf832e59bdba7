"""Keeps secrets out of everything that is stored.

A response is read, and its fields are extracted, as the server sent it. Only then is the result masked. From there on
the crawl knows a URL by its placeholders, and puts the secrets back to request it, or to judge it by a rule.
"""

import json
import re
from collections.abc import Mapping, Sequence
from http.cookiejar import Cookie
from typing import Any

import webencodings

from raycrawl.config.job import Job
from raycrawl.records.content import Noise, NoiseRule
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.forms import Control
from raycrawl.records.kinds import Kind
from raycrawl.records.links import Links
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.web import charsets
from raycrawl.web.http.credentials import (
    SESSION_PLUGIN_PREFIX,
    secrets_in_cookies,
    secrets_in_job,
    secrets_of_session_plugin,
)
from raycrawl.web.http.logins import Logins, NamedHosts, headers_for_seeds
from raycrawl.web.http.secrets import Secret, Secrets
from raycrawl.web.http.validators import as_unchanged
from raycrawl.web.urls import host_of

_COOKIE_VALUE = re.compile(r"^([^=;\n]*=)[^;\n]+", re.MULTILINE)
_QUERY = re.compile(r"[?;]\S+")
_HARMLESS_HEADERS = ("content-type", "content-length", "date", "server", "retry-after")


class Masking:
    """Turns a true URL or response into the form that is stored, and a stored URL back into the true one.

    It holds the secrets that the job configures. Cookies, and the headers of the user's Session (`plugins.session`),
    change during a crawl, so the methods are given them. `cookies` is always the jar of the URL's registrable domain.
    Any session cookie in the jar is masked, but one is put back only into a URL of a host that gets that cookie.
    """

    def __init__(self, job: Job, logins: Logins | None = None) -> None:
        self._configured = [*(logins.secrets if logins else ()), *secrets_in_job(job)]
        self._hosts = NamedHosts(job)
        self._secrets = Secrets(self._configured)
        self._has_session_plugin = job.plugins.session is not None
        self._seeds_have_login = bool(headers_for_seeds(job))

    def masked(self, text: str) -> str:
        """The text with asterisks in place of the configured secrets."""
        return self._secrets.masked(text)

    def clues(self) -> set[str]:
        """`masked` and `hidden_url` change only a text that holds one of these."""
        return self._secrets.clues()

    def hidden_url(self, url: str) -> str:
        """The URL with placeholders in place of the configured secrets."""
        return self._secrets.hidden(url)

    def true_url(self, url: str, cookies: Sequence[Cookie] = ()) -> str:
        """The URL with its secrets put back. A placeholder whose secret is not known is left out."""
        return self._secrets_for(url, cookies).revealed(url) if "<" in url else url

    def missing_secret(self, url: str, cookies: Sequence[Cookie]) -> str | None:
        """The name of a placeholder in the URL whose secret is not known.

        Only a fetch task can ask the user's Session, so the Session's placeholders do not count as missing here.
        """
        missing = self._secrets_for(url, cookies).missing_in(url) if "<" in url else []
        if self._has_session_plugin:
            missing = [name for name in missing if not name.startswith(SESSION_PLUGIN_PREFIX)]
        return missing[0] if missing else None

    def needs_the_session(self, request: Request) -> bool:
        """Whether `true_request` has to be given the headers that the user's Session would send."""
        urls = (request.url, *request.trail)
        return self._has_session_plugin and any(f"<{SESSION_PLUGIN_PREFIX}" in url for url in urls)

    def true_request(self, request: Request, cookies: Sequence[Cookie], sent: Mapping[str, str] = {}) -> Request:
        """The request as it is made. `sent` has the headers that the user's Session would send.

        Raises LookupError if the URL needs a credential of the Session that is not in `sent`.
        """
        if not any("<" in url for url in (request.url, *request.trail)):
            return request
        secrets = self._secrets_for(request.url, cookies, sent)
        for name in secrets.missing_in(request.url):
            if name.startswith(SESSION_PLUGIN_PREFIX):
                raise LookupError(f"plugins.session gives no value for <{name}>")
        trail = tuple(self._secrets_for(url, cookies, sent).revealed(url) for url in request.trail)
        return request._replace(url=secrets.revealed(request.url), trail=trail)

    def to_store(
        self,
        fetch: Fetch,
        request: Request,
        cookies: Sequence[Cookie],
        sent: Mapping[str, str] = {},
        *,
        is_seeds_host: bool = False,
    ) -> Fetch:
        """The fetch with every secret masked. It was made for the true form of `request`.

        `sent` has the headers that the user's Session sent. `is_seeds_host` says that the host got the credentials of
        `fetch.headers`.
        """
        secrets = self.secrets_of(request.url, cookies, sent, is_seeds_host)
        if request.kind is Kind.LOGIN:
            return _login_step_to_store(fetch, request, secrets)
        if fetch.request.url != request.url or fetch.request.trail != request.trail:
            fetch = fetch._replace(request=fetch.request._replace(url=request.url, trail=request.trail))
        if fetch.headers and "set-cookie" in fetch.headers and self._is_logged_in(request.url, sent, is_seeds_host):
            # A cookie that is set for someone who is logged in gives the same access as the login.
            cookie = _COOKIE_VALUE.sub(r"\1***", fetch.headers["set-cookie"])
            fetch = fetch._replace(headers=fetch.headers | {"set-cookie": cookie})
        if not secrets:
            return fetch
        masked = _masked(fetch, secrets)
        # On a revisit, the stored version was masked too, so only now can the two bodies be compared.
        if masked.content != fetch.content and masked.result.outcome is Outcome.OK and not masked.unrendered:
            return as_unchanged(masked, masked.content) or masked
        return masked

    def secrets_of(self, url: str, cookies: Sequence[Cookie], sent: Mapping[str, str], is_seeds_host: bool) -> Secrets:
        """The secrets that a response from the URL may hold. Cookies count only where a login may have led to them."""
        if self._is_logged_in(url, sent, is_seeds_host):
            of_the_plugin = secrets_of_session_plugin(sent, _for_host(cookies, url))
            return self._with([*_cookie_secrets(cookies, url), *of_the_plugin])
        if self._seeds_have_login:
            # The seeds are not known here, so any cookie for a whole domain may come from a seed's host in it.
            return self._with(_cookie_secrets([each for each in cookies if each.domain_specified], url))
        return self._secrets

    def _is_logged_in(self, url: str, sent: Mapping[str, str], is_seeds_host: bool) -> bool:
        return bool(sent) or is_seeds_host or self._hosts.is_in_login_domain(url)

    def _secrets_for(self, url: str, cookies: Sequence[Cookie], sent: Mapping[str, str] = {}) -> Secrets:
        """The secrets that may be put back into the URL."""
        own_cookies = _for_host(cookies, url)
        of_the_plugin = secrets_of_session_plugin(sent, own_cookies) if sent else []
        return self._with([*secrets_in_cookies(own_cookies), *of_the_plugin])

    def _with(self, others: list[Secret]) -> Secrets:
        return Secrets([*self._configured, *others]) if others else self._secrets


def _for_host(cookies: Sequence[Cookie], url: str) -> list[Cookie]:
    """The cookies that the URL's host may be sent, on any path (RFC 6265 §5.4)."""
    host = host_of(url)
    return [
        each for each in cookies if host == each.domain or (each.domain_specified and host.endswith(f".{each.domain}"))
    ]


def _cookie_secrets(cookies: Sequence[Cookie], url: str) -> list[Secret]:
    """A cookie that repeats a part of the requested URL, such as the item last viewed, is not a secret."""
    return [secret for secret in secrets_in_cookies(cookies) if secret.value not in url]


def _masked(fetch: Fetch, secrets: Secrets) -> Fetch:
    def masked(text: str | None) -> str | None:
        return text and secrets.masked(text)

    hidden, metadata, extracted = secrets.hidden, fetch.metadata, fetch.extracted
    return fetch._replace(
        result=_masked_result(fetch.result, secrets),
        headers=fetch.headers and {name: secrets.masked(value) for name, value in fetch.headers.items()},
        body=fetch.body and _masked_body(fetch, fetch.body, secrets),
        dom=fetch.dom and secrets.masked_bytes(fetch.dom),
        render_error=masked(fetch.render_error),
        title=masked(fetch.title),
        text=fetch.text and secrets.masked_bytes(fetch.text),
        links=_masked_links(fetch.links, secrets),
        canonical=fetch.canonical and hidden(fetch.canonical),
        entries=[entry._replace(url=hidden(entry.url)) for entry in fetch.entries],
        metadata=metadata._replace(
            description=masked(metadata.description), json_ld=_masked_json(metadata.json_ld, secrets)
        ),
        extracted=extracted._replace(
            main_text=masked(extracted.main_text),
            markdown=masked(extracted.markdown),
            fields=_masked_json(extracted.fields, secrets),
            items=_masked_json(extracted.items, secrets),
            error=masked(extracted.error),
        ),
        forms=[form.without_secrets(hidden, secrets.masked) for form in fetch.forms],
    )


def _login_step_to_store(fetch: Fetch, step: Request, secrets: Secrets) -> Fetch:
    """The row of a login's step says only that it was made, and which form it read. `Result.login` is in no row."""
    url = _QUERY.sub("", step.url) if step.login and step.login.is_private else step.url
    error = fetch.result.error and secrets.masked(_QUERY.sub("", fetch.result.error))
    sent = fetch.headers or {}
    headers = {name: secrets.masked(sent[name]) for name in _HARMLESS_HEADERS if name in sent}
    request = step._replace(url=secrets.hidden(url), body=None)
    result = fetch.result._replace(error=error)
    stored = Fetch(request, result, fetch.started, fetch.ip, fetch.http_version, headers or None, fetch.content_type)
    if not (form := result.login and result.login.form):
        return stored
    names_only = tuple(Control(each.name, each.kind) for each in form.controls)
    form = form._replace(action=secrets.hidden(_QUERY.sub("", form.action)), controls=names_only, refusal="login")
    return stored._replace(forms=[form])


def _masked_links(links: Links, secrets: Secrets) -> Links:
    return Links(
        anchors={secrets.hidden(url): secrets.masked(text) for url, text in links.anchors.items()},
        nofollow=set(map(secrets.hidden, links.nofollow)),
        unsafe=set(map(secrets.hidden, links.unsafe)),
        assets={secrets.hidden(url): kind for url, kind in links.assets.items()},
    )


def _masked_body(fetch: Fetch, body: bytes, secrets: Secrets) -> bytes:
    """A body is stored as it came, so the secrets are searched for in each encoding that it may be in."""
    codecs = ["utf-8", "utf-16-le", "utf-16-be"] if b"\0" in body else ["utf-8"]
    if not all(secret.value.isascii() for secret in secrets):
        encoding = charsets.decode(body, (fetch.headers or {}).get("content-type", ""), fetch.request.url).encoding
        if encoding not in ("replacement", "x-user-defined"):  # Python has no codec for these two.
            codecs.append(webencodings.lookup(encoding).codec_info.name)
    for codec in codecs:
        body = secrets.masked_bytes(body, codec)
    return body


def _masked_json(text: str | None, secrets: Secrets) -> str | None:
    """Asterisks in place of a number would not be JSON, so such a number becomes null."""

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {secrets.masked(name): masked(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(masked, value))
        if isinstance(value, str):
            return secrets.masked(value)
        return value if secrets.masked(str(value)) == str(value) else None

    if text is None or secrets.masked(text) == text:
        return text
    # The whole text is masked once more, since a secret that is a plain word is found only beside its key.
    return secrets.masked(json.dumps(masked(json.loads(text))))


def _masked_result(result: Result, secrets: Secrets) -> Result:
    """A result is masked too, because a shard records parts of it in its decisions."""

    def without_secrets(rules: tuple[NoiseRule, ...]) -> tuple[NoiseRule, ...]:
        return tuple(rule for rule in rules if not secrets.has_part_in(rule.pattern.replace("\\", "")))

    rules, appearance, measurement = result.rules, result.appearance, result.measurement
    return result._replace(
        error=result.error and secrets.masked(result.error),
        form_findings=result.form_findings and result.form_findings.without_secrets(secrets.hidden, secrets.masked),
        location=result.location and secrets.hidden(result.location),
        rules=rules and rules._replace(sitemaps=tuple(map(secrets.hidden, rules.sitemaps))),
        appearance=appearance and appearance._replace(label=secrets.masked(appearance.label)),
        measurement=measurement and measurement._replace(noise=Noise(*map(without_secrets, measurement.noise))),
    )
