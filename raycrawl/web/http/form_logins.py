"""The `form` of an entry of `fetch.hosts`: where it may be sent, and which of its values are secret."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from raycrawl.web.http.credentials import placeholder_name
from raycrawl.web.http.secrets import Secret
from raycrawl.web.urls import host_of, origin_of, resolve

_NAMES_A_PASSWORD = re.compile(r"pass|pw|pin|secret|token|key|code|otp|^p$", re.IGNORECASE).search
_NAMES_A_USER = re.compile(r"user|login|mail|name|account|ident|^(?:u|log|u?id)$", re.IGNORECASE).search
_IS_SETTING = re.compile(r"/|https?://|(?:true|false|forever)$", re.IGNORECASE).match


@dataclass(frozen=True)
class FormLogin:
    """A form login with its environment variables filled in."""

    key: str  # This is its job key, for messages.
    host: str
    url: str = field(repr=False)  # It may be relative to the host.
    fields: Mapping[str, str] = field(repr=False)
    success: str | None
    has_other_credentials: bool  # The job also gives the host a cookie or a header, which may be a session already.

    def page_for(self, origin: str) -> str:
        url = resolve(origin + "/", self.url)
        assert url is not None
        return url

    def refusal_to_send(self, login_page: str, source: str, target: str) -> str | None:
        """Why the credentials may not go from the page at `source` to `target`, or None if they may."""
        if host_of(target) not in (self.host, host_of(login_page)):
            return f"it goes to {host_of(target)}, which the job does not name"
        if target.startswith("http:") and (source.startswith("https:") or login_page.startswith("https:")):
            return f"it goes from HTTPS to {origin_of(target)}, where anyone on the way could read it"
        return None

    def has_password_in(self, url: str) -> bool:
        passwords = {value for name, value in self.fields.items() if value and not _is_user_name(name)}
        return any(value in passwords for _, value in parse_qsl(url.partition("?")[2]))

    def secrets(self, variables: Mapping[str, str]) -> list[Secret]:
        """What must be masked. `variables` names the variable that gave a field its whole value, by the field's name.

        A user name that is an ordinary word is no secret, and nor is a switch or the URL of a page to return to.
        """
        user = next((value for name, value in self.fields.items() if _is_user_name(name)), None)
        secrets = []
        for name, value in self.fields.items():
            secret = Secret(value, variables.get(name) or placeholder_name(f"{self.host}.{name}"), user, label=name)
            is_harmless = secret.is_plain if _is_user_name(name) else _IS_SETTING(value)
            if _NAMES_A_PASSWORD(name) or not is_harmless:
                secrets.append(secret)
        return secrets


def _is_user_name(name: str) -> bool:
    return bool(_NAMES_A_USER(name)) and not _NAMES_A_PASSWORD(name)
