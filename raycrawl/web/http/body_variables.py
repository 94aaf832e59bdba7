"""Environment variables in the body of a seed, such as `${API_KEY}`.

The seed's URL keeps the variable's name, and the value is put in only as the request is sent. So the value is never
stored, and the seed is the same page after the value has changed. A value goes only to a host for which the job's own
seeds name that variable, so a page gains nothing by writing `${NAME}` into a cursor or a form.
"""

import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote_plus

from raycrawl.errors import BadInput
from raycrawl.web.http.credentials import placeholder_name
from raycrawl.web.http.payloads import FORM_TYPE, payload_of, with_payload
from raycrawl.web.http.secrets import Secret
from raycrawl.web.urls import host_of, without_route

Variable = tuple[str, str]  # This is a host, and the name of an environment variable.

_IN_TEXT = re.compile(rb"\$\{([A-Za-z_]\w*)\}")
_IN_FORM = re.compile(rb"(?:\$\{|%24%7B)([A-Za-z_]\w*)(?:\}|%7D)")


def variables_in(urls: Iterable[str]) -> set[Variable]:
    return {
        (host_of(url), name.decode())
        for url in urls
        if (payload := payload_of(url))
        for name in _pattern_for(payload.content_type).findall(payload.body)
    }


def secrets_for(variables: Iterable[Variable], environment: Mapping[str, str]) -> list[Secret]:
    """The values of the variables. Raises BadInput if one is not set."""
    secrets = []
    for host, name in variables:
        if not (value := environment.get(name, "").strip()):
            raise BadInput(f"the body of a seed for {host} needs the environment variable {name}, which is not set")
        secrets.append(Secret(value, _secret_name(host, name)))
    return secrets


def with_variables(url: str, secrets: Iterable[Secret]) -> str:
    """The URL with values in place of its payload's variables. Each is escaped as the body's type requires."""
    if (payload := payload_of(url)) is None or payload.is_form:
        return url
    values = {secret.name: secret.value for secret in secrets}
    content_type = payload.content_type.lower()

    def value_of(variable: re.Match[bytes]) -> bytes:
        if (value := values.get(_secret_name(host_of(url), variable[1].decode()))) is None:
            return variable[0]
        if "json" in content_type:
            return json.dumps(value)[1:-1].encode()
        encoded = value.encode(errors="surrogateescape")
        return quote_plus(encoded).encode() if content_type.startswith(FORM_TYPE) else encoded

    body = _pattern_for(content_type).sub(value_of, payload.body)
    return with_payload(without_route(url), payload._replace(body=body))


def _pattern_for(content_type: str) -> re.Pattern[bytes]:
    return _IN_FORM if content_type.lower().startswith(FORM_TYPE) else _IN_TEXT


def _secret_name(host: str, name: str) -> str:
    return placeholder_name(f"{host}.body.{name}")
