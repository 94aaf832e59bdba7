"""The file that holds a folder's claim, written conditionally where the storage can do that."""

import json
from typing import TYPE_CHECKING, Any

from raycrawl.errors import CrawlError
from raycrawl.store.files.folder import Folder
from raycrawl.store.files.storage import LocalStorage

if TYPE_CHECKING:
    from raycrawl.store.files.s3 import S3Storage

CLAIM = ".claim.json"


class ClaimFile:
    """The file on a storage with no conditional writes. Of two writers, the later one wins."""

    is_conditional = False

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def read(self) -> dict[str, Any] | None:
        claim: dict[str, Any] | None = self._folder.read_json(CLAIM)
        return claim

    def write(self, claim: dict[str, Any]) -> bool:
        """Return False, and write nothing, if the file is known to have changed since it was last read or written."""
        self._folder.write_json(CLAIM, claim)
        return True

    def delete(self) -> None:
        self._folder.delete(CLAIM)


class _ConditionalClaimFile(ClaimFile):
    """The file on S3. A write that arrives late is refused, however long it has been on its way."""

    is_conditional = True

    def __init__(self, folder: Folder, storage: "S3Storage") -> None:
        super().__init__(folder)
        self._storage = storage
        self._tag: str | None = None

    def read(self) -> dict[str, Any] | None:
        with self._folder.reading():
            version = self._storage.read_version(CLAIM)
        self._tag = version.tag if version else None
        try:
            return dict(json.loads(version.content)) if version else None
        except ValueError:
            raise CrawlError(f"{CLAIM} in {self._folder.name} is damaged") from None

    def write(self, claim: dict[str, Any]) -> bool:
        with self._folder.writing():
            tag = self._storage.replace_version(CLAIM, self._tag, json.dumps(claim).encode())
        self._tag = tag or self._tag
        return tag is not None

    def delete(self) -> None:
        assert self._tag is not None
        with self._folder.writing():
            self._storage.delete_version(CLAIM, self._tag)


def claim_file(folder: Folder) -> ClaimFile:
    storage = folder.storage
    if isinstance(storage, LocalStorage):
        return ClaimFile(folder)
    from raycrawl.store.files.s3 import S3Storage

    with folder.writing():
        if isinstance(storage, S3Storage) and storage.keeps_conditions():
            return _ConditionalClaimFile(folder, storage)
    return ClaimFile(folder)
