"""A reader's own hold on the files that a merge may delete.

A query opens its files again and again by name, so those names have to outlive it. The reader therefore gives each
such file a second name in a scratch folder, and queries read that. A pin is a hard link where one can be made, and
otherwise a copy. Large files are never merged, so they are read where they are.

A merge neither knows of readers nor waits for them, and a reader needs no right to write to the crawl's folder.
"""

import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

from raycrawl.errors import CrawlError
from raycrawl.store.files.folder import MANIFEST, Folder
from raycrawl.store.files.scratch import HIDDEN_PREFIX, PREFIX, Scratch
from raycrawl.store.files.storage import LocalStorage
from raycrawl.store.formats.file_names import is_nested
from raycrawl.store.tables.merge_intents import current_files, is_mergeable

_COPIES_AT_ONCE = 16  # On S3 most of the time is spent waiting for round trips.


class Pin:
    """A file in a scratch folder, which lasts as long as this object."""

    def __init__(self, scratch: Scratch, name: str) -> None:
        self._scratch, self.path = scratch, scratch.path / name
        weakref.finalize(self, self.path.unlink, missing_ok=True).atexit = False


class TableFile(NamedTuple):
    name: str
    size: int
    pin: Pin | None = None  # If it has one, the file is to be read from there.


class Pins:
    """Lists a folder's tables for one reader. A file that several lists have is pinned once."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._numbers = folder, count()
        self._root = folder.storage.root if isinstance(folder.storage, LocalStorage) else None
        self._pins: weakref.WeakValueDictionary[tuple[object, ...], Pin] = weakref.WeakValueDictionary()

    def files(self, table: str) -> list[TableFile]:
        """Return the files that now hold each row of a table once. They can be read while the list is kept."""
        listed = current_files(self._folder, table)
        while True:
            wanted = [name for name, size in listed.items() if self._needs_pin(name, size)]
            with ThreadPoolExecutor(_COPIES_AT_ONCE) as threads:
                results = dict(zip(wanted, (map if self._root else threads.map)(self._pin, wanted), strict=True))
            pins = {name: result for name, result in results.items() if isinstance(result, Pin)}
            if len(pins) == len(wanted):
                return [TableFile(name, size, pins.get(name)) for name, size in listed.items()]
            # A file that was merged before it could be pinned has its replacement in the next listing.
            listed = current_files(self._folder, table)
            for name, result in results.items():
                if isinstance(result, OSError) and name in listed:
                    raise CrawlError(
                        f"cannot keep {name} of {self._folder.name} in {self._scratch.path.parent} while it is read: "
                        f"{result.strerror or result}"
                    )

    def _needs_pin(self, name: str, size: int) -> bool:
        """A large nested file is moved only once. That small risk is worth a hard link, but not a copy of the file."""
        return is_mergeable(name, size) or (is_nested(name) and self._scratch_for_links is not None)

    def _pin(self, name: str) -> Pin | OSError:
        """Return an error instead of raising it, because the file may only have been merged since it was listed."""
        try:
            key: tuple[object, ...] = (name,)
            if self._root:  # `raycrawl extract` replaces a file under its old name.
                stat = (self._root / name).stat()
                key += (stat.st_ino, stat.st_mtime_ns)
            if (pin := self._pins.get(key)) is None:
                pin = Pin(self._scratch, f"{next(self._numbers)}-{Path(name).name}.pin")
                self._link_or_copy(name, pin.path)
                self._pins[key] = pin
        except OSError as error:
            return error
        return pin

    def _link_or_copy(self, name: str, path: Path) -> None:
        if self._root:
            with suppress(OSError):
                return os.link(self._root / name, path)
        with self._folder.storage.open(name) as source:
            path.write_bytes(source.read())
        return None

    @cached_property
    def _scratch(self) -> Scratch:
        return self._scratch_for_links or Scratch()

    @cached_property
    def _scratch_for_links(self) -> Scratch | None:
        """A hard link cannot cross file systems, so the crawl's own folder is the second choice."""
        if self._root is None:
            return None
        for parent, prefix in ((None, PREFIX), (self._root, HIDDEN_PREFIX)):
            with suppress(OSError):
                scratch = Scratch(parent, prefix)
                os.link(self._root / MANIFEST, scratch.path / MANIFEST)
                return scratch
        return None
