"""A crawl's folder: its format version, its job, and files that appear whole or not at all."""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from raycrawl.errors import BadInput, CrawlError
from raycrawl.store.files.outages import Outages
from raycrawl.store.files.scratch import HIDDEN_PREFIX, remove_abandoned
from raycrawl.store.files.storage import PARTIAL, LocalStorage, Storage

if TYPE_CHECKING:
    from raycrawl.config.job import Job
    from raycrawl.web.http.logins import Logins

FORMAT = 10
TABLES = ("fetches", "decisions")
MERGES = "merges"
SEEDS = "seeds"
CHECKPOINTS = "checkpoints"
MANIFEST = "crawl.json"
LACKS_SEEDS = "lacks_seeds"  # The manifest has this key while a list is not stored: see store/runs/long_list.py.
VIEWS_FILE = "views.sql"
# As `Run.only`, this admits no URL at all. Such a run fetches just the stored pages that are waiting to be rendered.
NO_NEW_URLS = frozenset({""})


class Folder:
    """The place that holds one crawl: a local folder, or a prefix on S3. Names of files are relative to it.

    Its manifest, crawl.json, holds the format, the number of runs and the latest run's settings.
    The methods turn a failure of the storage into a `CrawlError` that names the folder. On S3 a request that
    fails is first repeated, for as long as `outages` allows.
    """

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.name = os.fspath(location)
        self.outages = Outages(self.name)
        self.storage: Storage
        if not self.name or "\0" in self.name:
            raise BadInput(f"{self.name!r} is not the name of a folder")
        if self.name.lower().startswith("s3://"):
            # botocore is slow to import, and a local crawl does not need it.
            from raycrawl.store.files.s3 import S3Storage

            self.storage = S3Storage(self.name, self.outages)
        elif "://" in self.name:
            raise BadInput(f"{self.name.partition('://')[0]}:// cannot hold a crawl: give a folder, or s3://")
        else:
            self.storage = LocalStorage(Path(self.name).expanduser().absolute())

    def manifest(self) -> dict[str, Any] | None:
        """Return the manifest, or None if the folder is empty or missing. Refuse anything else that we cannot read."""
        try:
            content = self.storage.read(MANIFEST)
            if content is None:
                if any(not name.startswith(".") for name in self.storage.top_names()):
                    raise BadInput(f"{self.name} is not a crawl folder, and is not empty")
                return None
            manifest = json.loads(content)
        except OSError as error:
            fault = BadInput if isinstance(self.storage, LocalStorage) else CrawlError
            raise fault(f"cannot use {self.name} as a crawl folder: {error.strerror or error}") from None
        except ValueError:
            manifest = None
        if not (isinstance(manifest, dict) and isinstance(manifest.get("format"), int)):
            raise BadInput(f"{self.name} is not a crawl folder: its {MANIFEST} is not one of ours")
        if manifest["format"] > FORMAT:
            raise BadInput(f"{self.name} has format {manifest['format']}, newer than {FORMAT}: upgrade raycrawl")
        fetch = manifest.get("job", {}).get("fetch", {})
        # Before format 9 this default was stored spelled out. It now depends on other keys, which a run may change.
        if manifest["format"] < 9 and fetch.get("content_types") == ["text/html", "application/xhtml+xml"]:
            fetch["content_types"] = None
        recrawl = manifest.get("job", {}).get("recrawl", {})
        # Before format 10 this goal was the default, and was stored whether or not the user had chosen it.
        if manifest["format"] < 10 and recrawl.get("goal") == "freshness":
            recrawl["goal"] = "blend"
        return manifest

    def require_crawl(self) -> dict[str, Any]:
        manifest = self.manifest()
        if manifest is None:
            raise BadInput(f"there is no crawl in {self.name}")
        return manifest

    def write_manifest(self, **content: Any) -> None:
        formats = {"format": FORMAT, "first_format": self.first_format(), "run_format": self.run_format()}
        self.write_json(MANIFEST, formats | content)

    def first_format(self) -> int:
        """Return the format in which the crawl began. Rows of that format lack the columns that came later."""
        return self._format("first_format")

    def run_format(self) -> int:
        """Return the format of the latest run. `raycrawl extract` is no run, so the folder's format may be newer."""
        return self._format("run_format")

    def _format(self, key: str) -> int:
        manifest = self.manifest() or {"format": FORMAT}
        return int(manifest.get(key, manifest["format"]))

    def write_json(self, name: str, content: Any) -> None:
        self.write_text(name, json.dumps(content, indent=2) + "\n")

    def write_text(self, name: str, text: str) -> None:
        with self.writing():
            file = self.storage.new_file(name)
            file.stream.write(text.encode())
            file.commit()

    def read_json(self, name: str) -> Any:
        """Return the file's content, or None if there is no such file."""
        with self.reading():
            content = self.storage.read(name)
        try:
            return None if content is None else json.loads(content)
        except ValueError:
            raise CrawlError(f"{name} in {self.name} is damaged") from None

    def files(self, directory: str, ending: str = ".parquet") -> dict[str, int]:
        """Return the size of each file under a directory whose name has that ending, sorted by name."""
        with self.reading():
            sizes = self.storage.sizes(directory)
        return {name: sizes[name] for name in sorted(sizes) if name.endswith(ending)}

    def delete(self, name: str) -> None:
        with self.writing():
            self.storage.delete(name)

    def move(self, name: str, new_name: str) -> None:
        with self.writing():
            self.storage.move(name, new_name)

    def remove_partial_files(self) -> None:
        """Remove what killed processes left here. The caller holds the folder's claim."""
        if isinstance(self.storage, LocalStorage):
            remove_abandoned(self.storage.root, HIDDEN_PREFIX)
            for directory in (*TABLES, MERGES, SEEDS, "columns"):
                for name in self.files(directory, PARTIAL):
                    self.delete(name)

    def reading(self) -> AbstractContextManager[None]:
        return _explained(f"cannot read {self.name}")

    def writing(self) -> AbstractContextManager[None]:
        return _explained(f"cannot write to {self.name}")


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CrawlError(f"{failure}: {error.strerror or error}") from None


class Run(NamedTuple):
    """One start of `raycrawl crawl` or `raycrawl recrawl` in a folder. Runs are numbered from 1."""

    job: "Job"
    folder: Folder
    number: int
    token: str  # This is random. A node that finds it in the manifest knows that it shares the driver's folder.
    only: frozenset[str] = frozenset()  # If there are any, the run fetches just these URLs, and all others wait.
    round: int = 0  # This is the round of a recrawl, or 0 for a crawl.
    limits_new_urls: bool = False  # If so, a newly found URL is fetched only when the recrawl's plan allows it.
    logins: "Logins | None" = None  # Their secrets come from the driver's environment.
    libraries: str = ""  # This is the driver's `hashing_libraries()`, if the work depends on them.
