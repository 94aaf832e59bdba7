"""A folder's files in an S3 bucket."""

import io
import math
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from raycrawl.errors import BadInput
from raycrawl.store.files.outages import Outages
from raycrawl.store.files.s3_client import Refused, S3Client
from raycrawl.store.files.storage import NewFile

_URL_OPTIONS = ("endpoint_override", "region", "scheme")
_FIRST_BYTES = 2**16  # Opening a file asks for this much of it, so a small file takes one request.
_PART_BYTES = 32 * 2**20  # A larger file is uploaded in parts, which bounds the memory.
_MOST_PARTS = 10_000  # This is S3's limit.


class Version(NamedTuple):
    """A file's content, and the ETag by which a conditional request names it."""

    content: bytes
    tag: str


class S3Storage:
    """The Storage for an `s3://BUCKET/PATH` folder. Its methods, and the files that it opens, wait out an outage.

    It reads the endpoint and the region from the URL and the environment when it is made, and carries them to every
    node that it is sent to. s3_keys.py says which keys a node uses.
    """

    def __init__(self, url: str, outages: Outages) -> None:
        parts = urlsplit(url)
        if "@" in url.partition("?")[0] and ":" in parts.netloc:
            raise BadInput("give S3 keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not in the URL")
        given = dict(parse_qsl(parts.query))
        if not parts.netloc or not set(given) <= set(_URL_OPTIONS):
            raise BadInput(f"give an S3 folder as s3://BUCKET/PATH, with no options but {', '.join(_URL_OPTIONS)}")
        region = given.get("region") or _first_set("AWS_REGION", "AWS_DEFAULT_REGION")
        endpoint = given.get("endpoint_override") or _first_set("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
        if endpoint and "://" not in endpoint:
            endpoint = f"{given.get('scheme', 'https')}://{endpoint}"
        self._bucket = parts.netloc
        self._prefix = "".join(f"{part}/" for part in parts.path.split("/") if part)
        self._call = S3Client(self._bucket, endpoint, region, outages).call

    def sizes(self, directory: str) -> dict[str, int]:
        pages = self._listing(Prefix=f"{self._prefix}{directory}/" if directory else self._prefix)
        entries = (entry for page in pages for entry in page.get("Contents", ()))
        # Some tools mark a directory with an empty object whose key ends in a slash.
        return {self._name(entry["Key"]): entry["Size"] for entry in entries if not entry["Key"].endswith("/")}

    def top_names(self) -> list[str]:
        keys = []
        for page in self._listing(Prefix=self._prefix, Delimiter="/"):
            keys += [entry["Key"] for entry in page.get("Contents", ())]
            keys += [entry["Prefix"] for entry in page.get("CommonPrefixes", ())]
        return [self._name(key).rstrip("/") for key in keys if key != self._prefix]

    def read(self, name: str) -> bytes | None:
        version = self.read_version(name)
        return version.content if version else None

    def open(self, name: str) -> Any:
        try:
            response = self._call("get_object", Key=self._key(name), Range=f"bytes=0-{_FIRST_BYTES - 1}")
        except Refused as error:
            if error.code == "InvalidRange":  # The file is empty.
                return io.BytesIO()
            raise
        size = int(response.get("ContentRange", "/0").rpartition("/")[2])
        return self.open_with_size(name, size) if size > len(response["Body"]) else io.BytesIO(response["Body"])

    def open_with_size(self, name: str, size: int) -> io.RawIOBase:
        """Open a file whose size is known from a listing. No request is made until it is read."""
        return _RangedFile(partial(self._call, "get_object", Key=self._key(name)), size)

    def new_file(self, name: str) -> NewFile:
        # The file is kept on disk until it is whole, so that any part of it can be sent again.
        spool = tempfile.TemporaryFile(prefix="raycrawl-upload-")  # noqa: SIM115

        def commit() -> None:
            with spool:
                size = spool.seek(0, os.SEEK_END)
                spool.seek(0)
                if size > _PART_BYTES:
                    self._upload_in_parts(name, spool, size)
                else:
                    self._call("put_object", Key=self._key(name), Body=spool.read())

        return NewFile(spool, commit, spool.close)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._call("delete_object", Key=self._key(name))

    def move(self, name: str, new_name: str) -> None:
        self._call("copy_object", Key=self._key(new_name), CopySource={"Bucket": self._bucket, "Key": self._key(name)})
        self.delete(name)

    # The following methods are for conditional writes, which only this storage has.

    def read_version(self, name: str) -> Version | None:
        try:
            response = self._call("get_object", Key=self._key(name))
        except FileNotFoundError:
            return None
        return Version(response["Body"], response.get("ETag", ""))

    def replace_version(self, name: str, tag: str | None, content: bytes) -> str | None:
        """Write a file only if it still has this tag, or with None only if it is missing. Return its new tag, or None.

        No other writer may use the same content.
        """
        condition = {"IfNoneMatch": "*"} if tag is None else {"IfMatch": tag}
        try:
            return str(self._call("put_object", Key=self._key(name), Body=content, **condition).get("ETag", ""))
        except FileNotFoundError:
            return None
        except Refused as error:
            if error.code != "PreconditionFailed":
                raise
        # If a write succeeds and its answer is lost, the condition fails when the request is repeated.
        latest = self.read_version(name)
        return latest.tag if latest and latest.content == content else None

    def delete_version(self, name: str, tag: str) -> None:
        """Delete a file, unless it has been replaced. A server that refuses the condition is asked without it."""
        try:
            with suppress(FileNotFoundError):
                self._call("delete_object", Key=self._key(name), IfMatch=tag)
        except Refused as error:
            if error.code != "PreconditionFailed":
                self.delete(name)

    def keeps_conditions(self) -> bool:
        """Try on a file of no use whether the server accepts the conditions that hold, and refuses the others."""
        name = f".probe-{secrets.token_hex(8)}"
        try:
            first = self.replace_version(name, None, b"1")
            if not first or not self.replace_version(name, first, b"2"):
                return False
            return not (self.replace_version(name, None, b"3") or self.replace_version(name, first, b"4"))
        except Refused:
            return False
        finally:
            with suppress(Refused):
                self.delete(name)

    def _key(self, name: str) -> str:
        return self._prefix + name

    def _name(self, key: str) -> str:
        return key.removeprefix(self._prefix)

    def _listing(self, **parameters: str) -> Iterator[dict[str, Any]]:
        while True:
            yield (page := self._call("list_objects_v2", **parameters))
            if not page.get("IsTruncated"):
                return
            parameters["ContinuationToken"] = page["NextContinuationToken"]

    def _upload_in_parts(self, name: str, spool: BinaryIO, size: int) -> None:
        key = self._key(name)
        part_bytes = max(_PART_BYTES, math.ceil(size / _MOST_PARTS))
        upload = partial(self._call, Key=key, UploadId=self._call("create_multipart_upload", Key=key)["UploadId"])
        parts: list[dict[str, Any]] = []
        try:
            while content := spool.read(part_bytes):
                number = len(parts) + 1
                tag = upload("upload_part", PartNumber=number, Body=content)["ETag"]
                parts.append({"PartNumber": number, "ETag": tag})
            upload("complete_multipart_upload", MultipartUpload={"Parts": parts})
        except Refused as error:
            # If the answer to the last request is lost, the upload is unknown when that request is repeated.
            if error.code == "NoSuchUpload" and self.sizes(name.rpartition("/")[0]).get(name) == size:
                return
            with suppress(OSError):
                upload("abort_multipart_upload")
            raise


class _RangedFile(io.RawIOBase):
    """A file on S3 that makes one request for each read."""

    def __init__(self, get: Callable[..., dict[str, Any]], size: int) -> None:
        self._get, self._size, self._position = get, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        if end <= self._position:
            return b""
        content: bytes = self._get(Range=f"bytes={self._position}-{end - 1}")["Body"]
        self._position += len(content)
        return content


def _first_set(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
