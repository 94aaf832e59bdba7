"""Lets DuckDB read a crawl's files on S3 through the folder's storage, with its keys and its patience.

DuckDB's own client for S3 is an extension that it would have to download.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import duckdb
from fsspec import AbstractFileSystem

from raycrawl.store.files.folder import Folder
from raycrawl.store.files.s3 import S3Storage

_SCHEME = "raycrawl"


def s3_paths(connection: duckdb.DuckDBPyConnection, folder: Folder, sizes: Mapping[str, int]) -> dict[str, str]:
    """Return the path by which this connection can read each of these files, by the file's name."""
    assert isinstance(folder.storage, S3Storage)
    if not connection.filesystem_is_registered(_SCHEME):
        connection.register_filesystem(_S3Files(folder.storage))
    return {name: f"{_SCHEME}://{size}/{name}" for name, size in sizes.items()}


class _S3Files(AbstractFileSystem):  # type: ignore[misc]
    """A path holds its file's size, so that only reading costs a request."""

    protocol = _SCHEME
    cachable = False

    def __init__(self, storage: S3Storage) -> None:
        super().__init__()
        self._storage = storage

    def glob(self, path: str, *_arguments: Any, **_options: Any) -> list[str]:
        return [path]

    def info(self, path: str, **_options: Any) -> dict[str, Any]:
        _, size = self._name_and_size(path)
        return {"name": path, "size": size, "type": "file"}

    def modified(self, path: str) -> datetime:
        """A file does not change while it is read. With a time long past, DuckDB reads its footer only once."""
        return datetime(2000, 1, 1, tzinfo=UTC)

    def _open(self, path: str, *_arguments: Any, **_options: Any) -> Any:
        return self._storage.open_with_size(*self._name_and_size(path))

    def _name_and_size(self, path: str) -> tuple[str, int]:
        size, _, name = self._strip_protocol(path).partition("/")
        return name, int(size)
