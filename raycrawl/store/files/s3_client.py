"""Requests to one S3 bucket, and what their failures mean. botocore signs and sends them."""

import ssl
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeVar

import urllib3
from botocore import UNSIGNED, exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError
from botocore.session import Session

from raycrawl.store.files.outages import Outages, ServerError, StorageError, TemporaryError
from raycrawl.store.files.s3_keys import KeyChain, Keys, keys_in_environment

T = TypeVar("T")

_NETWORK_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    urllib3.exceptions.HTTPError,
)
_CODE_OF_STATUS = {412: "PreconditionFailed", 416: "InvalidRange"}  # Servers differ in their codes for these.
_TEMPORARY_STATUSES = {408, 429}
_TEMPORARY_CODES = {"RequestTimeout", "IncompleteBody", "OperationAborted", "ConditionalRequestConflict"}
_EXPIRED_KEYS = {"ExpiredToken", "TokenRefreshRequired"}
_WRONG_KEYS = {"InvalidAccessKeyId", "InvalidToken", "InvalidTokenId", "SignatureDoesNotMatch"}
_REMEDY = "put valid keys in the AWS profile or credentials file, or start again with valid keys in the environment"

_making_client = threading.Lock()  # A botocore session is not safe for threads, although its clients are.


class Refused(StorageError):
    """The server has refused a request, and would refuse it again."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[Any, ...]:
        return Refused, (str(self), self.code)


class _KeysRefused(TemporaryError):
    pass


class S3Client:
    """Sends requests, and repeats those that fail for a while. Every failure is an OSError that shows no key.

    With no `region`, botocore follows the bucket's redirect to the right one.
    """

    def __init__(self, bucket: str, endpoint: str | None, region: str | None, outages: Outages) -> None:
        self._bucket, self._endpoint, self._region, self._outages = bucket, endpoint, region, outages
        self._keys = KeyChain(keys_in_environment())

    def call(self, operation: str, **parameters: Any) -> dict[str, Any]:
        """Make a request, such as `get_object`. A `Body` that is sent is bytes, and so is one that is returned."""

        def request(client: Any) -> dict[str, Any]:
            response: dict[str, Any] = getattr(client, operation)(Bucket=self._bucket, **parameters)
            if "Body" in response:
                response["Body"] = response["Body"].read()
            return response

        return self._outages.retry(lambda: self._with_any_keys(request))

    def _with_any_keys(self, request: Callable[[Any], T]) -> T:
        """Try other keys for as long as S3 refuses them."""
        refusals: list[OSError] = []
        for keys in self._keys.candidates():
            try:
                return self._send(request, keys)
            except _KeysRefused as error:
                refusals.append(error)
            except Refused as error:
                # The user chose the keys in the environment, so their lack of a right is final.
                if error.code != "AccessDenied" or (keys and self._keys.is_from_environment(keys)):
                    raise
                refusals.append(error)
        raise next((error for error in refusals if isinstance(error, _KeysRefused)), refusals[0])

    def _send(self, request: Callable[[Any], T], keys: Keys | None) -> T:
        try:
            with _making_client:
                client = _client(self._endpoint, self._region, keys)
            return request(client)
        except exceptions.ClientError as error:
            raise _meaning(error.response, keys) from None
        except _NETWORK_ERRORS as error:
            raise TemporaryError(_shown(str(error), keys)) from None
        except (exceptions.BotoCoreError, ResponseParserError, ValueError) as error:
            raise StorageError(_shown(str(error), keys)) from None


def _meaning(response: dict[str, Any], keys: Keys | None) -> OSError:
    status = response["ResponseMetadata"]["HTTPStatusCode"]
    error = response.get("Error", {})
    code = _CODE_OF_STATUS.get(status) or error.get("Code") or str(status)
    message = _shown(f"S3 answered {status} {code}: {error.get('Message') or 'no reason given'}", keys)
    if code == "NoSuchKey":
        return FileNotFoundError(message)
    if code in _EXPIRED_KEYS:
        return _KeysRefused(f"the S3 keys have expired: {_REMEDY}")
    if code in _WRONG_KEYS:
        return _KeysRefused(f"S3 does not accept the keys ({code}), which are wrong or have expired: {_REMEDY}")
    if keys is None and status in (401, 403):
        return _KeysRefused(f"no S3 keys were found: {_REMEDY}")
    if status >= 500 and status != 501:  # 501 says that the server lacks a feature.
        return ServerError(message)
    # A 404 with no code has lost its body, or comes from a gateway. It does not prove that the file is missing.
    if status in _TEMPORARY_STATUSES or code in _TEMPORARY_CODES or code == "404":
        return TemporaryError(message)
    return Refused(message, code)


def _shown(text: str, keys: Keys | None) -> str:
    return " ".join((keys.hidden_in(text) if keys else text).split())


@lru_cache(maxsize=8)
def _client(endpoint: str | None, region: str | None, keys: Keys | None) -> Any:
    config = Config(
        connect_timeout=5,
        read_timeout=15,
        max_pool_connections=32,
        # botocore's own retries cannot be interrupted or reported, and do not cover a body that is cut short.
        retries={"total_max_attempts": 1},
        # Many servers other than AWS refuse the newer checksums. The signature still covers the body.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        signature_version=None if keys else UNSIGNED,
    )
    return _session().create_client(
        "s3",
        region_name=region,
        endpoint_url=endpoint,
        aws_access_key_id=keys and keys.access_key,
        aws_secret_access_key=keys and keys.secret_key,
        aws_session_token=keys and keys.token,
        config=config,
        # By itself botocore trusts only certifi's authorities, and so no private server that the system trusts.
        verify=_session().get_config_variable("ca_bundle") or ssl.get_default_verify_paths().cafile,
    )


@cache
def _session() -> Session:
    session = Session()
    # Nothing reads the times in a listing, so they are not parsed.
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
    return session
