"""The interface to the place where a folder's files are kept, and its implementation for a local disk."""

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
    """The files of one folder. Names are relative to it and use slashes. Every failure is an OSError."""

    def sizes(self, directory: str) -> dict[str, int]:
        """Return the size of each file under a directory, at any depth."""

    def top_names(self) -> list[str]:
        """Return the names of the files and directories at the top of the folder, or none if it does not exist."""

    def read(self, name: str) -> bytes | None:
        """Return the file's content, or None if there is no such file."""

    def open(self, name: str) -> Any:
        """Return a binary file that can be read and can seek."""

    def new_file(self, name: str) -> NewFile:
        """Begin a file. When it is committed, it replaces any file of that name."""

    def delete(self, name: str) -> None:
        """Delete a file. It is not an error if the file is already gone."""

    def move(self, name: str, new_name: str) -> None:
        """Rename a file. It appears whole under the new name, no later than the old name disappears."""


class LocalStorage:
    """The Storage for a local or mounted folder. A new file has a hidden name until it is synced and renamed."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def sizes(self, directory: str) -> dict[str, int]:
        sizes = {}
        start = len(str(self.root).rstrip("/")) + 1
        for parent, _, names in os.walk(self.root / directory):
            for path in (f"{parent}/{name}" for name in names):
                with suppress(FileNotFoundError):
                    # Every query lists the folder, and Path is too slow for that.
                    sizes[path[start:]] = os.stat(path).st_size  # noqa: PTH116
        return sizes

    def top_names(self) -> list[str]:
        names = [entry.name for entry in self.root.iterdir()] if self.root.exists() else []
        return [name for name in names if name != "lost+found"]  # The root of a new disk counts as an empty folder.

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
        _sync_directory((self.root / new_name).parent)


def _sync_directory(path: Path) -> None:
    """Make a rename durable. Otherwise a power cut could undo it, yet keep a later deletion that relied on it."""
    descriptor = os.open(path, os.O_RDONLY)
    with suppress(OSError):  # Some file systems cannot sync a directory.
        os.fsync(descriptor)
    os.close(descriptor)
