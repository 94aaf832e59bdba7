"""Where a folder's files are kept. Names are relative and use slashes; every failure is an OSError."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

PARTIAL = ".partial"


class NewFile(NamedTuple):
    """No reader sees what is written to `stream` until `commit`, and then sees all of it."""

    stream: BinaryIO
    commit: Callable[[], None]
    discard: Callable[[], None]


class Storage(Protocol):
    def sizes(self, directory: str) -> dict[str, int]:
        """The size of each file under a directory, at any depth."""

    def top_names(self) -> list[str]: ...

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""

    def open(self, name: str) -> Any: ...

    def new_file(self, name: str) -> NewFile: ...

    def delete(self, name: str) -> None:
        """A file that is already gone is no error."""

    def move(self, name: str, new_name: str) -> None:
        """The new name appears whole, and no later than the old one goes."""


class LocalStorage:
    def __init__(self, root: Path) -> None:
        self.root = root

    def sizes(self, directory: str) -> dict[str, int]:
        sizes, start = {}, len(str(self.root).rstrip("/")) + 1
        for parent, _, names in os.walk(self.root / directory):
            for path in (f"{parent}/{name}" for name in names):
                with suppress(FileNotFoundError):
                    sizes[path[start:]] = os.stat(path).st_size  # noqa: PTH116 (each query lists, and Path is slow)
        return sizes

    def top_names(self) -> list[str]:
        names = [entry.name for entry in self.root.iterdir()] if self.root.exists() else []
        return [name for name in names if name != "lost+found"]  # a disk of its own is as good as an empty folder

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except FileNotFoundError:
            return None

    def open(self, name: str) -> BinaryIO:
        return (self.root / name).open("rb")

    def new_file(self, name: str) -> NewFile:
        path = self.root / name
        partial = path.with_name(f".{path.name}{PARTIAL}")
        path.parent.mkdir(parents=True, exist_ok=True)
        stream = partial.open("wb")

        def commit() -> None:
            with stream:
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
            _sync_directory(path.parent)

        def discard() -> None:
            partial.unlink(missing_ok=True)
            with suppress(OSError):
                stream.close()

        return NewFile(stream, commit, discard)

    def delete(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)

    def move(self, name: str, new_name: str) -> None:
        (self.root / name).replace(self.root / new_name)


def _sync_directory(path: Path) -> None:
    """Or a power cut could undo the rename, yet keep a later deletion that relied on it."""
    descriptor = os.open(path, os.O_RDONLY)
    with suppress(OSError):  # not every file system can
        os.fsync(descriptor)
    os.close(descriptor)
