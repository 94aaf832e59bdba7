"""Keeping secrets out of all that is stored.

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
from raycrawl.records.links import Links
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.web import charsets
from raycrawl.web.http.logins import (
    OF_THE_SESSION,
    Logins,
    NamedHosts,
    secrets_for_every_host,
    secrets_sent,
    session_secrets,
)
from raycrawl.web.http.secrets import Secret, Secrets
from raycrawl.web.http.validators import as_unchanged

_COOKIE_VALUE = re.compile(r"^([^=;\n]*=)[^;\n]+", re.MULTILINE)


class Masking:
    def __init__(self, job: Job, logins: Logins | None = None) -> None:
        self._given = [*(logins.secrets if logins else ()), *secrets_for_every_host(job)]
        self._hosts, self._secrets = NamedHosts(job), Secrets(self._given)
        self._has_session = job.plugins.session is not None

    def masked(self, text: str) -> str:
        return self._secrets.masked(text)

    def hidden_url(self, url: str) -> str:
        return self._secrets.hidden(url)

    def true_url(self, url: str, cookies: Sequence[Cookie] = ()) -> str:
        """`cookies` are those of the URL's host."""
        return self._with(session_secrets(cookies)).revealed(url) if "<" in url else url

    def missing_secret(self, url: str, cookies: Sequence[Cookie]) -> str | None:
        """The name of a placeholder in the URL whose secret is not known. Only a fetch task can ask a Session."""
        missing = self._with(session_secrets(cookies)).missing_in(url) if "<" in url else []
        return next((name for name in missing if not (self._has_session and name.startswith(OF_THE_SESSION))), None)

    def needs_the_session(self, request: Request) -> bool:
        """Whether `true_target` has to be given the headers that the user's Session would send."""
        return self._has_session and any(f"<{OF_THE_SESSION}" in url for url in (request.url, *request.trail))

    def true_request(self, request: Request, cookies: Sequence[Cookie], sent: Mapping[str, str] = {}) -> Request:
        """Raises LookupError if the URL needs a credential of the Session that is not in `sent`."""
        if not any("<" in url for url in (request.url, *request.trail)):
            return request
        secrets = self._with([*session_secrets(cookies), *secrets_sent(sent, cookies)])
        for name in secrets.missing_in(request.url):
            if name.startswith(OF_THE_SESSION):
                raise LookupError(f"plugins.session gives no value for <{name}>")
        return request._replace(url=secrets.revealed(request.url), trail=tuple(map(secrets.revealed, request.trail)))

    def to_store(
        self,
        fetch: Fetch,
        request: Request,
        cookies: Sequence[Cookie],
        sent: Mapping[str, str] = {},
        *,
        is_seeds_host: bool = False,
    ) -> Fetch:
        """`fetch` was made for the true form of `target`.

        `sent` has the headers that a user's Session sent. A seed's host got the credentials of `fetch.headers`.
        """
        is_logged_in = bool(sent) or is_seeds_host or self._hosts.has_own_login(request.url)
        secrets = self._secrets
        if is_logged_in:
            # A cookie that repeats a part of the URL, such as the item last viewed, is no secret.
            sessions = (secret for secret in session_secrets(cookies) if secret.value not in request.url)
            secrets = self._with([*sessions, *secrets_sent(sent, cookies)])
        if fetch.request.url != request.url or fetch.request.trail != request.trail:
            fetch = fetch._replace(request=fetch.request._replace(url=request.url, trail=request.trail))
        if is_logged_in and fetch.headers and "set-cookie" in fetch.headers:
            # A cookie that is set for someone who is logged in is as good as the login.
            cookie = _COOKIE_VALUE.sub(r"\1***", fetch.headers["set-cookie"])
            fetch = fetch._replace(headers=fetch.headers | {"set-cookie": cookie})
        if not secrets:
            return fetch
        masked = _masked(fetch, secrets)
        # The stored copy of a page that is visited again was masked too, so only now can the two be compared.
        if masked.body != fetch.body and masked.result.outcome is Outcome.OK:
            return as_unchanged(masked, masked.body) or masked
        return masked

    def _with(self, passing: list[Secret]) -> Secrets:
        return Secrets([*self._given, *passing]) if passing else self._secrets


def _masked(fetch: Fetch, secrets: Secrets) -> Fetch:
    def masked(text: str | None) -> str | None:
        return text and secrets.masked(text)

    hidden, about, extracted = secrets.hidden, fetch.about, fetch.extracted
    anchors, nofollow, unsafe = fetch.links.anchors, fetch.links.nofollow, fetch.links.unsafe
    return fetch._replace(
        result=_masked_result(fetch.result, secrets),
        headers=fetch.headers and {name: secrets.masked(value) for name, value in fetch.headers.items()},
        body=fetch.body and _masked_body(fetch, fetch.body, secrets),
        title=masked(fetch.title),
        text=fetch.text and secrets.masked_bytes(fetch.text),
        links=Links(
            {hidden(url): secrets.masked(text) for url, text in anchors.items()},
            set(map(hidden, nofollow)),
            set(map(hidden, unsafe)),
            {hidden(url): kind for url, kind in fetch.links.assets.items()},
        ),
        canonical=fetch.canonical and hidden(fetch.canonical),
        entries=[entry._replace(url=hidden(entry.url)) for entry in fetch.entries],
        about=about._replace(description=masked(about.description), json_ld=_masked_json(about.json_ld, secrets)),
        extracted=extracted._replace(
            main_text=masked(extracted.main_text),
            fields=_masked_json(extracted.fields, secrets),
            error=masked(extracted.error),
        ),
    )


def _masked_body(fetch: Fetch, body: bytes, secrets: Secrets) -> bytes:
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
    return secrets.masked(json.dumps(masked(json.loads(text))))  # A plain word is found only beside its name.


def _masked_result(result: Result, secrets: Secrets) -> Result:
    """A shard records parts of a result in its decisions."""

    def without_secrets(rules: tuple[NoiseRule, ...]) -> tuple[NoiseRule, ...]:
        return tuple(rule for rule in rules if not secrets.has_part_in(rule.pattern.replace("\\", "")))

    rules, look, measurement = result.rules, result.appearance, result.measurement
    return result._replace(
        error=result.error and secrets.masked(result.error),
        location=result.location and secrets.hidden(result.location),
        rules=rules and rules._replace(sitemaps=tuple(map(secrets.hidden, rules.sitemaps))),
        appearance=look and look._replace(label=secrets.masked(look.label)),
        measurement=measurement and measurement._replace(noise=Noise(*map(without_secrets, measurement.noise))),
    )
