"""Temporary folders that do not pile up when their processes are killed.

Each holds a lock file that is named after it, and its process keeps that file locked. A folder whose lock is free
has been abandoned. A folder without such a file is not ours, whatever its name.
"""

import fcntl
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

PREFIX = "raycrawl-"
HIDDEN_PREFIX = f".{PREFIX}"


class Scratch:
    """A private folder in `parent`, or else in the system's temporary folder.

    It is deleted when `remove` is called, when this object is collected, or at exit. If the process is killed, the next
    Scratch with the same parent and prefix deletes it.
    """

    def __init__(self, parent: Path | None = None, prefix: str = PREFIX) -> None:
        parent = parent or Path(tempfile.gettempdir())
        remove_abandoned(parent, prefix)
        self.path = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
        # The file gets its name only once it is locked, so that a new folder never looks abandoned.
        lock = (unnamed := self.path / "lock").open("wb")
        self.remove = weakref.finalize(self, _release, self.path, lock, os.getpid())
        with suppress(OSError):  # Where there are no locks, nobody can tell that it is abandoned, so it stays.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            unnamed.rename(_lock_of(self.path))


def remove_abandoned(parent: Path, prefix: str) -> None:
    """Remove the scratch folders that this user's dead processes left in `parent`."""
    for path in parent.glob(f"{prefix}*"):
        with suppress(OSError):  # It has no lock file, the lock is held, or another process has just removed it.
            if not path.is_symlink() and path.stat().st_uid == os.geteuid():
                with _lock_of(path).open("r+b") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(path, lock)


def _lock_of(path: Path) -> Path:
    """Return the lock file's path. It repeats the folder's name, so a user's renamed copy never looks abandoned."""
    return path / f"{path.name}.lock"


def _release(path: Path, lock: BinaryIO, owner: int) -> None:
    with lock, suppress(OSError):
        if os.getpid() == owner:  # A forked child must leave its parent's folder alone.
            _remove(path, lock)


def _remove(path: Path, lock: BinaryIO) -> None:
    """Delete the folder. The lock file goes last, so that a removal that is cut short is finished by the next."""
    for entry in set(path.iterdir()) - {_lock_of(path)}:
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry, ignore_errors=True)
        else:
            entry.unlink(missing_ok=True)
    if set(path.iterdir()) <= {_lock_of(path)}:
        lock.close()  # NFS keeps a deleted file in its folder for as long as it is open.
        shutil.rmtree(path)
