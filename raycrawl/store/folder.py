"""A crawl's folder: its format version, its job, and files that appear whole or not at all."""

import glob
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from raycrawl.errors import BadInput, CrawlError

if TYPE_CHECKING:
    from raycrawl.job import Job

FORMAT = 1

_MANIFEST = "crawl.json"
_PARTIAL = ".partial"


class NewFile:
    """Hidden from readers, by its name, until `commit`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._partial = path.with_name(f".{path.name}{_PARTIAL}")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.stream: BinaryIO = self._partial.open("wb")

    def commit(self) -> None:
        with self.stream:
            self.stream.flush()
            os.fsync(self.stream.fileno())
        self._partial.replace(self._path)


class Folder:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.name = os.fspath(location)
        if "://" in self.name:
            raise BadInput(f"{self.name}: the output must be a local or mounted folder")
        if not self.name or "\0" in self.name:
            raise BadInput(f"{self.name!r} is not the name of a folder")
        self._root = Path(self.name).expanduser().absolute()

    def manifest(self) -> dict[str, Any] | None:
        """None where a new crawl may begin. Anything that is neither that nor a crawl that we can read is refused."""
        try:
            if not (self._root / _MANIFEST).exists():
                if self._root.exists() and any(not entry.name.startswith(".") for entry in self._root.iterdir()):
                    raise BadInput(f"{self.name} is not a crawl folder, and is not empty")
                return None
            manifest = json.loads((self._root / _MANIFEST).read_bytes())
        except OSError as error:
            raise BadInput(f"cannot use {self.name} as a crawl folder: {error.strerror}") from None
        except ValueError:
            manifest = None
        if not (isinstance(manifest, dict) and isinstance(manifest.get("format"), int)):
            raise BadInput(f"{self.name} is not a crawl folder: its {_MANIFEST} is not one of ours")
        if manifest["format"] > FORMAT:
            raise BadInput(f"{self.name} has format {manifest['format']}, newer than {FORMAT}: upgrade raycrawl")
        return manifest

    def require_crawl(self) -> None:
        if self.manifest() is None:
            raise BadInput(f"there is no crawl in {self.name}")

    def write_manifest(self, **content: Any) -> None:
        with self.writing():
            file = self.new_file(_MANIFEST)
            file.stream.write(json.dumps({"format": FORMAT, **content}, indent=2).encode() + b"\n")
            file.commit()

    def new_file(self, name: str) -> NewFile:
        return NewFile(self._root / name)

    def has(self, name: str) -> bool:
        return (self._root / name).exists()

    def parquet_pattern(self, table: str) -> str:
        return f"{glob.escape(str(self._root))}/{table}/**/*.parquet"

    def remove_partial_files(self) -> None:
        for path in self._root.rglob(f".*{_PARTIAL}"):
            path.unlink(missing_ok=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CrawlError(f"cannot write to {self.name}: {error.strerror or error}") from None


class Run(NamedTuple):
    """One go at a crawl. Runs are numbered from 1."""

    job: "Job"
    folder: Folder
    number: int
