"""A folder's files in an S3 bucket."""

import mmap
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, BinaryIO
from urllib.parse import parse_qsl, urlsplit

import pyarrow as pa
from pyarrow import fs

from raycrawl.errors import BadInput
from raycrawl.store.files.storage import NewFile

_URL_OPTIONS = ("endpoint_override", "region", "scheme")
_FROM_ENVIRONMENT = {
    "endpoint_override": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
    "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
    "access_key": ("AWS_ACCESS_KEY_ID",),
    "secret_key": ("AWS_SECRET_ACCESS_KEY",),
    "session_token": ("AWS_SESSION_TOKEN",),
}


class S3Storage:
    """The Storage for an `s3://BUCKET/PATH` folder.

    It reads its settings from the URL and the environment when it is made, and carries them to every node that it is
    sent to. If they include no keys, each node finds its own.
    """

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if "@" in url.partition("?")[0] and ":" in parts.netloc:
            raise BadInput("give S3 keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not in the URL")
        given = dict(parse_qsl(parts.query))
        if not parts.netloc or not set(given) <= set(_URL_OPTIONS):
            raise BadInput(f"give an S3 folder as s3://BUCKET/PATH, with no options but {', '.join(_URL_OPTIONS)}")
        self.root = "/".join(filter(None, [parts.netloc, *parts.path.split("/")]))
        found = {option: _first_set(names) for option, names in _FROM_ENVIRONMENT.items()}
        self._options = tuple(({option: value for option, value in found.items() if value} | given).items())

    @property
    def filesystem(self) -> Any:
        return _filesystem(self.root.partition("/")[0], self._options)

    def sizes(self, directory: str) -> dict[str, int]:
        found = self.filesystem.get_file_info(fs.FileSelector(f"{self.root}/{directory}", True, recursive=True))
        return {info.path[len(self.root) + 1 :]: info.size for info in found if info.is_file}

    def top_names(self) -> list[str]:
        return [info.base_name for info in self.filesystem.get_file_info(fs.FileSelector(self.root, True))]

    def read(self, name: str) -> bytes | None:
        # Arrow asks for the size and then for that many bytes, so a file that grows in between comes cut short.
        # Read until the size is the same afterwards.
        try:
            while True:
                with self.open(name) as file:
                    content = bytes(file.read())
                if self.filesystem.get_file_info(f"{self.root}/{name}").size == len(content):
                    return content
        except FileNotFoundError:
            return None
        except OSError:
            # A file that is deleted between the two requests gives an error that does not say so.
            if self.filesystem.get_file_info(f"{self.root}/{name}").type == fs.FileType.NotFound:
                return None
            raise

    def open(self, name: str) -> Any:
        return self.filesystem.open_input_file(f"{self.root}/{name}")

    def new_file(self, name: str) -> NewFile:
        # Arrow completes an upload that is dropped halfway, so a file is uploaded only once it is whole.
        spool = tempfile.TemporaryFile(prefix="raycrawl-upload-")  # noqa: SIM115

        def commit() -> None:
            # Upload on another thread, where Ctrl-C cannot interrupt it halfway.
            with spool, ThreadPoolExecutor(1) as thread:
                thread.submit(self._upload, spool, name).result()

        return NewFile(spool, commit, spool.close)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(f"{self.root}/{name}")

    def move(self, name: str, new_name: str) -> None:
        self.filesystem.move(f"{self.root}/{name}", f"{self.root}/{new_name}")

    def _upload(self, spool: BinaryIO, name: str) -> None:
        spool.flush()
        content = pa.py_buffer(mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ) if spool.tell() else b"")
        with self.filesystem.open_output_stream(f"{self.root}/{name}", compression=None) as upload:
            upload.write(content)


def _first_set(names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


@cache
def _filesystem(bucket: str, given: tuple[tuple[str, str], ...]) -> Any:
    options = dict(given)
    if "region" not in options:
        options["region"] = "us-east-1" if "endpoint_override" in options else fs.resolve_s3_region(bucket)
    try:
        return fs.S3FileSystem(
            **options,
            connect_timeout=5,
            request_timeout=15,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=4),
            allow_delayed_open=True,
        )
    except ValueError as error:
        raise OSError(str(error)) from None
