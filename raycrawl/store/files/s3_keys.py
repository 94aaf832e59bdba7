"""Where a process gets its keys for S3, and where it looks for others when those are refused."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from botocore.session import Session

from raycrawl.errors import BadInput
from raycrawl.store.files.outages import TemporaryError


@dataclass(frozen=True, repr=False)
class Keys:
    """One set of AWS keys. It has no repr, so that no traceback or log shows them."""

    access_key: str
    secret_key: str
    token: str | None  # Only temporary keys have one.

    def hidden_in(self, text: str) -> str:
        for key in filter(None, (self.token, self.secret_key, self.access_key)):
            text = text.replace(key, "***")
        return text


_Source = Callable[[], Keys | None]


def keys_in_environment() -> Keys | None:
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    access_key, secret_key, token = (os.environ.get(name, "").strip() for name in names)
    if bool(access_key) != bool(secret_key):
        raise BadInput("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither")
    return Keys(access_key, secret_key, token or None) if access_key else None


class KeyChain:
    """The sources of one process's keys, in this order:

    1. The driver's environment, if its keys are long-lived.
    2. This process's environment.
    3. botocore's chain on this node: the profile, with any `credential_process`, and then the node's role.
    4. The driver's environment, if its keys are temporary. They come last because nothing can renew them.

    A source is kept for as long as S3 accepts its keys. botocore renews those that come with a time of expiry.
    """

    def __init__(self, drivers_keys: Keys | None) -> None:
        self._drivers_keys = drivers_keys
        self._in_use: list[_Source] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return KeyChain, (self._drivers_keys,)

    def is_from_environment(self, keys: Keys) -> bool:
        return keys in (self._drivers_keys, keys_in_environment())

    def candidates(self) -> Iterator[Keys | None]:
        """Yield the keys in use, and then those of each source, read anew. The last that the caller takes stay in use.

        None means that there are no keys, so the request goes unsigned.
        """
        tried: set[Keys | None] = set()
        failure = None
        for source in chain(self._in_use, self._sources()):
            try:
                keys = source()
            except TemporaryError as error:
                failure = error
                continue
            if keys not in tried and (keys or source is _no_keys):
                tried.add(keys)
                self._in_use = [source]
                yield keys
        if failure:
            raise failure
        if not tried:
            self._in_use = [_no_keys]
            yield None

    def _sources(self) -> list[_Source]:
        drivers_keys = self._drivers_keys
        own: list[_Source] = [keys_in_environment, _NodeKeys()]
        if drivers_keys and not drivers_keys.token:
            return [lambda: drivers_keys, *own]
        return [*own, lambda: drivers_keys]


def _no_keys() -> None:
    return None


class _NodeKeys:
    """The source for this node's profile or role. It reads the files when it is first called."""

    def __init__(self) -> None:
        self._credentials: Any = None

    def __call__(self) -> Keys | None:
        try:
            if self._credentials is None:
                session = Session()
                session.get_component("credential_provider").remove("env")
                self._credentials = session.get_credentials()
            if self._credentials is None:
                return None
            frozen = self._credentials.get_frozen_credentials()
        except Exception as error:
            # The error's text is left out, because it can hold whatever a `credential_process` has printed.
            raise TemporaryError(
                f"the AWS profile or role gives no valid keys ({type(error).__name__}): "
                "`aws sts get-caller-identity` shows why"
            ) from None
        return Keys(frozen.access_key, frozen.secret_key, frozen.token or None)
